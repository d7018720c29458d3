/* Freeing requests, and their communicators and datatypes, while they are in use. */
#include "../harness/transfer.h"

#include <string.h>

enum {
    COUNT = 4 * TYPICAL_SIZES
};

/* Each typical size, contiguous and strided. Strided ones lose their datatype at once. */
static struct message nth_message(const struct test *t, MPI_Comm comm, int index)
{
    return MESSAGE_ON(comm, t->peer, index, typical_size(index),
                      .strided = index / TYPICAL_SIZES % 2);
}

static enum style nth_style(int index)
{
    return index < COUNT / 2 ? NONBLOCKING : PERSISTENT;
}

static void begin_all(const struct test *t, MPI_Comm comm, struct transfer *transfers, bool sending)
{
    for (int i = 0; i < COUNT; i++) {
        struct message message = nth_message(t, comm, i);
        transfers[i] = sending ? begin_send(message, i % 3 ? STANDARD : SYNCHRONOUS, nth_style(i))
                               : begin_receive(message, exactly(message), nth_style(i));
    }
}

static void free_requests(struct transfer *transfers)
{
    for (int i = 0; i < COUNT; i++) {
        MPI_Request_free(&transfers[i].request);
        CHECK(transfers[i].request == MPI_REQUEST_NULL);
    }
}

/* Gives freed memory to new objects, so that a request still pointing there goes wrong. */
static void recycle_objects(void)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Type_vector(3, 1, 7, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
}

/* A communicator of the pair alone; sets the peer's rank in it. */
static MPI_Comm pair_communicator(const struct test *t, struct test *on_it)
{
    int members[] = {t->sends ? t->rank : t->peer, t->sends ? t->peer : t->rank};
    MPI_Group world;
    MPI_Group pair;
    MPI_Comm comm;
    MPI_Comm_group(t->comm, &world);
    MPI_Group_incl(world, t->peer == t->rank ? 1 : 2, members, &pair);
    MPI_Comm_create_group(t->comm, pair, 0, &comm);
    MPI_Group_translate_ranks(world, 1, &t->peer, pair, &on_it->peer);
    MPI_Group_free(&pair);
    MPI_Group_free(&world);
    return comm;
}

static void send_from_freed_objects(const struct test *t, bool frees_requests)
{
    struct test inner = *t;
    MPI_Comm comm = pair_communicator(t, &inner);
    struct transfer *sends = allocate(COUNT, sizeof *sends);
    if (t->sends) {
        begin_all(&inner, comm, sends, true);
        if (frees_requests) {
            free_requests(sends);
        }
    }
    if (!t->receives) {
        MPI_Comm_free(&comm);
        recycle_objects();
    }
    sender_first(t);
    if (t->receives) {
        for (int i = COUNT - 1; i >= 0; i--) {
            receive_message(nth_message(&inner, comm, i));
        }
        MPI_Comm_free(&comm);
    }
    receiver_first(t);
    finish_sends(sends, t->sends ? COUNT : 0);
}

static void freed_sends_are_delivered(const struct test *t)
{
    send_from_freed_objects(t, true);
}

static void sends_outlive_their_communicator(const struct test *t)
{
    send_from_freed_objects(t, false);
}

/* Nothing tells when a freed receive is complete, so this polls its buffer. */
static void await_contents(const struct test *t, struct transfer *receive)
{
    struct transfer wanted = outgoing(receive->message);
    size_t span = wanted.buffer.size * wanted.buffer.stride;
    for (int waited_ms = 0;
         waited_ms < 10000 && memcmp(receive->buffer.data, wanted.buffer.data, span) != 0;
         waited_ms++) {
        progress_for_ms(t->comm, 1);
    }
    check_contents(receive, receive->message.size);
    release_transfer(&wanted);
    release_transfer(receive);
}

static void receive_into_freed_objects(const struct test *t, bool frees_requests)
{
    struct test inner = *t;
    MPI_Comm comm = pair_communicator(t, &inner);
    struct transfer receives[COUNT];
    if (t->receives) {
        begin_all(&inner, comm, receives, false);
        if (frees_requests) {
            free_requests(receives);
        }
    }
    if (!t->sends) {
        MPI_Comm_free(&comm);
        recycle_objects();
    }
    receiver_first(t);
    if (t->sends) {
        for (int i = 0; i < COUNT; i++) {
            send_message(nth_message(&inner, comm, i));
        }
        MPI_Comm_free(&comm);
    }
    sender_first(t);
    for (int i = 0; t->receives && i < COUNT; i++) {
        if (frees_requests) {
            await_contents(t, &receives[i]);
        } else {
            finish_receive(&receives[i]);
        }
    }
}

static void freed_receives_are_filled(const struct test *t)
{
    receive_into_freed_objects(t, true);
}

static void receives_outlive_their_communicator(const struct test *t)
{
    receive_into_freed_objects(t, false);
}

static void request_that_never_started_has_no_effect(const struct test *t)
{
    struct message message = MESSAGE(t, 0, 100);
    struct transfer unused = incoming(message, message.size);
    struct operands on = {unused.buffer.data, 100, MPI_BYTE, t->peer, 0, t->comm};
    call_send(on, STANDARD, PERSISTENT, &unused.request);
    MPI_Request_free(&unused.request);
    call_receive(on, PERSISTENT, &unused.request, MPI_STATUS_IGNORE);
    MPI_Request_free(&unused.request);

    struct transfer receive = irecv(message);
    send_message(message);
    finish_receive(&receive);
    check_contents(&unused, 0);
    release_transfer(&unused);
}

const struct test_case freeing_cases[] = {
    CASE(freed_sends_are_delivered, PAIR_AND_SELF),
    CASE(sends_outlive_their_communicator, PAIR_AND_SELF),
    CASE(freed_receives_are_filled, PAIR_AND_SELF),
    CASE(receives_outlive_their_communicator, PAIR_AND_SELF),
    CASE(request_that_never_started_has_no_effect, PAIR_AND_SELF),
    {0},
};
