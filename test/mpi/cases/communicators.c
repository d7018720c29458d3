/* Communicators: separation, renumbered ranks, intercommunicators, early messages, reused ids. */
#include "../harness/batch.h"

#include <stdlib.h>

static void communicators_keep_their_messages_apart(const struct test *t)
{
    enum {
        COUNT = 40
    };
    struct message messages[COUNT];
    struct transfer *sends = allocate(COUNT, sizeof *sends);
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(t->comm, &comm);
        messages[i] = MESSAGE_ON(comm, (t->rank + 1) % t->ranks, 0, typical_size(i), .serial = i);
        sends[i] = isend(messages[i]);
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        messages[i].peer = (t->rank + t->ranks - 1) % t->ranks;
        struct transfer receive =
            begin_receive(messages[i], with_wildcards(messages[i], ANY_OF_BOTH), BLOCKING);
        finish_receive(&receive);
    }
    finish_sends(sends, COUNT);
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm_free(&messages[i].comm);
    }
}

static void ranks_are_those_of_the_communicator(const struct test *t)
{
    for (int groups = 1; groups <= 3; groups++) {
        MPI_Comm backwards;
        MPI_Comm_split(t->comm, t->rank % groups, -t->rank, &backwards);
        exchange_with_all(backwards, TYPICAL_SIZES, groups);
        MPI_Comm_free(&backwards);
    }
    exchange_with_all(MPI_COMM_SELF, TYPICAL_SIZES, 0);
}

/* The groups differ in size if they can, and one is numbered backwards. */
static void intercommunicator(const struct test *t)
{
    int boundary = (t->ranks + 2) / 3;
    bool upper = t->rank >= boundary;
    MPI_Comm local;
    MPI_Comm bridge;
    MPI_Comm_split(t->comm, upper, upper ? -t->rank : t->rank, &local);
    MPI_Intercomm_create(local, 0, t->comm, upper ? 0 : t->ranks - 1, 0, &bridge);
    exchange_with_all(bridge, TYPICAL_SIZES, 1);

    int others;
    MPI_Allreduce(&(int){1}, &others, 1, MPI_INT, MPI_SUM, bridge);
    CHECK_EQUAL(others, upper ? boundary : t->ranks - boundary);

    MPI_Comm copy;
    MPI_Comm merged;
    MPI_Comm_dup(bridge, &copy);
    MPI_Intercomm_merge(bridge, !upper, &merged);
    exchange_with_all(copy, TYPICAL_SIZES, 2);
    exchange_with_all(merged, TYPICAL_SIZES, 3);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&local);
}

/* Each communicator takes over the id of the one before, with other members and numbering. */
static void ids_are_reused(const struct test *t)
{
    for (int round = 0; round < 60; round++) {
        note("round %d", round);
        MPI_Comm comm;
        MPI_Comm_split(t->comm, (t->rank + round) % 3 == 0, (t->rank + round) % t->ranks, &comm);
        exchange_with_all(comm, 1, round);
        MPI_Comm_free(&comm);
    }
}

/* One rank sends the moment that its communicator exists, while the others dawdle over theirs.
 * Open MPI ends the construction with a collective, so no program can be sure to get further. */
static void messages_race_the_construction(const struct test *t)
{
    for (int round = 0; round < 40; round++) {
        int hasty = round % t->ranks;
        MPI_Comm comm;
        MPI_Request request;
        MPI_Comm_idup(t->comm, &comm, &request);
        while (t->rank != hasty && !is_complete(request)) {
            sleep_ms(round % 8 == 0);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int peer = 0; t->rank == hasty && peer < t->ranks; peer++) {
            if (peer != hasty) {
                send_message(MESSAGE_ON(comm, peer, round, typical_size(round)));
            }
        }
        if (t->rank != hasty) {
            receive_message(MESSAGE_ON(comm, hasty, round, typical_size(round)));
        }
        MPI_Comm_free(&comm);
    }
}

const struct test_case communicators_cases[] = {
    CASE(communicators_keep_their_messages_apart, EVERY_RANK),
    CASE(ranks_are_those_of_the_communicator, EVERY_RANK),
    CASE(intercommunicator, EVERY_RANK),
    CASE(ids_are_reused, EVERY_RANK),
    CASE(messages_race_the_construction, EVERY_RANK),
    {0},
};
