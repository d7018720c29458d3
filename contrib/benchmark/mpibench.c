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
} tests[] = {
    {"latency", measure_latency},
    {"bandwidth", measure_bandwidth},
    {"bidirectional", measure_bidirectional},
    {"posted", measure_posted},
    {"posted_any_source", measure_posted_any_source},
    {"unexpected", measure_unexpected},
};
enum {
    TEST_COUNT = sizeof tests / sizeof tests[0]
};

static _Noreturn void fail(const char *cause)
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

void check_messages(const struct run *run, const char *buffer, int count)
{
    size_t bytes = (size_t)count * (size_t)run->size;
    for (size_t offset = 0; offset < bytes; offset++)
        if (buffer[offset] != message_byte(run->peer, offset))
            fail("a message arrived with wrong data");
}

static const struct test *find_test(const char *name)
{
    for (int i = 0; i < TEST_COUNT; i++)
        if (strcmp(tests[i].name, name) == 0)
            return &tests[i];
    return NULL;
}

/* Returns 0 for anything but a positive int. */
static int parse_count(const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    return *end == '\0' && count > 0 && count <= INT_MAX ? (int)count : 0;
}

static void print_usage(void)
{
    fputs("usage: mpirun -n 2 mpibench TEST SIZE WINDOW WARMUP ITERATIONS\n"
          "The numbers are positive. TEST is one of:",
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
    struct run run = {0};
    const struct test *test = NULL;
    int ranks = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    run.peer = 1 - run.rank;
    if (argc == 6) {
        test = find_test(argv[1]);
        run.size = parse_count(argv[2]);
        run.window = parse_count(argv[3]);
        run.warmup = parse_count(argv[4]);
        run.iterations = parse_count(argv[5]);
    }

    int status = EXIT_FAILURE;
    if (ranks == 2 && test && run.size && run.window && run.warmup && run.iterations) {
        struct result result = test->measure(&run);
        if (run.rank == 0)
            print_result(&run, result);
        status = EXIT_SUCCESS;
    } else if (run.rank == 0) {
        print_usage();
    }
    MPI_Finalize();
    return status;
}
