/* Open MPI's collectives, which run on the PML, in their blocking and non-blocking forms. */
#include "../harness/harness.h"

#include <stdlib.h>

/* One collective call, with room for a block of `count` integers per rank on each side. */
struct call {
    const struct test *t;
    int count;
    int root;
    int *in;
    int *out;
    MPI_Request *request; /* NULL for the blocking form */
};

#define COLLECTIVE(c, blocking, nonblocking, ...)                        \
    ((c)->request ? nonblocking(__VA_ARGS__, (c)->t->comm, (c)->request) \
                  : blocking(__VA_ARGS__, (c)->t->comm))

/* What `rank` has at `index` of its input. */
static int input(int rank, int index)
{
    return (int)(scramble((uint64_t)rank << 32 | (uint64_t)index) % 100003);
}

static int sum_of_inputs(int ranks, int index)
{
    int sum = 0;
    for (int rank = 0; rank < ranks; rank++) {
        sum += input(rank, index);
    }
    return sum;
}

enum operation {
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    REDUCE_SCATTER,
    GATHER,
    ALLGATHER,
    SCATTER,
    ALLTOALL,
    OPERATIONS
};

static void start(const struct call *c, enum operation operation)
{
    int n = c->count;
    switch (operation) {
    case BCAST:
        COLLECTIVE(c, MPI_Bcast, MPI_Ibcast, c->t->rank == c->root ? c->in : c->out, n, MPI_INT,
                   c->root);
        break;
    case REDUCE:
        COLLECTIVE(c, MPI_Reduce, MPI_Ireduce, c->in, c->out, n, MPI_INT, MPI_SUM, c->root);
        break;
    case ALLREDUCE:
        COLLECTIVE(c, MPI_Allreduce, MPI_Iallreduce, c->in, c->out, n, MPI_INT, MPI_SUM);
        break;
    case SCAN:
        COLLECTIVE(c, MPI_Scan, MPI_Iscan, c->in, c->out, n, MPI_INT, MPI_SUM);
        break;
    case REDUCE_SCATTER:
        COLLECTIVE(c, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, c->in, c->out, n,
                   MPI_INT, MPI_SUM);
        break;
    case GATHER:
        COLLECTIVE(c, MPI_Gather, MPI_Igather, c->in, n, MPI_INT, c->out, n, MPI_INT, c->root);
        break;
    case ALLGATHER:
        COLLECTIVE(c, MPI_Allgather, MPI_Iallgather, c->in, n, MPI_INT, c->out, n, MPI_INT);
        break;
    case SCATTER:
        COLLECTIVE(c, MPI_Scatter, MPI_Iscatter, c->in, n, MPI_INT, c->out, n, MPI_INT, c->root);
        break;
    default:
        COLLECTIVE(c, MPI_Alltoall, MPI_Ialltoall, c->in, n, MPI_INT, c->out, n, MPI_INT);
    }
}

/* What the output must hold at `index`: zero wherever the operation writes nothing. */
static int output(const struct call *c, enum operation operation, int index)
{
    int rank = c->t->rank;
    int block = index / c->count;
    int own_index = rank * c->count + index % c->count;
    bool fills_all_blocks = operation == GATHER || operation == ALLGATHER || operation == ALLTOALL;
    bool fills_root_only = operation == REDUCE || operation == GATHER;
    if ((block > 0 && !fills_all_blocks) || (fills_root_only && rank != c->root)) {
        return 0;
    }
    switch (operation) {
    case BCAST:
        return rank == c->root ? 0 : input(c->root, index);
    case REDUCE:
    case ALLREDUCE:
        return sum_of_inputs(c->t->ranks, index);
    case SCAN:
        return sum_of_inputs(rank + 1, index);
    case REDUCE_SCATTER:
        return sum_of_inputs(c->t->ranks, own_index);
    case GATHER:
    case ALLGATHER:
        return input(block, index % c->count);
    case SCATTER:
        return input(c->root, own_index);
    default:
        return input(block, own_index);
    }
}

/* The non-blocking forms are all in flight together. */
static void run_all_operations(const struct test *t, int count, bool blocking)
{
    int length = count * t->ranks;
    int *in = allocate(length, sizeof *in);
    for (int i = 0; i < length; i++) {
        in[i] = input(t->rank, i);
    }
    struct call calls[OPERATIONS];
    MPI_Request requests[OPERATIONS];
    for (int op = 0; op < OPERATIONS; op++) {
        requests[op] = MPI_REQUEST_NULL;
        calls[op] = (struct call){t,
                                  count,
                                  (count + op) % t->ranks,
                                  in,
                                  allocate(length, sizeof(int)),
                                  blocking ? NULL : &requests[op]};
        start(&calls[op], op);
    }
    MPI_Waitall(OPERATIONS, requests, MPI_STATUSES_IGNORE);
    for (int op = 0; op < OPERATIONS; op++) {
        note("operation %d, count %d", op, count);
        for (int i = 0; i < length; i++) {
            CHECK_EQUAL(calls[op].out[i], output(&calls[op], op, i));
        }
        free(calls[op].out);
    }
    free(in);
}

static void run_all_counts(const struct test *t, bool blocking)
{
    size_t most = t->max_size / sizeof(int) / t->ranks;
    for (int count = 1; (size_t)count <= most; count = count * 5 + 2) {
        run_all_operations(t, count, blocking);
    }
}

static void blocking(const struct test *t)
{
    run_all_counts(t, true);
}

static void nonblocking(const struct test *t)
{
    run_all_counts(t, false);
}

static void barrier_waits_for_the_last(const struct test *t)
{
    MPI_Request request;
    if (t->rank == 0) {
        MPI_Barrier(t->control);
        MPI_Ibarrier(t->comm, &request);
    } else {
        MPI_Ibarrier(t->comm, &request);
        progress_for_ms(t->comm, 10);
        CHECK(!is_complete(request));
        MPI_Barrier(t->control);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A blocking receive has to keep Open MPI's other components going: here the message comes only
 * after a collective that needs several steps from the waiting rank. */
static void collective_advances_during_a_receive(const struct test *t)
{
    enum {
        COUNT = 100000
    };
    int *values = allocate(COUNT, sizeof *values);
    values[COUNT - 1] = 1;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, t->comm, &request);
    if (t->rank == 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int peer = 1; peer < t->ranks; peer++) {
            MPI_Send(NULL, 0, MPI_BYTE, peer, 0, t->comm);
        }
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, t->comm, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_EQUAL(values[COUNT - 1], t->ranks);
    free(values);
}

const struct test_case collectives_cases[] = {
    CASE(blocking, EVERY_RANK),
    CASE(nonblocking, EVERY_RANK),
    CASE(barrier_waits_for_the_last, EVERY_RANK),
    CASE(collective_advances_during_a_receive, EVERY_RANK),
    {0},
};
