/* MPI_THREAD_MULTIPLE. A rank started without --threads plays its threads' parts in turn, which
 * only the cases that say so allow. */
#include "../harness/batch.h"
#include "../harness/generalized.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    MANY_THREADS = 16,
    MESSAGES = 240,
    WINDOW = 8
};

struct worker {
    const struct test *t;
    int index;
    void *shared;
    void (*work)(const struct worker *worker);
    pthread_t thread;
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    note("thread %d", worker->index);
    worker->work(worker);
    return NULL;
}

static void run_so_many(int count, const struct test *t, void (*work)(const struct worker *),
                        void *shared)
{
    int level;
    MPI_Query_thread(&level);
    struct worker workers[MANY_THREADS];
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){.t = t, .index = i, .shared = shared, .work = work};
        if (level == MPI_THREAD_MULTIPLE) {
            CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
        } else {
            run_worker(&workers[i]);
        }
    }
    for (int i = 0; level == MPI_THREAD_MULTIPLE && i < count; i++) {
        pthread_join(workers[i].thread, NULL);
    }
}

static void run_threads(const struct test *t, void (*work)(const struct worker *), void *shared)
{
    run_so_many(THREADS, t, work, shared);
}

/* Mostly small, so that threads meet often. */
static size_t nth_size(int index)
{
    return index % 5 ? (size_t)index % 200 : typical_size(index / 5);
}

static void stream_both_ways(const struct test *t, MPI_Comm comm, int tag)
{
    for (int first = 0; first < MESSAGES; first += WINDOW) {
        struct transfer *sends = allocate(WINDOW, sizeof *sends);
        struct transfer receives[WINDOW];
        for (int i = 0; i < WINDOW; i++) {
            int serial = first + i;
            struct message message = MESSAGE_ON(comm, t->peer, tag, nth_size(serial),
                                                .serial = serial, .strided = serial % 11 == 0);
            sends[i] =
                begin_send(message, serial % 7 ? STANDARD : SYNCHRONOUS, NONBLOCKING + i % 2);
            receives[i] =
                begin_receive(message, with_wildcards(message, serial % 3 == 0), NONBLOCKING);
        }
        for (int i = 0; i < WINDOW; i++) {
            finish_receive(&receives[i]);
        }
        finish_sends(sends, WINDOW);
    }
}

static void stream_on_own_tag(const struct worker *worker)
{
    stream_both_ways(worker->t, worker->t->comm, worker->index);
}

/* Works at any thread level. */
static void shared_communicator(const struct test *t)
{
    run_threads(t, stream_on_own_tag, NULL);
}

static void with_own_communicators(int count, const struct test *t,
                                   void (*work)(const struct worker *))
{
    MPI_Comm comms[MANY_THREADS];
    for (int i = 0; i < count; i++) {
        MPI_Comm_dup(t->comm, &comms[i]);
    }
    run_so_many(count, t, work, (void *)comms);
    for (int i = 0; i < count; i++) {
        MPI_Comm_free(&comms[i]);
    }
}

static MPI_Comm own_communicator(const struct worker *worker)
{
    return ((MPI_Comm *)worker->shared)[worker->index];
}

static void exchange_and_reduce(const struct worker *worker)
{
    for (int round = 0; round < 20; round++) {
        exchange_with_all(own_communicator(worker), 4, round);
        int sum = worker->index;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own_communicator(worker));
        CHECK_EQUAL(sum, (long long)worker->index * worker->t->ranks);
    }
}

/* Works at any thread level. */
static void separate_communicators(const struct test *t)
{
    with_own_communicators(THREADS, t, exchange_and_reduce);
}

static void exchange_on_own_communicator(const struct worker *worker)
{
    for (int round = 0; round < 5; round++) {
        exchange_with_all(own_communicator(worker), 4, round);
    }
}

static void sixteen_threads(const struct test *t)
{
    if (t->sends || t->receives) {
        run_so_many(MANY_THREADS, t, stream_on_own_tag, NULL);
    }
    with_own_communicators(MANY_THREADS, t, exchange_on_own_communicator);
}

static void create_use_and_free(const struct worker *worker)
{
    for (int round = 0; round < 8; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(own_communicator(worker), &comm);
        exchange_with_all(comm, 2, round * THREADS + worker->index);
        MPI_Comm_free(&comm);
    }
}

static void communicators_come_and_go(const struct test *t)
{
    with_own_communicators(THREADS, t, create_use_and_free);
}

/* The tag numbers the message, and each must be claimed by exactly one thread. */
static void send_or_claim(const struct worker *worker)
{
    const struct test *t = worker->t;
    atomic_int *claims = worker->shared;
    for (int i = 0; i < MESSAGES; i++) {
        int tag = i * THREADS + worker->index;
        if (t->sends) {
            send_message(MESSAGE(t, tag, nth_size(tag)));
            continue;
        }
        MPI_Message handle;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &handle, &status);
        tag = status.MPI_TAG;
        CHECK(tag >= 0 && tag < THREADS * MESSAGES && claims[tag]++ == 0);
        struct transfer receive =
            begin_matched_receive(MESSAGE(t, tag, nth_size(tag)), nth_size(tag), &handle, i % 2);
        finish_receive(&receive);
    }
}

static void matched_probes_share_out_the_messages(const struct test *t)
{
    atomic_int claims[THREADS * MESSAGES] = {0};
    run_threads(t, send_or_claim, claims);
}

/* Each thread blocks, in a synchronous send or in a receive, until its sibling does its part. */
static void ping_pong_with_a_sibling(const struct worker *worker)
{
    for (int i = 0; i < 4 * TYPICAL_SIZES; i++) {
        struct message message = MESSAGE_ON(worker->t->comm, worker->t->rank, worker->index / 2,
                                            typical_size(i / 2), .serial = i);
        if ((worker->index + i) % 2) {
            struct transfer send = begin_send(message, SYNCHRONOUS, BLOCKING);
            finish_send(&send);
        } else {
            receive_message(message);
        }
    }
}

static void threads_of_one_rank_talk(const struct test *t)
{
    run_threads(t, ping_pong_with_a_sibling, NULL);
}

static void finish_own_share(const struct worker *worker)
{
    struct transfer *transfers = worker->shared;
    for (int i = worker->index; i < MESSAGES; i += THREADS) {
        (worker->t->sends ? finish_send : finish_receive)(&transfers[i]);
    }
}

static void requests_are_finished_by_other_threads(const struct test *t)
{
    struct transfer transfers[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        transfers[i] = (t->sends ? isend : irecv)(MESSAGE(t, 0, nth_size(i), .serial = i));
    }
    run_threads(t, finish_own_share, transfers);
}

/* On the receiver, thread 0 posts a receive and leaves MPI. Thread 1, waiting on another
 * communicator for what is sent only afterwards, must move it along. */
static void post_and_leave_or_wait(const struct worker *worker)
{
    const struct test *t = worker->t;
    struct message unattended = MESSAGE_ON(((MPI_Comm *)worker->shared)[0], t->peer, 0, MIB);
    struct message afterwards = unattended;
    afterwards.comm = own_communicator(worker);
    if (t->sends && worker->index == 1) {
        send_message(unattended);
        send_message(afterwards);
    } else if (t->receives && worker->index == 0) {
        struct transfer receive = irecv(unattended);
        await_flag("followed");
        finish_receive(&receive);
    } else if (t->receives && worker->index == 1) {
        receive_message(afterwards);
        raise_flag("followed");
    }
}

static void one_thread_advances_the_request_of_another(const struct test *t)
{
    with_own_communicators(THREADS, t, post_and_leave_or_wait);
}

/* Threads 0 and 1 wait, long enough to fall asleep, for what no peer will ever wake them for. */
static void wait_or_release(const struct worker *worker)
{
    MPI_Request *requests = worker->shared;
    MPI_Request request = requests[worker->index % 2];
    MPI_Status status;
    if (worker->index < 2) {
        MPI_Wait(&request, &status);
        CHECK_EQUAL(was_cancelled(&status), worker->index == 0);
        return;
    }
    sleep_ms(50);
    if (worker->index == 2) {
        MPI_Cancel(&request);
    } else {
        MPI_Grequest_complete(request);
    }
}

static void waits_end_by_cancel_and_by_generalized_completion(const struct test *t)
{
    MPI_Request requests[2];
    int freed = 0;
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, t->comm, &requests[0]);
    requests[1] = start_generalized(&freed);
    run_threads(t, wait_or_release, (void *)requests);
    CHECK_EQUAL(freed, 1);
}

const struct test_case threads_cases[] = {
    CASE(shared_communicator, PAIR_AND_SELF),
    CASE(separate_communicators, EVERY_RANK),
    CASE(sixteen_threads, EVERY_RANK),
    CASE(communicators_come_and_go, EVERY_RANK),
    CASE(matched_probes_share_out_the_messages, PAIR),
    CASE(threads_of_one_rank_talk, EVERY_RANK),
    CASE(requests_are_finished_by_other_threads, PAIR),
    CASE(one_thread_advances_the_request_of_another, EVERY_RANK),
    CASE(waits_end_by_cancel_and_by_generalized_completion, EVERY_RANK),
    {0},
};
