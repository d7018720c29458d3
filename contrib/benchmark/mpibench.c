/* The plain-MPI benchmark: runs one test at one size and prints "SIZE VALUE [P99]". */
#include "mpibench.h"

#include <limits.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const struct test {
    const char *name;
    struct result (*measure)(const struct run *run);
    int variant;
} tests[] = {
    {"latency", measure_latency, 0},
    {"bandwidth", measure_bandwidth, 0},
    {"bidirectional", measure_bidirectional, 0},
    {"posted", measure_posted, 0},
    {"posted_any_source", measure_posted_any_source, 0},
    {"unexpected", measure_unexpected, 0},
    {"vector", measure_datatype, VECTOR},
    {"subarray", measure_datatype, SUBARRAY},
    {"indexed", measure_datatype, INDEXED},
    {"struct", measure_datatype, STRUCT},
    {"vector_against_hand", measure_against_hand, VECTOR},
    {"subarray_against_hand", measure_against_hand, SUBARRAY},
    {"indexed_against_hand", measure_against_hand, INDEXED},
    {"struct_against_hand", measure_against_hand, STRUCT},
    {"ordinary_pages", measure_fresh_data, ORDINARY_PAGES},
    {"huge_pages", measure_fresh_data, HUGE_PAGES},
    {"alloc_mem", measure_fresh_data, MPI_MEMORY},
    {"sender_computes", measure_overlap, SENDER_COMPUTES},
    {"receiver_computes", measure_overlap, RECEIVER_COMPUTES},
    {"threads_shared", measure_threads, SHARED_COMMUNICATOR},
    {"threads_separate", measure_threads, SEPARATE_COMMUNICATORS},
    {"idle_cpu", measure_idle_cpu, 0},
    {"wake_up", measure_wake_up, 0},
    {"passive_target", measure_passive_target, 0},
    {"halo", measure_halo, 0},
    {"flood_growth", measure_flood, FLOOD_GROWTH},
    {"flood_kept", measure_flood, FLOOD_KEPT},
    {"shared_memory", measure_shared_memory, 0},
    {"start_up", measure_start_up, 0},
};
enum {
    TEST_COUNT = sizeof tests / sizeof tests[0]
};

void fail(const char *cause)
{
    fprintf(stderr, "mpibench: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void compute_for(int milliseconds)
{
    double end = now_seconds() + milliseconds / 1e3;
    while (now_seconds() < end) {
    }
}

void move(const struct run *run, bool sends, void *data, int count, MPI_Datatype type)
{
    if (sends)
        MPI_Send(data, count, type, run->peer, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(data, count, type, run->peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

double one_way_microseconds(const struct run *run, half_trip *half, void *state)
{
    double start = 0;
    for (int i = -run->warmup; i < run->iterations; i++) {
        if (i == 0)
            start = now_seconds();
        half(run, state, run->rank == 0);
        half(run, state, run->rank == 1);
    }
    return (now_seconds() - start) / run->iterations / 2 * 1e6;
}

void *allocate(size_t count, size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, (size_t)sysconf(_SC_PAGESIZE), count * size) != 0)
        fail("out of memory; choose a smaller size or window");
    return memset(memory, 0, count * size);
}

/* Never 0, which is what an untouched receive buffer holds. */
static char message_byte(int sender, size_t offset)
{
    return (char)(((uint32_t)(2 * offset + (size_t)sender) * 2654435761U) >> 24 | 1);
}

char *make_messages(const struct run *run, int count)
{
    size_t bytes = (size_t)count * (size_t)run->size;
    char *buffer = allocate(bytes, 1);
    for (size_t offset = 0; offset < bytes; offset++)
        buffer[offset] = message_byte(run->rank, offset);
    return buffer;
}

void check_bytes(const struct run *run, const char *buffer, size_t first, size_t bytes)
{
    for (size_t offset = first; offset < first + bytes; offset++)
        if (buffer[offset] != message_byte(run->peer, offset))
            fail("a message arrived with wrong data");
}

void check_messages(const struct run *run, const char *buffer, int count)
{
    check_bytes(run, buffer, 0, (size_t)count * (size_t)run->size);
}

static const struct test *find_test(const char *name)
{
    for (int i = 0; i < TEST_COUNT; i++)
        if (strcmp(tests[i].name, name) == 0)
            return &tests[i];
    return NULL;
}

/* Returns -1 for anything but an int of 0 or more. */
static int parse_count(const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    return *end == '\0' && end != text && count >= 0 && count <= INT_MAX ? (int)count : -1;
}

static void print_usage(void)
{
    fputs("usage: mpirun -n 2 mpibench TEST SIZE WINDOW WARMUP ITERATIONS\n"
          "The last three are positive. TEST is one of:",
          stderr);
    for (int i = 0; i < TEST_COUNT; i++)
        fprintf(stderr, " %s", tests[i].name);
    fputc('\n', stderr);
}

static void print_result(const struct run *run, struct result result)
{
    printf("%d %.4f", run->size, result.value);
    if (result.p99 > 0)
        printf(" %.4f", result.p99);
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct run run = {.shared_mebibytes_at_start = node_shared_mebibytes(),
                      .started = now_seconds()};
    const struct test *test = argc == 6 ? find_test(argv[1]) : NULL;
    int level = test && test->measure == measure_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;

    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_size(MPI_COMM_WORLD, &run.ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    run.peer = 1 - run.rank;
    if (test) {
        run.variant = test->variant;
        run.size = parse_count(argv[2]);
        run.window = parse_count(argv[3]);
        run.warmup = parse_count(argv[4]);
        run.iterations = parse_count(argv[5]);
    }

    int status = EXIT_FAILURE;
    if (run.ranks >= 2 && test && run.size >= 0 && run.window > 0 && run.warmup > 0 &&
        run.iterations > 0) {
        struct result result = test->measure(&run);
        if (run.rank == 0)
            print_result(&run, result);
        status = EXIT_SUCCESS;
    } else if (run.rank == 0) {
        print_usage();
    }
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized)
        MPI_Finalize();
    return status;
}
