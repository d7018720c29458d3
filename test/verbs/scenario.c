/* MPI jobs of two ranks for the verbs tests: scenario NAME [ARGUMENT]... */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 256 * 1024,
    ROUND_TRIPS = 64,
    BLOCK_BYTES = 256,
};

static int rank;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: FAILED: %s\n", rank, what);
    exit(EXIT_FAILURE);
}

static char *map(char *at, size_t bytes)
{
    char *pages = mmap(at, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    require(pages && pages != MAP_FAILED, "mmap");
    return pages;
}

/* Rank 0 sends new contents each time. A stale registration at either end shows other ones. */
static MPI_Request start_transfer(char *buffer, size_t bytes, char *contents)
{
    static char last;
    MPI_Request request;
    *contents = ++last;
    memset(buffer, rank ? 0 : last, bytes);
    if (rank)
        MPI_Irecv(buffer, (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Isend(buffer, (int)bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    return request;
}

static bool is_all(const char *buffer, size_t bytes, char contents)
{
    return buffer[0] == contents && memcmp(buffer, buffer + 1, bytes - 1) == 0;
}

static void transfer(char *buffer, size_t bytes, const char *what)
{
    char contents;
    MPI_Request request = start_transfer(buffer, bytes, &contents);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(is_all(buffer, bytes, contents), what);
}

static void remap(void)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *buffer = map(NULL, BUFFER_BYTES);
    transfer(buffer, BUFFER_BYTES, "new pages");
    transfer(buffer, BUFFER_BYTES, "the same pages");
    munmap(buffer, BUFFER_BYTES);
    transfer(map(buffer, BUFFER_BYTES), BUFFER_BYTES, "after munmap");
    map(buffer + page, 1);
    transfer(buffer, BUFFER_BYTES, "after mapping over one page");
    madvise(buffer + 2 * page, page, MADV_DONTNEED);
    transfer(buffer, BUFFER_BYTES, "after madvise");

    char *other = map(NULL, BUFFER_BYTES);
    transfer(other, BUFFER_BYTES, "other pages");
    mremap(other, BUFFER_BYTES, BUFFER_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, buffer);
    transfer(map(other, BUFFER_BYTES), BUFFER_BYTES, "where mremap took pages from");
    munmap(buffer, BUFFER_BYTES);

    for (int i = 0; i < 3; i++) {
        char *block = malloc((size_t)64 << 20);
        require(block, "malloc");
        transfer(block, BUFFER_BYTES, "after free");
        free(block);
    }
}

/* The child reads and writes the buffer, and the parent the page that the buffer begins in. */
static void fork_during_transfer(void)
{
    char *page = map(NULL, BUFFER_BYTES);
    char *buffer = page + 1;
    const size_t bytes = BUFFER_BYTES - 1;
    transfer(buffer, bytes, "before fork");
    char contents;
    *page = 'p';
    MPI_Request request = start_transfer(buffer, bytes, &contents);
    const pid_t child = fork();
    if (!child) {
        memset(buffer, -1, bytes);
        _exit(*page != 'p');
    }
    *page = 'q';
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child");
    require(is_all(buffer, bytes, contents), "during fork");
    transfer(buffer, bytes, "after fork");
}

static void send_read_only(void)
{
    char *buffer = map(NULL, BUFFER_BYTES);
    memset(buffer, rank ? 0 : 'c', BUFFER_BYTES);
    if (!rank)
        mprotect(buffer, BUFFER_BYTES, PROT_READ);
    MPI_Bcast(buffer, BUFFER_BYTES, MPI_BYTE, 0, MPI_COMM_WORLD);
    require(is_all(buffer, BUFFER_BYTES, 'c'), "read-only pages");
    mprotect(buffer, BUFFER_BYTES, PROT_READ | PROT_WRITE);
    memset(buffer, rank ? 'd' : 0, BUFFER_BYTES);
    MPI_Bcast(buffer, BUFFER_BYTES, MPI_BYTE, 1, MPI_COMM_WORLD);
    require(is_all(buffer, BUFFER_BYTES, 'd'), "pages that were read-only");
}

/* A size that ends in 's' is sent from blocks with gaps. Each size gets a communicator of its own,
 * and so a lane whose counters show nothing else. */
static void ping_pong(const char *size)
{
    char *suffix;
    const int bytes = (int)strtol(size, &suffix, 10);
    MPI_Datatype strided;
    MPI_Type_vector(bytes / BLOCK_BYTES, BLOCK_BYTES, 2 * BLOCK_BYTES, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    char *outgoing = map(NULL, 2 * (size_t)bytes);
    char *incoming = map(NULL, (size_t)bytes);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int turn = 0; turn < 2 * ROUND_TRIPS; turn++) {
        if (turn % 2 == rank)
            MPI_Send(outgoing, *suffix ? 1 : bytes, *suffix ? strided : MPI_BYTE, !rank, 0, comm);
        else
            MPI_Recv(incoming, bytes, MPI_BYTE, !rank, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
}

/* Rank 0 runs the command, which breaks the network, and then both go on until MPI reports it. */
static void outlast(char **command)
{
    transfer(map(NULL, BUFFER_BYTES), BUFFER_BYTES, "before the fault");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (!rank && !fork()) {
        execvp(command[0], command);
        _exit(1);
    }
    while (MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS)
        continue;
    fprintf(stderr, "rank %d got an MPI error\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "memory") == 0) {
        remap();
        fork_during_transfer();
        send_read_only();
    } else if (strcmp(name, "transfer") == 0) {
        for (int i = 2; i < argc; i++) {
            const size_t bytes = strtoul(argv[i], NULL, 10);
            transfer(map(NULL, bytes), bytes, argv[i]);
        }
    } else if (strcmp(name, "ping-pong") == 0) {
        for (int i = 2; i < argc; i++)
            ping_pong(argv[i]);
    } else {
        require(strcmp(name, "outlast") == 0 && argc > 2, "there is no such scenario");
        outlast(argv + 2);
    }
    return MPI_Finalize();
}
