/* More unexpected data than a receiver is willing to hold. */
#include "../harness/transfer.h"

#include <stdlib.h>

enum {
    FLOOD_BYTES = 40 * MIB,
    FLOOD_TAG = 0,
    LAST_TAG = 1
};

static struct message nth_message(const struct test *t, int index)
{
    static const size_t sizes[] = {30000, 0, 4000, 60000, 100};
    return MESSAGE(t, FLOOD_TAG, sizes[index % LENGTH(sizes)], .serial = index);
}

static int flood_length(const struct test *t)
{
    int count = 0;
    for (size_t total = 0; total < FLOOD_BYTES; count++) {
        total += nth_message(t, count).size;
    }
    return count;
}

static struct transfer *start_flood(const struct test *t, int count)
{
    struct transfer *sends = allocate(count, sizeof *sends);
    for (int i = 0; t->sends && i < count; i++) {
        sends[i] = isend(nth_message(t, i));
    }
    if (t->sends) {
        send_message(MESSAGE(t, LAST_TAG, 8));
    } else {
        receive_message(MESSAGE(t, LAST_TAG, 8));
    }
    return sends;
}

static void last_message_is_received_first(const struct test *t)
{
    int count = flood_length(t);
    struct transfer *sends = start_flood(t, count);
    for (int i = 0; t->receives && i < count; i++) {
        receive_message(nth_message(t, i));
    }
    finish_sends(sends, t->sends ? count : 0);
}

/* Some of the sends have gone and some are held back; the receiver must get just the right ones. */
static void every_third_send_is_cancelled(const struct test *t)
{
    int count = flood_length(t);
    struct transfer *sends = start_flood(t, count);
    bool *cancelled = allocate(count, sizeof *cancelled);
    for (int i = 0; t->sends && i < count; i += 3) {
        MPI_Cancel(&sends[i].request);
    }
    for (int i = 0; t->sends && i < count; i += 3) {
        await_transfer(&sends[i]);
        cancelled[i] = was_cancelled(&sends[i].status);
    }
    if (t->sends) {
        MPI_Send(cancelled, count, MPI_C_BOOL, t->peer, LAST_TAG, t->comm);
    } else {
        MPI_Recv(cancelled, count, MPI_C_BOOL, t->peer, LAST_TAG, t->comm, MPI_STATUS_IGNORE);
    }
    for (int i = 0; t->receives && i < count; i++) {
        if (!cancelled[i]) {
            receive_message(nth_message(t, i));
        }
    }
    finish_sends(sends, t->sends ? count : 0);
    free(cancelled);
}

static void blocking_sender_outruns_the_receiver(const struct test *t)
{
    int count = flood_length(t);
    for (int i = 0; i < count; i++) {
        if (t->receives && i % (count / 2) == 0) {
            progress_for_ms(t->comm, 50);
        }
        (t->sends ? send_message : receive_message)(nth_message(t, i));
    }
}

/* Not a legal program, but a common one: it counts on small standard sends being buffered. */
static void both_send_before_they_receive(const struct test *t)
{
    enum {
        COUNT = 25000,
        SIZE = 4000
    };
    for (int i = 0; i < COUNT; i++) {
        send_message(MESSAGE(t, FLOOD_TAG, SIZE, .serial = i));
    }
    for (int i = 0; i < COUNT; i++) {
        receive_message(MESSAGE(t, FLOOD_TAG, SIZE, .serial = i));
    }
}

static void last_of_a_hundred_thousand_is_received_first(const struct test *t)
{
    enum {
        COUNT = 100000,
        SIZE = 400 /* in all, more than the receiver's budget */
    };
    struct transfer *sends = allocate(COUNT, sizeof *sends);
    for (int i = 0; i < COUNT; i++) {
        if (t->sends) {
            sends[i] = isend(MESSAGE(t, i, SIZE));
        } else {
            receive_message(MESSAGE(t, (i + COUNT - 1) % COUNT, SIZE));
        }
    }
    finish_sends(sends, t->sends ? COUNT : 0);
}

/* Every sender is faster than rank 0, which listens to any source until each has had its turn. */
static void wildcard_serves_every_sender(const struct test *t)
{
    enum {
        EACH = 20000,
        SIZE = 1000,
        MOST_TIMES_FAIR_SHARE = 20
    };
    char data[SIZE] = {0};
    MPI_Request stop;
    if (t->rank != 0) {
        MPI_Ibarrier(t->comm, &stop);
        /* On a crowded core each test yields, which would make this sender the slow one. */
        for (int sent = 0; sent % (EACH / 4) || !is_complete(stop); sent++) {
            MPI_Send(data, SIZE, MPI_BYTE, 0, FLOOD_TAG, t->comm);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 0, LAST_TAG, t->comm);
        MPI_Wait(&stop, MPI_STATUS_IGNORE);
        return;
    }
    int *counts = allocate(t->ranks, sizeof *counts);
    MPI_Status status;
    for (int served = 0; served < t->ranks - 1;) {
        MPI_Recv(data, SIZE, MPI_BYTE, MPI_ANY_SOURCE, FLOOD_TAG, t->comm, &status);
        served += ++counts[status.MPI_SOURCE] == EACH;
        CHECK(counts[status.MPI_SOURCE] < MOST_TIMES_FAIR_SHARE * EACH);
        if (counts[status.MPI_SOURCE] % 200 == 0) {
            progress_for_ms(t->comm, 1);
        }
    }
    MPI_Ibarrier(t->comm, &stop);
    for (int stopped = 0; stopped < t->ranks - 1; stopped += status.MPI_TAG == LAST_TAG) {
        MPI_Recv(data, SIZE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &status);
    }
    MPI_Wait(&stop, MPI_STATUS_IGNORE);
    free(counts);
}

const struct test_case floods_cases[] = {
    CASE(last_message_is_received_first, PAIR),
    CASE(every_third_send_is_cancelled, PAIR),
    CASE(blocking_sender_outruns_the_receiver, PAIR),
    CASE(both_send_before_they_receive, PAIR_AND_SELF),
    CASE(last_of_a_hundred_thousand_is_received_first, PAIR),
    CASE(wildcard_serves_every_sender, EVERY_RANK),
    {0},
};
