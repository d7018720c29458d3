/* Preloaded into both ranks of an unmodified benchmark, so that one launch gives many samples.
 *
 * It initialises MPI once, then calls the program's main() for each command that job.py sends, with
 * a cache-line probe between the ranks' cores before and after. It replaces only MPI's start
 * and end, so no timed call passes through it.
 *
 * $TERN_BENCH_JOB names a folder with
 *   control  a packet socket. Each rank sends its MPI's version, then answers every command (the
 *            arguments, each ended by NUL) with "BEFORE_NS AFTER_NS", until the socket closes.
 *   probe    a zeroed file that both ranks map. It is locked until the job is to end.
 *   output   what rank 0 printed during the last command.
 * $TERN_BENCH_THREADS, if set, asks for MPI_THREAD_MULTIPLE. In a job of more than two ranks, all
 * talk to all at the start, and then the others stand by outside MPI. */
#include "crowd.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    PROBE_BATCHES = 9, /* each on lines of its own, since a line's cost depends on its address */
    PROBE_ROUND_TRIPS = 40,
    SPINS_BEFORE_YIELD = 1 << 12,
    MAX_ARGUMENTS = 32,
    GREETINGS = 20, /* enough for a layer to give each peer a fast path */
};

/* Written by one rank. Aligned so that no prefetcher pairs it with the other's. */
struct counter {
    alignas(256) atomic_ulong value;
};

struct probe {
    struct counter arrivals[2];
    struct counter batches[PROBE_BATCHES][2];
};

typedef int main_function(int argc, char **argv, char **environment);

static main_function *program_main;
static int rank;

static void await(struct counter *other, unsigned long value)
{
    for (unsigned spins = 1; atomic_load_explicit(&other->value, memory_order_relaxed) < value;
         spins++)
        if (spins % SPINS_BEFORE_YIELD == 0)
            sched_yield();
}

/* Keeps MPI moving: the other rank may still wait for this one's last message. */
static void meet(struct probe *probe)
{
    unsigned long arrival = atomic_fetch_add(&probe->arrivals[rank].value, 1) + 1;
    while (atomic_load(&probe->arrivals[1 - rank].value) < arrival) {
        int found = 0;
        PMPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        sched_yield();
    }
}

static long time_batch_ns(struct counter pair[2])
{
    struct timespec start;
    struct timespec end;
    unsigned long done = atomic_load(&pair[rank].value);

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (unsigned long trip = done + 1; trip <= done + PROBE_ROUND_TRIPS; trip++) {
        if (rank == 0)
            atomic_store_explicit(&pair[0].value, trip, memory_order_relaxed);
        await(&pair[1 - rank], trip);
        if (rank == 1)
            atomic_store_explicit(&pair[1].value, trip, memory_order_relaxed);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1000000000L + (end.tv_nsec - start.tv_nsec);
}

static int compare_longs(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

/* One way, as the median of the batches so that an interrupt does not show. */
static double cache_line_ns(struct probe *probe)
{
    long batch_ns[PROBE_BATCHES];
    meet(probe);
    for (int i = 0; i < PROBE_BATCHES; i++)
        batch_ns[i] = time_batch_ns(probe->batches[i]);
    qsort(batch_ns, PROBE_BATCHES, sizeof batch_ns[0], compare_longs);
    long median_ns = batch_ns[PROBE_BATCHES / 2];
    return (double)median_ns / (2 * PROBE_ROUND_TRIPS);
}

static struct probe *map_probe(void)
{
    int file = open("probe", O_RDWR);
    if (file < 0 || ftruncate(file, sizeof(struct probe)) != 0)
        err(EXIT_FAILURE, "sampler: probe");
    void *probe = mmap(NULL, sizeof(struct probe), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (probe == MAP_FAILED)
        err(EXIT_FAILURE, "sampler: mmap");
    close(file);
    return probe;
}

static int connect_to_driver(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "control"};
    int control = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (control < 0 || connect(control, (struct sockaddr *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "sampler: control");

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    PMPI_Get_library_version(version, &length);
    dprintf(control, "%.*s", (int)strcspn(version, ",\n"), version);
    return control;
}

/* Output goes to a file, since forwarding it would wake the launcher on a core being timed. */
static void run_program(int argc, char **argv)
{
    int launcher = dup(STDOUT_FILENO);
    int output = rank == 0 ? creat("output", S_IRUSR | S_IWUSR) : dup(STDOUT_FILENO);
    if (launcher < 0 || output < 0)
        err(EXIT_FAILURE, "sampler: output");
    dup2(output, STDOUT_FILENO);
    close(output);

    optind = 0; /* makes getopt start afresh */
    int status = program_main(argc, argv, environ);

    fflush(stdout);
    dup2(launcher, STDOUT_FILENO);
    close(launcher);
    if (status != EXIT_SUCCESS)
        errx(status, "sampler: the benchmark failed");
}

static int stand_by(void)
{
    int file = open("probe", O_RDONLY);
    if (file < 0 || flock(file, LOCK_SH) != 0)
        err(EXIT_FAILURE, "sampler: probe");
    return PMPI_Finalize();
}

static int serve(int argc, char **argv, char **environment)
{
    (void)environment;
    const char *folder = getenv("TERN_BENCH_JOB");
    if (!folder || chdir(folder) != 0)
        errx(EXIT_FAILURE, "sampler: TERN_BENCH_JOB names no folder; run contrib/bench");
    int level = getenv("TERN_BENCH_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int ranks = 0;
    PMPI_Init_thread(&argc, &argv, level, &level);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; ranks > 2 && i < GREETINGS; i++)
        talk_to_all(sizeof(double));
    if (rank >= 2)
        return stand_by();
    struct probe *probe = map_probe();
    meet(probe);
    int control = connect_to_driver();

    char command[1024] = "";
    ssize_t length = 0;
    while ((length = read(control, command, sizeof command - 1)) > 0) {
        char *arguments[MAX_ARGUMENTS + 1] = {argv[0]};
        int count = 1;
        for (char *word = command; word < command + length && count < MAX_ARGUMENTS;
             word += strlen(word) + 1)
            arguments[count++] = word;

        double before_ns = cache_line_ns(probe);
        run_program(count, arguments);
        double after_ns = cache_line_ns(probe);
        dprintf(control, "%.1f %.1f", before_ns, after_ns);
    }
    return PMPI_Finalize();
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
EXPORTED int MPI_Init(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    return MPI_SUCCESS;
}

EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)required;
    PMPI_Query_thread(provided);
    return MPI_Init(argc, argv);
}

EXPORTED int MPI_Finalize(void)
{
    return MPI_SUCCESS;
}

/* The C library's entry point, which is handed main() by the program's start-up code. */
typedef int start_function(main_function *entry, int argc, char **argv, void (*init)(void),
                           void (*fini)(void), void (*loader_fini)(void), void *stack_end);
EXPORTED start_function start_serving __asm__("__libc_start_main");

int start_serving(main_function *entry, int argc, char **argv, void (*init)(void),
                  void (*fini)(void), void (*loader_fini)(void), void *stack_end)
{
    start_function *start = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");
    program_main = entry;
    unsetenv("LD_PRELOAD"); /* a helper program that MPI starts must run its own main() */
    return start(serve, argc, argv, init, fini, loader_fini, stack_end);
}
