/* Receives that are too small: an error, a full buffer, and nothing written beyond it. */
#include "../harness/transfer.h"

static void check_truncated(struct transfer *receive)
{
    CHECK_EQUAL(error_class(receive->error), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(receive->status.MPI_SOURCE, receive->message.peer);
    CHECK_EQUAL(receive->status.MPI_TAG, receive->message.tag);
    check_contents(receive, receive->buffer.size);
    release_transfer(receive);
}

static void check_that_traffic_goes_on(const struct test *t, size_t size)
{
    struct message message = MESSAGE(t, 1, size, .serial = 1);
    struct transfer receive = carry(
        t, message, message, (struct route){STANDARD, NONBLOCKING, BLOCKING, UNEXPECTED, size});
    if (t->receives) {
        finish_receive(&receive);
    }
}

static void sweep(const struct test *t, bool strided_send, bool strided_receive, size_t max_size)
{
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    int turn = 0;
    for (size_t size = 1; size <= max_size + 1; size = next_size(size), turn++) {
        size_t capacities[] = {size - 1, 0, size / 2, size < 100 ? size / 3 : 99};
        for (int arrival = 0; arrival < ARRIVALS; arrival++) {
            struct route route = {
                .mode = turn % 5 ? STANDARD : SYNCHRONOUS,
                .send_style = NONBLOCKING,
                .receive_style = arrival == EXPECTED ? NONBLOCKING + turn % 3 / 2 : turn % STYLES,
                .arrival = arrival,
                .capacity = capacities[(turn + 2 * arrival) % LENGTH(capacities)],
            };
            note("%zu bytes into %zu, arrival %d, style %d", size, route.capacity, arrival,
                 route.receive_style);
            struct transfer receive = carry(t, MESSAGE(t, 1, size, .strided = strided_send),
                                            MESSAGE(t, 1, size, .strided = strided_receive), route);
            if (t->receives) {
                check_truncated(&receive);
            }
        }
        check_that_traffic_goes_on(t, size);
    }
}

static void contiguous(const struct test *t)
{
    sweep(t, false, false, t->max_size);
}

static void strided_receive(const struct test *t)
{
    sweep(t, false, true, t->max_size / 8);
}

static void strided_send(const struct test *t)
{
    sweep(t, true, false, t->max_size / 8);
}

static void strided_on_both_sides(const struct test *t)
{
    sweep(t, true, true, t->max_size / 8);
}

static void after_matched_probe(const struct test *t)
{
    /* Open MPI reports the errors of MPI_Mrecv on either communicator, by release. */
    MPI_Errhandler strict;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &strict);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < 4 * TYPICAL_SIZES; i++) {
        struct message message = MESSAGE(t, i, typical_size(i / 4) + 1, .strided = i % 4 < 2);
        struct transfer send;
        if (t->sends) {
            send = isend(message);
        }
        if (t->receives) {
            MPI_Message handle;
            MPI_Mprobe(t->peer, i, t->comm, &handle, MPI_STATUS_IGNORE);
            struct transfer receive =
                begin_matched_receive(message, message.size / 2, &handle, i % 2);
            await_transfer(&receive);
            check_truncated(&receive);
        }
        if (t->sends) {
            finish_send(&send);
        }
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, strict);
    MPI_Errhandler_free(&strict);
}

/* A failed wait frees every request that shows an error, so none may show that of its predecessor.
 */
static void spares_pending_requests(const struct test *t)
{
    (void)t;
    const char bytes[2] = {7, 8};
    char late = 0;
    char small;
    MPI_Request requests[2];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2; round++) {
        if (round == 1) {
            MPI_Irecv(&late, 1, MPI_CHAR, 0, 1, MPI_COMM_SELF, &requests[1]);
        }
        MPI_Irecv(&small, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &requests[0]);
        MPI_Send(bytes, 2, MPI_CHAR, 0, 0, MPI_COMM_SELF);
        CHECK(MPI_Waitall(round + 1, requests, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
    }
    CHECK(requests[1] != MPI_REQUEST_NULL);
    MPI_Send(bytes, 1, MPI_CHAR, 0, 1, MPI_COMM_SELF);
    CHECK_EQUAL(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(late, 7);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

const struct test_case truncation_cases[] = {
    CASE(spares_pending_requests, EVERY_RANK),
    CASE(strided_receive, PAIR_AND_SELF),
    CASE(strided_on_both_sides, PAIR_AND_SELF),
    CASE(strided_send, PAIR_AND_SELF),
    CASE(contiguous, PAIR_AND_SELF),
    CASE(after_matched_probe, PAIR_AND_SELF),
    {0},
};
