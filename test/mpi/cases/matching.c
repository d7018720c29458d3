/* Which receive gets which message: order, wildcards and tags. */
#include "../harness/batch.h"

#include <limits.h>
#include <stdlib.h>

static void order_holds_across_sizes_and_modes(const struct test *t)
{
    enum {
        COUNT = 5 * TYPICAL_SIZES
    };
    for (int variant = 0; variant < ARRIVALS * WILDCARD_KINDS; variant++) {
        struct message messages[COUNT];
        struct selector selectors[COUNT];
        for (int i = 0; i < COUNT; i++) {
            messages[i] = MESSAGE(t, 7, typical_size(i), .serial = i, .strided = i % 7 == 3);
            selectors[i] = with_wildcards(messages[i], variant / ARRIVALS);
            selectors[i].capacity = LARGEST_TYPICAL_SIZE;
        }
        note("variant %d", variant);
        run_batch(t, (struct batch){COUNT, messages, selectors, NULL, variant % ARRIVALS});
    }
}

/* Four receives that all fit every message must be served as posted, whatever their kinds. */
static void earliest_receive_wins(const struct test *t)
{
    enum {
        COUNT = 4,
        COMBINATIONS = 256
    };
    for (int kinds = 0; kinds < COMBINATIONS; kinds++) {
        struct message messages[COUNT];
        struct selector selectors[COUNT];
        for (int i = 0; i < COUNT; i++) {
            messages[i] = MESSAGE(t, 3, 16, .serial = i);
            selectors[i] = with_wildcards(messages[i], (kinds >> (2 * i)) % WILDCARD_KINDS);
        }
        note("kinds %#x", kinds);
        run_batch(t, (struct batch){COUNT, messages, selectors, NULL, EXPECTED});
        run_batch(t, (struct batch){COUNT, messages, selectors, NULL, UNEXPECTED});
    }
}

/* Tags that differ in one bit are received in the opposite order, so that none may be lost. */
static void every_bit_of_the_tag_counts(const struct test *t)
{
    int *bound;
    int found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&bound, &found);
    CHECK(found);
    CHECK_EQUAL(*bound, INT_MAX);

    enum {
        COUNT = 32
    };
    for (int variant = 0; variant < ARRIVALS * TYPICAL_SIZES; variant++) {
        struct message messages[COUNT];
        int backwards[COUNT];
        for (int bit = 0; bit < COUNT; bit++) {
            int tag = bit == 31 ? INT_MAX : INT_MAX ^ (1 << bit);
            messages[bit] = MESSAGE(t, tag, typical_size(variant / ARRIVALS));
            backwards[bit] = COUNT - 1 - bit;
        }
        run_batch(t, (struct batch){COUNT, messages, NULL, backwards, variant % ARRIVALS});
    }
}

static void any_source_hears_everyone_in_order(const struct test *t)
{
    enum {
        COUNT = 3 * TYPICAL_SIZES
    };
    if (t->rank != 0) {
        for (int i = 0; i < COUNT; i++) {
            send_message(MESSAGE_ON(t->comm, 0, i, typical_size(i), .serial = t->rank));
        }
        return;
    }
    int *next = allocate(t->ranks, sizeof *next);
    for (int left = COUNT * (t->ranks - 1); left > 0; left--) {
        struct selector anything = {MPI_ANY_SOURCE, MPI_ANY_TAG, LARGEST_TYPICAL_SIZE};
        struct transfer receive = begin_receive(MESSAGE(t, 0, 0), anything, BLOCKING);
        int source = receive.status.MPI_SOURCE;
        CHECK(source > 0 && source < t->ranks);
        int i = next[source]++;
        receive.message = MESSAGE_ON(t->comm, source, i, typical_size(i), .serial = source);
        finish_receive(&receive);
    }
    free(next);
}

/* Collectives use negative tags on the same communicator. */
static void any_tag_ignores_collectives(const struct test *t)
{
    int left = (t->rank + t->ranks - 1) % t->ranks;
    struct message awaited = MESSAGE_ON(t->comm, left, 5, 64);
    struct transfer receive =
        begin_receive(awaited, with_wildcards(awaited, ANY_OF_BOTH), NONBLOCKING);
    int sum = 1;
    MPI_Request request;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, t->comm);
    MPI_Ibarrier(t->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, t->ranks);
    CHECK(!is_complete(receive.request));
    MPI_Barrier(t->control);
    send_message(MESSAGE_ON(t->comm, (t->rank + 1) % t->ranks, 5, 64));
    finish_receive(&receive);
}

static void any_tag_ignores_waiting_collectives(const struct test *t)
{
    int value = t->rank == 0 ? 42 : 0;
    MPI_Request request;
    if (t->rank == 0) {
        MPI_Ibcast(&value, 1, MPI_INT, 0, t->comm, &request);
        for (int peer = 1; peer < t->ranks; peer++) {
            send_message(MESSAGE_ON(t->comm, peer, 9, 4));
        }
    } else {
        struct message message = MESSAGE_ON(t->comm, 0, 9, 4);
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &status);
        check_status(message, &status);
        struct transfer receive =
            begin_receive(message, with_wildcards(message, ANY_TAG), BLOCKING);
        finish_receive(&receive);
        MPI_Ibcast(&value, 1, MPI_INT, 0, t->comm, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, 42);
}

const struct test_case matching_cases[] = {
    CASE(order_holds_across_sizes_and_modes, PAIR_AND_SELF),
    CASE(earliest_receive_wins, PAIR_AND_SELF),
    CASE(every_bit_of_the_tag_counts, PAIR_AND_SELF),
    CASE(any_source_hears_everyone_in_order, EVERY_RANK),
    CASE(any_tag_ignores_collectives, EVERY_RANK),
    CASE(any_tag_ignores_waiting_collectives, EVERY_RANK),
    {0},
};
