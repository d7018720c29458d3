/* Cancelling receives and sends. A message is cancelled or delivered, never both or neither. */
#include "../harness/batch.h"

enum {
    RACES = 300,
    BEYOND_EAGER = 8 * MIB
};

static bool try_to_cancel(struct transfer *transfer)
{
    MPI_Cancel(&transfer->request);
    await_transfer(transfer);
    return was_cancelled(&transfer->status);
}

static void discard_untouched(struct transfer *receive)
{
    check_contents(receive, 0);
    release_transfer(receive);
}

static void spin(int turns)
{
    for (volatile int i = 0; i < turns; i++) {
    }
}

/* Every other receive is cancelled; the rest must keep their order. */
static void receives_leave_the_queue(const struct test *t)
{
    enum {
        COUNT = 4 * WILDCARD_KINDS
    };
    struct transfer receives[COUNT];
    if (t->receives) {
        for (int i = 0; i < COUNT; i++) {
            struct message message = MESSAGE(t, 1, 200, .serial = i);
            receives[i] = begin_receive(message, with_wildcards(message, i / 4),
                                        i % 4 < 2 ? NONBLOCKING : PERSISTENT);
        }
        for (int i = 0; i < COUNT; i += 2) {
            CHECK(try_to_cancel(&receives[i]));
        }
    }
    receiver_first(t);
    for (int i = 1; t->sends && i < COUNT; i += 2) {
        send_message(MESSAGE(t, 1, 200, .serial = i));
    }
    for (int i = 0; t->receives && i < COUNT; i++) {
        (i % 2 ? finish_receive : discard_untouched)(&receives[i]);
    }
}

static void persistent_receive_restarts_after_cancel(const struct test *t)
{
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i), .strided = i % 2);
        struct transfer receive;
        if (t->receives) {
            receive = begin_receive(message, exactly(message), PERSISTENT);
            for (int round = 0; round < 3; round++) {
                CHECK(try_to_cancel(&receive));
                MPI_Start(&receive.request);
            }
        }
        receiver_first(t);
        if (t->sends) {
            send_message(message);
        }
        if (t->receives) {
            finish_receive(&receive);
        }
    }
}

static void matched_receive_is_not_cancelled(const struct test *t)
{
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i));
        struct transfer send;
        if (t->sends) {
            send = isend(message);
        }
        if (t->receives) {
            MPI_Probe(t->peer, i, t->comm, MPI_STATUS_IGNORE);
            struct transfer receive = irecv(message);
            CHECK(!try_to_cancel(&receive));
            finish_receive(&receive);
        }
        if (t->sends) {
            finish_send(&send);
        }
    }
}

static void receive_races_arrival(const struct test *t)
{
    for (int i = 0; i < RACES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i));
        if (t->sends) {
            receiver_first(t);
            send_message(message);
            continue;
        }
        struct transfer receive = irecv(message);
        receiver_first(t);
        for (int poll = 0; poll < i / TYPICAL_SIZES * 4; poll++) {
            is_complete(receive.request);
        }
        if (try_to_cancel(&receive)) {
            discard_untouched(&receive);
            receive_message(message);
        } else {
            finish_receive(&receive);
        }
    }
}

/* Follows a send that may have been cancelled with another of its tag, and checks that the
 * receiver gets exactly those that the sender believes it sent. `receive` fits both. */
static void settle(const struct test *t, struct message doubtful, bool cancelled,
                   struct transfer *receive)
{
    struct message successor = doubtful;
    successor.serial++;
    int verdict = cancelled;
    MPI_Sendrecv_replace(&verdict, 1, MPI_INT, t->sends ? t->peer : MPI_PROC_NULL, 0,
                         t->receives ? t->peer : MPI_PROC_NULL, 0, t->control, MPI_STATUS_IGNORE);
    struct transfer send;
    if (t->sends) {
        send = isend(successor);
    }
    if (t->receives) {
        struct transfer first = receive ? *receive : irecv(doubtful);
        first.message = verdict ? successor : doubtful;
        finish_receive(&first);
        if (!verdict) {
            receive_message(successor);
        }
    }
    if (t->sends) {
        finish_send(&send);
    }
}

/* Synchronous sends of each typical size, and then a standard one too large to go eagerly. */
enum {
    PENDING_KINDS = TYPICAL_SIZES + 1
};

static struct message pending_message(const struct test *t, int kind)
{
    return MESSAGE(t, kind, kind < TYPICAL_SIZES ? typical_size(kind) : BEYOND_EAGER,
                   .strided = kind % 3 == 1);
}

static struct transfer begin_pending_send(const struct test *t, int kind, enum style style)
{
    note("kind %d, style %d", kind, style);
    return begin_send(pending_message(t, kind), kind < TYPICAL_SIZES ? SYNCHRONOUS : STANDARD,
                      style);
}

static void unmatched_send_is_withdrawn(const struct test *t)
{
    for (int i = 0; i < 2 * PENDING_KINDS; i++) {
        int kind = i / 2;
        bool seen_first = i % 2;
        struct transfer send;
        if (t->sends) {
            send = begin_pending_send(t, kind, NONBLOCKING);
        }
        if (seen_first) {
            if (t->receives) {
                MPI_Probe(t->peer, kind, t->comm, MPI_STATUS_IGNORE);
            }
            receiver_first(t);
        }
        if (t->sends) {
            CHECK(try_to_cancel(&send));
            release_transfer(&send);
        }
        settle(t, pending_message(t, kind), true, NULL);
    }
}

static void persistent_send_restarts_after_cancel(const struct test *t)
{
    for (int kind = 0; kind < PENDING_KINDS; kind++) {
        struct transfer send;
        if (t->sends) {
            send = begin_pending_send(t, kind, PERSISTENT);
            CHECK(try_to_cancel(&send));
            send.message.serial = 1;
            refill(&send);
            MPI_Start(&send.request);
        }
        sender_first(t);
        if (t->receives) {
            struct message message = pending_message(t, kind);
            message.serial = 1;
            receive_message(message);
        }
        if (t->sends) {
            await_transfer(&send);
            CHECK(!was_cancelled(&send.status));
            finish_send(&send);
        }
    }
}

/* MPI promises that the wait after a cancel returns whatever other processes do. */
static void send_is_withdrawn_while_the_peer_sleeps(const struct test *t)
{
    receiver_first(t);
    if (t->sends) {
        for (int kind = 0; kind < PENDING_KINDS; kind++) {
            struct transfer send = begin_pending_send(t, kind, NONBLOCKING);
            CHECK(try_to_cancel(&send));
            release_transfer(&send);
        }
        raise_flag("cancelled");
    } else {
        await_flag("cancelled");
    }
    for (int kind = 0; kind < PENDING_KINDS; kind++) {
        settle(t, pending_message(t, kind), true, NULL);
    }
}

/* So many that the last have not left the sender when they are cancelled. */
static void backlog_of_sends_is_withdrawn(const struct test *t)
{
    enum {
        COUNT = 3000
    };
    struct message message = MESSAGE(t, 0, 1000);
    struct transfer *sends = allocate(COUNT, sizeof *sends);
    receiver_first(t);
    if (t->sends) {
        for (int i = 0; i < COUNT; i++) {
            sends[i] = begin_send(message, SYNCHRONOUS, NONBLOCKING);
        }
        for (int i = COUNT - 1; i >= 0; i--) {
            MPI_Cancel(&sends[i].request);
        }
        raise_flag("cancelled");
        for (int i = 0; i < COUNT; i++) {
            await_transfer(&sends[i]);
            CHECK(was_cancelled(&sends[i].status));
        }
    } else {
        await_flag("cancelled");
    }
    finish_sends(sends, t->sends ? COUNT : 0);
    settle(t, message, true, NULL);
}

static void standard_send_has_one_outcome(const struct test *t)
{
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i));
        bool cancelled = false;
        if (t->sends) {
            struct transfer send = isend(message);
            cancelled = try_to_cancel(&send);
            release_transfer(&send);
        }
        settle(t, message, cancelled, NULL);
    }
}

static void matched_send_is_not_cancelled(const struct test *t)
{
    for (int kind = 0; kind < PENDING_KINDS; kind++) {
        struct message message = pending_message(t, kind);
        struct transfer send;
        MPI_Message handle;
        if (t->sends) {
            send = begin_pending_send(t, kind, NONBLOCKING);
        }
        if (t->receives) {
            MPI_Mprobe(t->peer, kind, t->comm, &handle, MPI_STATUS_IGNORE);
        }
        receiver_first(t);
        if (t->sends) {
            MPI_Cancel(&send.request);
        }
        sender_first(t);
        if (t->receives) {
            struct transfer receive =
                begin_matched_receive(message, message.size, &handle, BLOCKING);
            finish_receive(&receive);
        }
        if (t->sends) {
            await_transfer(&send);
            CHECK(!was_cancelled(&send.status));
            finish_send(&send);
        }
    }
}

static void send_races_the_receive(const struct test *t)
{
    for (int i = 0; i < RACES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i));
        if (t->sends) {
            struct transfer send = begin_send(message, i % 3 ? SYNCHRONOUS : STANDARD, NONBLOCKING);
            sender_first(t);
            spin(i % 7 * 2000);
            bool cancelled = try_to_cancel(&send);
            release_transfer(&send);
            settle(t, message, cancelled, NULL);
        } else {
            sender_first(t);
            progress_for_ms(t->comm, i % 5 == 0);
            struct transfer receive = irecv(message);
            settle(t, message, false, &receive);
        }
    }
}

const struct test_case cancel_cases[] = {
    CASE(receives_leave_the_queue, PAIR_AND_SELF),
    CASE(persistent_receive_restarts_after_cancel, PAIR_AND_SELF),
    CASE(matched_receive_is_not_cancelled, PAIR_AND_SELF),
    CASE(receive_races_arrival, PAIR),
    CASE(matched_send_is_not_cancelled, PAIR_AND_SELF),
    CASE(send_races_the_receive, PAIR),
    CASE(unmatched_send_is_withdrawn, PAIR_AND_SELF),
    CASE(persistent_send_restarts_after_cancel, PAIR_AND_SELF),
    CASE(send_is_withdrawn_while_the_peer_sleeps, PAIR),
    CASE(backlog_of_sends_is_withdrawn, PAIR),
    CASE(standard_send_has_one_outcome, PAIR_AND_SELF),
    {0},
};
