/* Running out of memory must be an MPI error. Nothing need work after it, so each case ends the
 * job, with a status that out-of-memory.sh looks for. */
#include "../harness/harness.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ERROR_WAS_RETURNED = 42,
    PLENTY = 2000000,
    FLOOD_TAG = 0,
    LAST_TAG = 1
};

static struct rlimit usual_limit;

/* A limit below what is in use already: the process keeps its memory, and gets no more. */
static void forbid_growth(const struct test *t)
{
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    CHECK_EQUAL(getrlimit(RLIMIT_DATA, &usual_limit), 0);
    CHECK_EQUAL(setrlimit(RLIMIT_DATA, &(struct rlimit){MIB, usual_limit.rlim_max}), 0);
}

static void end_with(int error)
{
    CHECK_EQUAL(setrlimit(RLIMIT_DATA, &usual_limit), 0);
    CHECK(error != MPI_SUCCESS);
    printf("MPI returned an error of class %d\n", error_class(error));
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, ERROR_WAS_RETURNED);
}

/* Requests from before the failure, and calls after it, must return too, with whatever result. */
static void receive_until_failure(const struct test *t)
{
    enum {
        BYSTANDERS = 200
    };
    MPI_Request requests[BYSTANDERS];
    for (int i = 0; i < BYSTANDERS; i++) {
        int tag = LAST_TAG + 1 + i / 4;
        if (i % 2) {
            MPI_Issend(NULL, 0, MPI_BYTE, t->peer, tag, t->comm, &requests[i]);
        } else {
            MPI_Irecv(NULL, 0, MPI_BYTE, t->peer, tag, t->comm, &requests[i]);
        }
    }
    forbid_growth(t);
    receiver_first(t);
    int error = MPI_Recv(NULL, 0, MPI_BYTE, t->peer, LAST_TAG, t->comm, MPI_STATUS_IGNORE);
    if (error != MPI_SUCCESS) {
        for (int i = 0; i < BYSTANDERS; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        }
        MPI_Probe(t->peer, LAST_TAG, t->comm, MPI_STATUS_IGNORE);
        MPI_Ssend(NULL, 0, MPI_BYTE, t->peer, LAST_TAG, t->comm);
    }
    end_with(error);
}

static void flood_with(const struct test *t, int size)
{
    static const char payload[KIB];
    if (t->receives) {
        receive_until_failure(t);
    }
    receiver_first(t);
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < PLENTY; i++) {
        MPI_Request request;
        if (MPI_Isend(payload, size, MPI_BYTE, t->peer, FLOOD_TAG, t->comm, &request) ==
            MPI_SUCCESS) {
            MPI_Request_free(&request);
        }
    }
    MPI_Ssend(NULL, 0, MPI_BYTE, t->peer, LAST_TAG, t->comm);
    pause(); /* until the receiver aborts the job */
}

static void tiny_unexpected_messages(const struct test *t)
{
    flood_with(t, 1);
}

static void larger_unexpected_messages(const struct test *t)
{
    flood_with(t, KIB);
}

static void posted_receives(const struct test *t)
{
    if (!t->receives) {
        return;
    }
    forbid_growth(t);
    int error = MPI_SUCCESS;
    for (int tag = 0; tag < PLENTY && error == MPI_SUCCESS; tag++) {
        MPI_Request request;
        error = MPI_Irecv(NULL, 0, MPI_BYTE, t->peer, tag, t->comm, &request);
    }
    end_with(error);
}

const struct test_case exhaustion_cases[] = {
    CASE(tiny_unexpected_messages, PAIR),
    CASE(larger_unexpected_messages, PAIR),
    CASE(posted_receives, PAIR),
    {0},
};
