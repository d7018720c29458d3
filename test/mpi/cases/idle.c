/* A rank that waits must sleep, and wake for whatever concerns it. For jobs of two ranks. */
#include "../harness/transfer.h"

#include <time.h>
#include <unistd.h>

enum {
    LATE_MS = 100,
    MOST_CPU_PERCENT = 20 /* spinning takes 100, or 50 on a shared core */
};

static void small_message(const struct test *t)
{
    (t->sends ? send_message : receive_message)(MESSAGE(t, 0, 8));
}

static void send_and_await_receiver(const struct test *t, enum mode mode, size_t size)
{
    if (t->sends) {
        struct transfer send = begin_send(MESSAGE(t, 0, size), mode, BLOCKING);
        finish_send(&send);
    } else {
        receive_message(MESSAGE(t, 0, size));
    }
}

static void synchronous_send(const struct test *t)
{
    send_and_await_receiver(t, SYNCHRONOUS, 8);
}

static void long_send(const struct test *t)
{
    send_and_await_receiver(t, STANDARD, LARGEST_TYPICAL_SIZE);
}

static void sendrecv(const struct test *t)
{
    int other = -1;
    MPI_Sendrecv(&t->rank, 1, MPI_INT, t->peer, 0, &other, 1, MPI_INT, t->peer, 0, t->comm,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(other, t->peer);
}

static void probe(const struct test *t)
{
    if (t->receives) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, MPI_STATUS_IGNORE);
    }
    small_message(t);
}

static void matched_probe(const struct test *t)
{
    if (t->sends) {
        small_message(t);
        return;
    }
    MPI_Message handle;
    MPI_Mprobe(t->peer, 0, t->comm, &handle, MPI_STATUS_IGNORE);
    struct transfer receive = begin_matched_receive(MESSAGE(t, 0, 8), 8, &handle, BLOCKING);
    finish_receive(&receive);
}

enum wait_call {
    WAIT,
    WAITALL,
    WAITANY,
    WAITSOME,
    WAIT_CALLS
};

static void wait_by(const struct test *t, enum wait_call call)
{
    struct transfer transfer = (t->sends ? isend : irecv)(MESSAGE(t, 0, 8));
    int index;
    int count;
    if (call == WAITALL) {
        MPI_Waitall(1, &transfer.request, &transfer.status);
    } else if (call == WAITANY) {
        MPI_Waitany(1, &transfer.request, &index, &transfer.status);
    } else if (call == WAITSOME) {
        MPI_Waitsome(1, &transfer.request, &count, &index, &transfer.status);
    }
    (t->sends ? finish_send : finish_receive)(&transfer);
}

static void barrier(const struct test *t)
{
    MPI_Barrier(t->comm);
}

static void allreduce(const struct test *t)
{
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, t->comm);
    CHECK_EQUAL(sum, t->ranks);
}

static void nonblocking_barrier(const struct test *t)
{
    MPI_Request request;
    MPI_Ibarrier(t->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns the CPU time so far. */
static clock_t line_up(const struct test *t, bool is_late)
{
    MPI_Barrier(t->control);
    if (is_late) {
        sleep_ms(LATE_MS);
    }
    return clock();
}

static void check_sleep(clock_t start, bool was_late, const char *call)
{
    long percent = (clock() - start) / (CLOCKS_PER_SEC / 1000) * 100 / LATE_MS;
    note("%s, which took %ld%% of a core", call, percent);
    CHECK(was_late || percent < MOST_CPU_PERCENT);
}

/* Both ranks make each call. MPI_Buffer_detach is missing: it waits inside Open MPI. */
static void blocking_calls_sleep(const struct test *t)
{
    static const struct {
        const char *name;
        void (*make)(const struct test *t);
        bool receiver_is_late;
    } calls[] = {
        {"receive", small_message, false},
        {"synchronous send", synchronous_send, true},
        {"long send", long_send, true},
        {"sendrecv", sendrecv, false},
        {"probe", probe, false},
        {"matched probe", matched_probe, false},
        {"barrier", barrier, false},
        {"allreduce", allreduce, false},
        {"nonblocking barrier", nonblocking_barrier, false},
    };
    for (int i = 0; i < LENGTH(calls); i++) {
        bool is_late = t->receives == calls[i].receiver_is_late;
        clock_t start = line_up(t, is_late);
        calls[i].make(t);
        check_sleep(start, is_late, calls[i].name);
    }
}

static void waits_sleep(const struct test *t)
{
    static const char *const names[] = {"wait", "waitall", "waitany", "waitsome"};
    for (int call = 0; call < WAIT_CALLS; call++) {
        clock_t start = line_up(t, t->sends);
        wait_by(t, call);
        check_sleep(start, t->sends, names[call]);
    }
}

/* The pauses straddle the moment at which the peer stops spinning. */
static void messages_arrive_while_the_peer_dozes_off(const struct test *t)
{
    uint64_t seed = t->rank;
    for (int i = 0; i < 1000; i++) {
        struct message message = MESSAGE(t, 0, i % 9 ? 8 : typical_size(i / 9), .serial = i);
        if (t->sends == i % 2) {
            usleep(random_below(&seed, 1 << i % 12));
            send_message(message);
        } else {
            receive_message(message);
        }
    }
}

const struct test_case idle_cases[] = {
    CASE(blocking_calls_sleep, PAIR),
    CASE(waits_sleep, PAIR),
    CASE(messages_arrive_while_the_peer_dozes_off, PAIR),
    {0},
};
