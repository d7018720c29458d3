/* Every wait and test call, on every kind of request. Tern may replace Open MPI's own. */
#include "../harness/generalized.h"
#include "../harness/transfer.h"

enum call {
    WAIT,
    TEST,
    WAITANY,
    TESTANY,
    WAITALL,
    TESTALL,
    WAITSOME,
    TESTSOME,
    CALLS
};
enum {
    MOST = 200
};

struct set {
    int count;
    MPI_Request requests[MOST];
    MPI_Status statuses[MOST];
    int errors[MOST];
    int reports[MOST]; /* how often each request was reported complete */
    bool ignores_statuses;
};

static void record(struct set *set, int index, const MPI_Status *status, int error)
{
    CHECK(index >= 0 && index < set->count);
    set->statuses[index] = *status;
    set->errors[index] = error_class(error);
    set->reports[index]++;
}

static void complete_each(struct set *set, bool waits)
{
    for (int i = 0; i < set->count; i++) {
        MPI_Status status = {0};
        MPI_Status *out = set->ignores_statuses ? MPI_STATUS_IGNORE : &status;
        int error = waits ? MPI_Wait(&set->requests[i], out) : MPI_SUCCESS;
        for (int done = waits; !done && error == MPI_SUCCESS;) {
            error = MPI_Test(&set->requests[i], &done, out);
        }
        record(set, i, &status, error);
    }
}

static void complete_any(struct set *set, bool waits)
{
    for (;;) {
        MPI_Status status = {0};
        MPI_Status *out = set->ignores_statuses ? MPI_STATUS_IGNORE : &status;
        int index;
        int done = true;
        int error = waits ? MPI_Waitany(set->count, set->requests, &index, out)
                          : MPI_Testany(set->count, set->requests, &index, &done, out);
        if (index != MPI_UNDEFINED) {
            record(set, index, &status, error);
        } else if (done) {
            return;
        }
    }
}

/* Calls that complete several requests put errors in the statuses, and say so. */
static int error_of(int returned, const MPI_Status *status)
{
    CHECK(returned == MPI_SUCCESS || error_class(returned) == MPI_ERR_IN_STATUS);
    return returned == MPI_SUCCESS ? MPI_SUCCESS : status->MPI_ERROR;
}

static void complete_all(struct set *set, bool waits)
{
    MPI_Status statuses[MOST] = {0};
    MPI_Status *out = set->ignores_statuses ? MPI_STATUSES_IGNORE : statuses;
    int error = waits ? MPI_Waitall(set->count, set->requests, out) : MPI_SUCCESS;
    for (int done = waits; !done && error == MPI_SUCCESS;) {
        error = MPI_Testall(set->count, set->requests, &done, out);
    }
    for (int i = 0; i < set->count; i++) {
        int own_error = error_of(error, &statuses[i]);
        if (own_error == MPI_ERR_PENDING) {
            own_error = MPI_Wait(&set->requests[i], &statuses[i]);
        }
        record(set, i, &statuses[i], own_error);
    }
}

static void complete_some(struct set *set, bool waits)
{
    for (int done = 0; done != MPI_UNDEFINED;) {
        MPI_Status statuses[MOST] = {0};
        int indices[MOST];
        int error = (waits ? MPI_Waitsome
                           : MPI_Testsome)(set->count, set->requests, &done, indices,
                                           set->ignores_statuses ? MPI_STATUSES_IGNORE : statuses);
        CHECK(done != 0 || !waits);
        for (int i = 0; i < done; i++) {
            record(set, indices[i], &statuses[i], error_of(error, &statuses[i]));
        }
    }
}

static void complete(struct set *set, enum call call)
{
    static void (*const families[])(struct set *, bool) = {complete_each, complete_any,
                                                           complete_all, complete_some};
    note("call %d, %d requests", call, set->count);
    families[call / 2](set, call % 2 == 0);
}

/* Whether the call has a status even for null and inactive requests. */
static bool reports_idle_requests(enum call call)
{
    return call == WAIT || call == TEST || call == WAITALL || call == TESTALL;
}

static void check_idle(const struct set *set, int index, enum call call)
{
    CHECK_EQUAL(set->reports[index], reports_idle_requests(call));
    if (reports_idle_requests(call) && !set->ignores_statuses) {
        check_status(MESSAGE_ON(MPI_COMM_NULL, MPI_ANY_SOURCE, MPI_ANY_TAG, 0),
                     &set->statuses[index]);
    }
}

enum kind {
    NULL_HANDLE,
    RECEIVE,
    SEND,
    INACTIVE,
    PERSISTENT_RECEIVE,
    PERSISTENT_SEND,
    GENERALIZED,
    KINDS
};

/* Both sides make the same array, so a send's tag is the index of the receive before it. */
static struct transfer begin_kind(const struct test *t, int index, int *freed)
{
    enum kind kind = index % KINDS;
    bool sending = kind == SEND || kind == PERSISTENT_SEND;
    enum style style = kind < INACTIVE ? NONBLOCKING : PERSISTENT;
    struct message message = MESSAGE(t, index - sending, typical_size(index / KINDS));
    if (sending) {
        return begin_send(message, STANDARD, style);
    }
    if (kind == RECEIVE || kind == PERSISTENT_RECEIVE) {
        return begin_receive(message, exactly(message), style);
    }
    struct transfer other = incoming(message, 0);
    if (kind == INACTIVE) {
        MPI_Recv_init(NULL, 0, MPI_BYTE, t->peer, index, t->comm, &other.request);
    } else if (kind == GENERALIZED) {
        other.request = start_generalized(freed);
        MPI_Grequest_complete(other.request);
    }
    return other;
}

static void check_kind(const struct set *set, int index, enum call call, struct transfer *transfer)
{
    enum kind kind = index % KINDS;
    bool persists = kind == INACTIVE || kind == PERSISTENT_RECEIVE || kind == PERSISTENT_SEND;
    CHECK_EQUAL(set->requests[index] != MPI_REQUEST_NULL, persists);
    CHECK_EQUAL(set->errors[index], MPI_SUCCESS);
    if (kind == NULL_HANDLE || kind == INACTIVE) {
        check_idle(set, index, call);
    } else {
        CHECK_EQUAL(set->reports[index], 1);
    }
    if (kind == RECEIVE || kind == PERSISTENT_RECEIVE) {
        check_contents(transfer, transfer->message.size);
        if (!set->ignores_statuses) {
            check_status(transfer->message, &set->statuses[index]);
        }
    } else if (kind == GENERALIZED && !set->ignores_statuses) {
        check_status(MESSAGE_ON(MPI_COMM_NULL, 0, GENERALIZED_TAG, GENERALIZED_BYTES),
                     &set->statuses[index]);
    }
    transfer->request = set->requests[index];
    release_transfer(transfer);
}

static void mixed_requests(const struct test *t)
{
    static const int counts[] = {0, 1, KINDS, MOST / KINDS * KINDS};
    for (int variant = 0; variant < 2 * CALLS * LENGTH(counts); variant++) {
        enum call call = variant / 2 % CALLS;
        struct set set = {.count = counts[variant / 2 / CALLS], .ignores_statuses = variant % 2};
        struct transfer transfers[MOST];
        int freed = 0;
        for (int i = 0; i < set.count; i++) {
            transfers[i] = begin_kind(t, i, &freed);
            set.requests[i] = transfers[i].request;
        }
        complete(&set, call);
        for (int i = 0; i < set.count; i++) {
            check_kind(&set, i, call, &transfers[i]);
        }
        CHECK_EQUAL(freed, set.count / KINDS);
    }
}

static void nonblocking_collective_among_requests(const struct test *t)
{
    for (int call = 0; call < CALLS; call++) {
        int left = (t->rank + t->ranks - 1) % t->ranks;
        int from_left = -1;
        int sum = 1;
        struct set set = {.count = 3};
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, t->comm, &set.requests[0]);
        MPI_Irecv(&from_left, 1, MPI_INT, left, 0, t->comm, &set.requests[1]);
        MPI_Issend(&t->rank, 1, MPI_INT, (t->rank + 1) % t->ranks, 0, t->comm, &set.requests[2]);
        complete(&set, call);
        CHECK_EQUAL(sum, t->ranks);
        CHECK_EQUAL(from_left, left);
    }
}

static void tests_leave_pending_requests_alone(const struct test *t)
{
    struct transfer pending = irecv(MESSAGE_ON(t->comm, t->rank, 1, 8));
    struct transfer ready = irecv(MESSAGE_ON(t->comm, t->rank, 2, 8));
    MPI_Request requests[] = {pending.request, MPI_REQUEST_NULL, ready.request};
    int done;
    int indices[LENGTH(requests)];
    MPI_Testany(LENGTH(requests), requests, indices, &done, MPI_STATUS_IGNORE);
    CHECK(!done && indices[0] == MPI_UNDEFINED);
    MPI_Testsome(LENGTH(requests), requests, &done, indices, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(done, 0);

    send_message(ready.message);
    while (!is_complete(ready.request)) {
    }
    MPI_Testall(LENGTH(requests), requests, &done, MPI_STATUSES_IGNORE);
    CHECK(!done && requests[0] == pending.request && requests[2] == ready.request);
    MPI_Waitsome(LENGTH(requests), requests, &done, indices, &ready.status);
    CHECK(done == 1 && indices[0] == 2 && requests[0] == pending.request);
    ready.request = requests[2];
    finish_receive(&ready);
    send_message(pending.message);
    finish_receive(&pending);
}

/* Only calls that complete several requests may write a status's error field. */
static void single_completions_keep_the_error_field(const struct test *t)
{
    enum {
        MARK = 12345
    };
    for (int blocking = 0; blocking < 2; blocking++) {
        struct transfer send = isend(MESSAGE(t, 0, 0));
        MPI_Request request;
        MPI_Status status = {.MPI_ERROR = MARK};
        call_receive((struct operands){NULL, 0, MPI_BYTE, t->peer, 0, t->comm},
                     blocking ? BLOCKING : NONBLOCKING, &request, &status);
        if (!blocking) {
            MPI_Wait(&request, &status);
        }
        CHECK_EQUAL(status.MPI_ERROR, MARK);
        finish_send(&send);
    }
}

static void truncate_one_of_three(const struct test *t, enum call call, size_t size)
{
    enum {
        COUNT = 3,
        VICTIM = 1
    };
    struct set set = {.count = COUNT};
    struct transfer receives[COUNT];
    for (int i = 0; t->receives && i < COUNT; i++) {
        struct selector selector = {t->peer, i, i == VICTIM ? size / 2 : size};
        receives[i] = begin_receive(MESSAGE(t, i, size, .strided = true), selector, NONBLOCKING);
        set.requests[i] = receives[i].request;
    }
    receiver_first(t);
    for (int i = 0; t->sends && i < COUNT; i++) {
        send_message(MESSAGE(t, i, size));
    }
    if (!t->receives) {
        return;
    }
    complete(&set, call);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQUAL(set.reports[i], 1);
        CHECK_EQUAL(set.errors[i], i == VICTIM ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_EQUAL(set.statuses[i].MPI_TAG, i);
        CHECK(set.requests[i] == MPI_REQUEST_NULL);
        check_contents(&receives[i], receives[i].buffer.size);
        buffer_destroy(&receives[i].buffer);
    }
}

static void truncation_is_reported(const struct test *t)
{
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    for (int call = 0; call < CALLS; call++) {
        truncate_one_of_three(t, call, 16);
        truncate_one_of_three(t, call, 100000);
    }
}

/* The failed request stands behind one whose message is sent only after the call has returned. */
static void waitall_returns_at_the_first_failure(const struct test *t)
{
    MPI_Comm_set_errhandler(t->comm, MPI_ERRORS_RETURN);
    struct message late = MESSAGE(t, 0, 100);
    struct message too_long = MESSAGE(t, 1, 100);
    if (t->sends) {
        receiver_first(t);
        send_message(too_long);
        receiver_first(t);
        send_message(late);
        return;
    }
    struct transfer pending = irecv(late);
    struct transfer failing =
        begin_receive(too_long, (struct selector){t->peer, 1, 9}, NONBLOCKING);
    receiver_first(t);
    MPI_Request requests[] = {pending.request, failing.request};
    MPI_Status statuses[LENGTH(requests)];
    CHECK_EQUAL(error_class(MPI_Waitall(LENGTH(requests), requests, statuses)), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(statuses[0].MPI_ERROR, MPI_ERR_PENDING);
    CHECK_EQUAL(error_class(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
    CHECK(requests[0] == pending.request && requests[1] == MPI_REQUEST_NULL);
    receiver_first(t);
    finish_receive(&pending);
    buffer_destroy(&failing.buffer);
}

/* HPCC stops at a sender's last message, and cancels the other receives. */
static void any_follows_the_order_of_completion(const struct test *t)
{
    enum {
        COUNT = 5
    };
    int level;
    MPI_Query_thread(&level);
    MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, t->rank, i, t->comm, &requests[i]);
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        MPI_Ssend(NULL, 0, MPI_BYTE, t->rank, i, t->comm);
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        int index;
        int done = true;
        if (i % 2) {
            MPI_Waitany(COUNT, requests, &index, MPI_STATUS_IGNORE);
        } else {
            MPI_Testany(COUNT, requests, &index, &done, MPI_STATUS_IGNORE);
        }
        CHECK(done && (index == i || level == MPI_THREAD_MULTIPLE));
    }
}

const struct test_case completion_cases[] = {
    CASE(any_follows_the_order_of_completion, EVERY_RANK),
    CASE(mixed_requests, PAIR_AND_SELF),
    CASE(nonblocking_collective_among_requests, EVERY_RANK),
    CASE(tests_leave_pending_requests_alone, EVERY_RANK),
    CASE(single_completions_keep_the_error_field, PAIR_AND_SELF),
    CASE(truncation_is_reported, PAIR_AND_SELF),
    CASE(waitall_returns_at_the_first_failure, PAIR),
    {0},
};
