/* Probes and matched probes. */
#include "../harness/batch.h"

/* Tags and sizes differ, and each message is synchronous, standard or strided in turn. */
static struct message nth_message(const struct test *t, int index)
{
    return MESSAGE(t, index, typical_size(index), .strided = index % 3 == 1);
}

static struct transfer *start_sends(const struct test *t, int count)
{
    struct transfer *sends = allocate(count, sizeof *sends);
    for (int i = 0; t->sends && i < count; i++) {
        sends[i] = begin_send(nth_message(t, i), i % 3 ? STANDARD : SYNCHRONOUS, NONBLOCKING);
    }
    return sends;
}

static bool is_visible(const struct test *t, struct selector selector, MPI_Status *status)
{
    int found;
    MPI_Iprobe(selector.source, selector.tag, t->comm, &found, status);
    return found;
}

static void probe_leaves_the_message(const struct test *t)
{
    enum {
        COUNT = WILDCARD_KINDS * TYPICAL_SIZES
    };
    struct transfer *sends = start_sends(t, COUNT);
    for (int i = 0; t->receives && i < COUNT; i++) {
        struct message message = nth_message(t, i);
        struct selector selector = with_wildcards(message, i / TYPICAL_SIZES);
        MPI_Status status;
        MPI_Probe(selector.source, selector.tag, t->comm, &status);
        check_status(message, &status);
        CHECK(is_visible(t, selector, &status));
        check_status(message, &status);
        CHECK(!is_visible(t, (struct selector){.source = selector.source, .tag = COUNT}, &status));
        receive_message(message);
        CHECK(!is_visible(t, exactly(message), &status));
    }
    finish_sends(sends, t->sends ? COUNT : 0);
}

static void probe_looks_past_other_messages(const struct test *t)
{
    struct transfer *sends = start_sends(t, TYPICAL_SIZES);
    for (int i = TYPICAL_SIZES - 1; t->receives && i >= 0; i--) {
        MPI_Status status;
        while (!is_visible(t, with_wildcards(nth_message(t, i), i % 2), &status)) {
        }
        check_status(nth_message(t, i), &status);
        MPI_Probe(t->peer, MPI_ANY_TAG, t->comm, &status);
        check_status(nth_message(t, 0), &status);
        receive_message(nth_message(t, i));
    }
    finish_sends(sends, t->sends ? TYPICAL_SIZES : 0);
}

/* The message arrives while the receiver is outside MPI, behind a few others. */
static void iprobe_sees_a_waiting_message_at_once(const struct test *t)
{
    enum {
        COUNT = 4,
        CALLS = 2,
        SETTLING_MS = 150
    };
    receiver_first(t);
    struct transfer *sends = start_sends(t, COUNT);
    if (t->sends) {
        progress_for_ms(t->comm, SETTLING_MS);
        raise_flag("sent");
    } else {
        await_flag("sent");
        bool seen = false;
        for (int call = 0; call < CALLS && !seen; call++) {
            seen = is_visible(t, exactly(nth_message(t, COUNT - 1)), MPI_STATUS_IGNORE);
        }
        CHECK(seen);
        for (int i = 0; i < COUNT; i++) {
            receive_message(nth_message(t, i));
        }
    }
    finish_sends(sends, t->sends ? COUNT : 0);
}

static void probe_misses_what_a_receive_has_claimed(const struct test *t)
{
    struct transfer receive;
    struct message first = nth_message(t, 0);
    if (t->receives) {
        receive = begin_receive(first, with_wildcards(first, ANY_OF_BOTH), NONBLOCKING);
    }
    receiver_first(t);
    struct transfer *sends = start_sends(t, 2);
    if (t->receives) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &status);
        check_status(nth_message(t, 1), &status);
        receive_message(nth_message(t, 1));
        finish_receive(&receive);
    }
    finish_sends(sends, t->sends ? 2 : 0);
}

static MPI_Message claim(struct message message, enum wildcards wildcards, bool blocking)
{
    struct selector selector = with_wildcards(message, wildcards);
    MPI_Message handle;
    MPI_Status status;
    if (blocking) {
        MPI_Mprobe(selector.source, selector.tag, message.comm, &handle, &status);
    }
    for (int found = blocking; !found;) {
        MPI_Improbe(selector.source, selector.tag, message.comm, &found, &handle, &status);
    }
    check_status(message, &status);
    return handle;
}

static void matched_messages_are_received_in_any_order(const struct test *t)
{
    enum {
        COUNT = 2 * WILDCARD_KINDS * TYPICAL_SIZES
    };
    struct transfer *sends = start_sends(t, COUNT);
    if (t->receives) {
        MPI_Message handles[COUNT];
        for (int i = 0; i < COUNT; i++) {
            handles[i] =
                claim(nth_message(t, i), i / TYPICAL_SIZES % WILDCARD_KINDS, i < COUNT / 2);
            CHECK(!is_visible(t, exactly(nth_message(t, i)), MPI_STATUS_IGNORE));
        }
        for (int i = COUNT - 1; i >= 0; i--) {
            struct message message = nth_message(t, i);
            message.strided = i % 5 == 0;
            struct transfer receive = begin_matched_receive(message, message.size + i % 3,
                                                            &handles[i], i / TYPICAL_SIZES % 2);
            finish_receive(&receive);
        }
    }
    finish_sends(sends, t->sends ? COUNT : 0);
}

static void matched_message_is_hidden_from_receives(const struct test *t)
{
    struct transfer *sends = start_sends(t, 2);
    if (t->receives) {
        struct message first = nth_message(t, 0);
        struct message second = nth_message(t, 1);
        MPI_Message handle = claim(first, ANY_OF_BOTH, true);
        struct transfer receive =
            begin_receive(second, with_wildcards(second, ANY_OF_BOTH), BLOCKING);
        finish_receive(&receive);
        receive = begin_matched_receive(first, first.size, &handle, BLOCKING);
        finish_receive(&receive);
    }
    finish_sends(sends, t->sends ? 2 : 0);
}

static void failed_improbe_claims_nothing(const struct test *t)
{
    if (t->receives) {
        int found;
        MPI_Message handle;
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &found, &handle, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    receiver_first(t);
    struct transfer *sends = start_sends(t, 1);
    if (t->receives) {
        receive_message(nth_message(t, 0));
    }
    finish_sends(sends, t->sends ? 1 : 0);
}

const struct test_case probe_cases[] = {
    CASE(probe_leaves_the_message, PAIR_AND_SELF),
    CASE(probe_looks_past_other_messages, PAIR_AND_SELF),
    CASE(iprobe_sees_a_waiting_message_at_once, PAIR),
    CASE(probe_misses_what_a_receive_has_claimed, PAIR_AND_SELF),
    CASE(matched_messages_are_received_in_any_order, PAIR_AND_SELF),
    CASE(matched_message_is_hidden_from_receives, PAIR_AND_SELF),
    CASE(failed_improbe_claims_nothing, PAIR_AND_SELF),
    {0},
};
