/* Failure reports, keeping ranks in step, and small conveniences for the cases. */
#include "harness.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    FLAG_PATIENCE_S = 30
};

static const char *case_name = "start-up";
static int world_rank = -1;
static _Thread_local char last_note[200];

void begin_case(const char *name, int rank)
{
    case_name = name;
    world_rank = rank;
    last_note[0] = '\0';
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_note, sizeof last_note, format, arguments);
    va_end(arguments);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED %s, rank %d, %s:%d: %s%s%s\n", case_name, world_rank, file, line,
            reason, last_note[0] ? "; at " : "", last_note);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

void check_at(const char *file, int line, const char *text, bool holds)
{
    if (!holds) {
        fail_at(file, line, "%s does not hold", text);
    }
}

void check_equal_at(const char *file, int line, const char *text, long long found, long long wanted)
{
    if (found != wanted) {
        fail_at(file, line, "%s is %lld, not %lld", text, found, wanted);
    }
}

static void hand_over(const struct test *t, bool goes_first)
{
    if (t->peer == t->rank) {
        return;
    }
    if (goes_first) {
        MPI_Send(NULL, 0, MPI_BYTE, t->peer, 0, t->control);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, t->peer, 0, t->control, MPI_STATUS_IGNORE);
    }
}

void sender_first(const struct test *t)
{
    hand_over(t, t->sends);
}

void receiver_first(const struct test *t)
{
    hand_over(t, t->receives);
}

void raise_flag(const char *name)
{
    int descriptor = creat(name, 0600);
    CHECK(descriptor >= 0);
    close(descriptor);
}

bool flag_is_raised(const char *name)
{
    return access(name, F_OK) == 0;
}

void await_flag(const char *name)
{
    time_t deadline = time(NULL) + FLAG_PATIENCE_S;
    while (unlink(name) != 0) {
        if (time(NULL) > deadline) {
            FAIL("no rank got as far as '%s' while this one stayed outside MPI", name);
        }
        sleep_ms(1);
    }
}

void sleep_ms(int milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}

void progress_for_ms(MPI_Comm comm, int milliseconds)
{
    double end = MPI_Wtime() + milliseconds / 1000.0;
    while (MPI_Wtime() < end) {
        int found;
        MPI_Iprobe(MPI_ANY_SOURCE, INT32_MAX - 1, comm, &found, MPI_STATUS_IGNORE);
    }
}

bool is_complete(MPI_Request request)
{
    int complete;
    MPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    return complete;
}

bool was_cancelled(const MPI_Status *status)
{
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

int bytes_in(const MPI_Status *status)
{
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    return bytes;
}

int error_class(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        FAIL("the test cannot allocate %zu times %zu bytes", count, size);
    }
    return memory;
}

uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15U;
    return value ^ (value >> 29);
}

int random_below(uint64_t *state, int bound)
{
    return (int)((scramble(scramble(++*state)) >> 16) % (uint64_t)bound);
}

int *shuffled_indices(int count, uint64_t seed)
{
    int *indices = allocate(count, sizeof *indices);
    for (int i = 0; i < count; i++) {
        int other = random_below(&seed, i + 1);
        indices[i] = indices[other];
        indices[other] = i;
    }
    return indices;
}
