/* Bounds on memory. They are for default parameters, and for a job that has done little else. */
#include "../harness/process.h"
#include "../harness/transfer.h"

#include <stdlib.h>

enum {
    FLOOD_TAG,
    STOP_TAG,
    FLOOD_MS = 2000,
    LOOK_MS = 50,
    GIVE_BACK_PATIENCE_MS = 10000,
    MOST_GROWTH_KIB = 128 * KIB,
    MOST_KEPT_KIB = 16 * KIB,
    MOST_SHARED_KIB = 4 * KIB
};

static void flood_until_stopped(const struct test *t, const char *data, int size)
{
    MPI_Request stop;
    MPI_Irecv(NULL, 0, MPI_BYTE, t->peer, STOP_TAG, t->comm, &stop);
    long sent = 0;
    for (; sent % 64 || !is_complete(stop); sent++) {
        MPI_Send(data, size, MPI_BYTE, t->peer, FLOOD_TAG, t->comm);
    }
    MPI_Wait(&stop, MPI_STATUS_IGNORE);
    MPI_Send(&sent, 1, MPI_LONG, t->peer, STOP_TAG, t->comm);
}

static void stop_and_drain(const struct test *t, char *data, int size)
{
    MPI_Send(NULL, 0, MPI_BYTE, t->peer, STOP_TAG, t->comm);
    long received = 0;
    for (MPI_Status status;; received++) {
        MPI_Probe(t->peer, MPI_ANY_TAG, t->comm, &status);
        if (status.MPI_TAG == STOP_TAG) {
            break;
        }
        MPI_Recv(data, size, MPI_BYTE, t->peer, FLOOD_TAG, t->comm, MPI_STATUS_IGNORE);
    }
    long sent;
    MPI_Recv(&sent, 1, MPI_LONG, t->peer, STOP_TAG, t->comm, MPI_STATUS_IGNORE);
    CHECK_EQUAL(received, sent);
}

static void withstand_flood(const struct test *t, char *data, int size)
{
    long before = resident_kib();
    receiver_first(t);
    for (double end = MPI_Wtime() + FLOOD_MS / 1000.0; MPI_Wtime() < end;) {
        progress_for_ms(t->comm, LOOK_MS);
        note("a growth of %ld KiB", resident_kib() - before);
        CHECK(resident_kib() - before < MOST_GROWTH_KIB);
    }
    stop_and_drain(t, data, size);

    /* It has to go back while the program computes, too. */
    for (int waited = 0; resident_kib() - before > MOST_KEPT_KIB; waited += LOOK_MS) {
        note("%ld KiB kept", resident_kib() - before);
        CHECK(waited < GIVE_BACK_PATIENCE_MS);
        sleep_ms(LOOK_MS);
    }
}

static void flood(const struct test *t, int size)
{
    char *data = allocate(size + 1, 1);
    if (t->sends) {
        receiver_first(t);
        flood_until_stopped(t, data, size);
    } else {
        withstand_flood(t, data, size);
    }
    free(data);
}

static void flood_of_empty_messages(const struct test *t)
{
    flood(t, 0);
}

/* Just over the inline limit and a power of two, where a buffer wastes most; the longest eager. */
static void floods_of_longer_messages(const struct test *t)
{
    static const int sizes[] = {129, 4097, 64 * KIB};
    for (int i = 0; i < LENGTH(sizes); i++) {
        flood(t, sizes[i]);
    }
}

static void all_to_all_of(const struct test *t, int words)
{
    int total = words * t->ranks;
    int *sent = allocate(total, sizeof *sent);
    int *received = allocate(total, sizeof *received);
    for (int i = 0; i < total; i++) {
        sent[i] = t->rank * total + i;
    }
    /* Unlike MPI_Alltoall, this never relays small messages through third ranks. */
    MPI_Request request;
    MPI_Ialltoall(sent, words, MPI_INT, received, words, MPI_INT, t->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < total; i++) {
        CHECK_EQUAL(received[i], i / words * total + t->rank * words + i % words);
    }
    free(sent);
    free(received);
}

static void shared_memory_grows_with_ranks_not_pairs(const struct test *t)
{
    for (int round = 0; round < 20; round++) {
        all_to_all_of(t, 2);
    }
    all_to_all_of(t, 1000);
    all_to_all_of(t, 20000);
    MPI_Barrier(t->comm);
    long total = shared_kib();
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, t->comm);
    note("%ld KiB a rank", total / t->ranks);
    CHECK(total / t->ranks < MOST_SHARED_KIB);
}

const struct test_case footprint_cases[] = {
    CASE(flood_of_empty_messages, PAIR),
    CASE(floods_of_longer_messages, PAIR),
    CASE(shared_memory_grows_with_ranks_not_pairs, EVERY_RANK),
    {0},
};
