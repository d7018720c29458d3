/* The four send modes, in each style, at every size. */
#include "../harness/transfer.h"

static bool is_legal(const struct test *t, struct route route)
{
    bool blocks_on_itself =
        t->peer == t->rank && route.send_style == BLOCKING && route.mode != BUFFERED;
    return route.arrival == EXPECTED || (route.mode != READY && !blocks_on_itself);
}

static void carry_and_check(const struct test *t, size_t size, int turn, struct route route)
{
    note("mode %d, style %d, arrival %d, size %zu", route.mode, route.send_style, route.arrival,
         size);
    route.receive_style = route.arrival == EXPECTED ? NONBLOCKING + turn % 2 : turn % STYLES;
    route.capacity = size + (turn % 5 == 0 ? 40 : 0);
    bool buffers = t->sends && route.mode == BUFFERED;
    if (buffers) {
        attach_send_buffer(1, size);
    }
    struct message message = MESSAGE(t, turn, size);
    struct transfer receive = carry(t, message, message, route);
    if (t->receives) {
        finish_receive(&receive);
    }
    if (buffers) {
        detach_send_buffer();
    }
}

static void sweep(const struct test *t, enum mode mode)
{
    int turn = 0;
    for (size_t size = 0; size <= t->max_size + 1; size = next_size(size), turn++) {
        for (int i = 0; i < STYLES * ARRIVALS; i++) {
            struct route route = {.mode = mode, .send_style = i % STYLES, .arrival = i / STYLES};
            if (is_legal(t, route)) {
                carry_and_check(t, size, turn + i, route);
            }
        }
    }
}

static void standard(const struct test *t)
{
    sweep(t, STANDARD);
}

static void synchronous(const struct test *t)
{
    sweep(t, SYNCHRONOUS);
}

static void buffered(const struct test *t)
{
    sweep(t, BUFFERED);
}

static void ready(const struct test *t)
{
    sweep(t, READY);
}

static void blocking_ping_pong(const struct test *t)
{
    for (size_t size = 0; size <= t->max_size + 1; size = next_size(size)) {
        (t->sends ? send_message : receive_message)(MESSAGE(t, 1, size));
        (t->sends ? receive_message : send_message)(MESSAGE(t, 2, size));
    }
}

static void synchronous_request_waits_for_the_match(const struct test *t)
{
    for (int i = 0; i < 2 * TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i / 2));
        struct transfer send;
        if (t->sends) {
            send = begin_send(message, SYNCHRONOUS, NONBLOCKING + i % 2);
        }
        if (t->receives) {
            MPI_Probe(t->peer, i, t->comm, MPI_STATUS_IGNORE);
        }
        receiver_first(t);
        if (t->sends) {
            progress_for_ms(t->comm, 2);
            CHECK(!is_complete(send.request));
        }
        sender_first(t);
        if (t->receives) {
            receive_message(message);
        }
        if (t->sends) {
            finish_send(&send);
        }
    }
}

static void synchronous_call_waits_for_the_match(const struct test *t)
{
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i));
        if (t->sends) {
            struct transfer send = begin_send(message, SYNCHRONOUS, BLOCKING);
            raise_flag("returned");
            finish_send(&send);
        } else {
            MPI_Probe(t->peer, i, t->comm, MPI_STATUS_IGNORE);
            progress_for_ms(t->comm, 5);
            CHECK(!flag_is_raised("returned"));
            receive_message(message);
        }
        sender_first(t);
        if (t->receives) {
            await_flag("returned");
        }
        receiver_first(t);
    }
}

static void buffered_sends_need_no_receiver(const struct test *t)
{
    enum {
        COUNT = STYLES * TYPICAL_SIZES
    };
    if (t->sends) {
        attach_send_buffer(COUNT, LARGEST_TYPICAL_SIZE);
        for (int i = 0; i < COUNT; i++) {
            struct transfer send = begin_send(MESSAGE(t, i, typical_size(i), .strided = i % 5 == 0),
                                              BUFFERED, i % STYLES);
            finish_send(&send);
        }
    }
    sender_first(t);
    for (int i = COUNT - 1; t->receives && i >= 0; i--) {
        receive_message(MESSAGE(t, i, typical_size(i)));
    }
    if (t->sends) {
        detach_send_buffer();
    }
}

static void buffered_send_without_room_is_an_error(const struct test *t)
{
    if (!t->sends) {
        return;
    }
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    attach_send_buffer(1, 100);
    struct transfer send = begin_send(MESSAGE(t, 0, MIB), BUFFERED, BLOCKING);
    CHECK_EQUAL(error_class(send.error), MPI_ERR_BUFFER);
    release_transfer(&send);
    detach_send_buffer();
}

/* Each start must send what the buffer holds then, though the earlier copies are still queued. */
static void buffered_request_restarts_while_draining(const struct test *t)
{
    enum {
        STARTS = 4
    };
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        if (t->sends) {
            attach_send_buffer(STARTS, typical_size(i));
            struct transfer send = begin_send(MESSAGE(t, i, typical_size(i)), BUFFERED, PERSISTENT);
            while (send.message.serial < STARTS - 1) {
                await_transfer(&send);
                send.message.serial++;
                refill(&send);
                MPI_Start(&send.request);
            }
            finish_send(&send);
        }
        sender_first(t);
        for (int serial = 0; t->receives && serial < STARTS; serial++) {
            receive_message(MESSAGE(t, i, typical_size(i), .serial = serial));
        }
        if (t->sends) {
            detach_send_buffer();
        }
    }
}

/* Completes a round of persistent transfers and starts the next with other contents. */
static void restart(struct transfer *transfers, int count, bool sending)
{
    MPI_Request requests[TYPICAL_SIZES];
    for (int i = 0; i < count; i++) {
        await_transfer(&transfers[i]);
        check_contents(&transfers[i], transfers[i].message.size);
        transfers[i].message.serial++;
        if (sending) {
            refill(&transfers[i]);
        }
        requests[i] = transfers[i].request;
    }
    MPI_Startall(count, requests);
    for (int i = 0; i < count; i++) {
        transfers[i].request = requests[i];
    }
}

static void persistent_requests_restart(const struct test *t)
{
    enum {
        ROUNDS = 10
    };
    for (int variant = 0; variant < 4; variant++) {
        struct transfer transfers[TYPICAL_SIZES];
        for (int i = 0; i < TYPICAL_SIZES; i++) {
            struct message message = MESSAGE(t, i, typical_size(i), .strided = variant % 2);
            struct selector anything = {MPI_ANY_SOURCE, MPI_ANY_TAG, message.size};
            transfers[i] =
                t->sends ? begin_send(message, variant < 2 ? STANDARD : SYNCHRONOUS, PERSISTENT)
                         : begin_receive(message, anything, PERSISTENT);
        }
        for (int round = 0; round < ROUNDS; round++) {
            restart(transfers, TYPICAL_SIZES, t->sends);
        }
        for (int i = 0; i < TYPICAL_SIZES; i++) {
            (t->sends ? finish_send : finish_receive)(&transfers[i]);
        }
    }
}

static void send_and_receive_at_once(const struct test *t)
{
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        int size = (int)typical_size(i);
        struct transfer send = outgoing(MESSAGE(t, i, size, .serial = t->rank));
        struct transfer receive = incoming(MESSAGE(t, i, size, .serial = t->peer), size);
        MPI_Sendrecv(send.buffer.data, size, MPI_BYTE, t->peer, i, receive.buffer.data, size,
                     MPI_BYTE, t->peer, i, t->comm, &receive.status);
        finish_receive(&receive);

        MPI_Sendrecv_replace(send.buffer.data, size, MPI_BYTE, t->peer, i, t->peer, i, t->comm,
                             &send.status);
        send.message.serial = t->peer;
        finish_receive(&send);
    }
}

static void null_process(const struct test *t)
{
    struct message nothing = MESSAGE_ON(t->comm, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    for (int style = 0; style < STYLES; style++) {
        struct transfer send =
            begin_send(MESSAGE_ON(t->comm, MPI_PROC_NULL, 1, 100), SYNCHRONOUS, style);
        finish_send(&send);
        struct transfer receive =
            begin_receive(nothing, (struct selector){MPI_PROC_NULL, 1, 100}, style);
        await_transfer(&receive);
        CHECK_EQUAL(bytes_in(&receive.status), 0);
        check_contents(&receive, 0);
        release_transfer(&receive);
    }
}

const struct test_case modes_cases[] = {
    CASE(standard, PAIR_AND_SELF),
    CASE(synchronous, PAIR_AND_SELF),
    CASE(buffered, PAIR_AND_SELF),
    CASE(ready, PAIR_AND_SELF),
    CASE(blocking_ping_pong, PAIR),
    CASE(synchronous_request_waits_for_the_match, PAIR_AND_SELF),
    CASE(synchronous_call_waits_for_the_match, PAIR),
    CASE(buffered_sends_need_no_receiver, PAIR_AND_SELF),
    CASE(buffered_send_without_room_is_an_error, PAIR_AND_SELF),
    CASE(buffered_request_restarts_while_draining, PAIR_AND_SELF),
    CASE(persistent_requests_restart, PAIR),
    CASE(send_and_receive_at_once, PAIR_AND_SELF),
    CASE(null_process, EVERY_RANK),
    {0},
};
