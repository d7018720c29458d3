/* Large messages as programs use them: just written and then read, or beside computation. */
#include "mpibench.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    STARTED_TAG = 1,
    HUGE_PAGE_BYTES = 2 << 20,
    CACHE_LINE_BYTES = 64
};

struct buffers {
    char *outgoing;
    char *incoming;
    char turn;
};

static void write_move_read(const struct run *run, void *state, bool sends)
{
    struct buffers *buffers = state;
    size_t size = (size_t)run->size;
    char *data = sends ? buffers->outgoing : buffers->incoming;
    buffers->turn++;
    if (sends)
        memset(data, buffers->turn, size);
    move(run, sends, data, run->size, MPI_BYTE);
    /* The C library's loop reads at full speed however this program was compiled. */
    size_t shift = size > CACHE_LINE_BYTES ? CACHE_LINE_BYTES : size;
    if (!sends && (data[0] != buffers->turn || memcmp(data, data + shift, size - shift) != 0))
        fail("a message arrived with wrong data");
}

struct result measure_fresh_data(const struct run *run)
{
    size_t each = ((size_t)run->size / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
    size_t bytes = 2 * each + HUGE_PAGE_BYTES;
    char *memory = NULL;
    if (run->variant == MPI_MEMORY) {
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, (void *)&memory);
    } else {
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            fail("out of memory; choose a smaller size");
        if (run->variant == ORDINARY_PAGES)
            madvise(memory, bytes, MADV_NOHUGEPAGE);
        else if (madvise(memory, bytes, MADV_HUGEPAGE) != 0)
            fail("this kernel has no transparent huge pages; leave the test out with --tests");
    }
    char *aligned = memory + -(size_t)memory % HUGE_PAGE_BYTES;
    struct buffers buffers = {.outgoing = aligned, .incoming = aligned + each};
    double microseconds = one_way_microseconds(run, write_move_read, &buffers);
    if (run->variant == MPI_MEMORY)
        MPI_Free_mem(memory);
    else
        munmap(memory, bytes);
    return (struct result){.value = microseconds};
}

/* Rank 1 starts its half and computes. Returns the seconds that rank 0 takes over its own. */
static double transfer_beside_computation(const struct run *run, bool sends, char *data,
                                          int milliseconds)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (run->rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, run->peer, STARTED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        double start = now_seconds();
        move(run, sends, data, run->size, MPI_BYTE);
        return now_seconds() - start;
    }
    MPI_Request request;
    if (sends)
        MPI_Isend(data, run->size, MPI_BYTE, run->peer, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(data, run->size, MPI_BYTE, run->peer, 0, MPI_COMM_WORLD, &request);
    /* Were rank 0 to go first, the call above could do the whole transfer. */
    MPI_Send(NULL, 0, MPI_BYTE, run->peer, STARTED_TAG, MPI_COMM_WORLD);
    compute_for(milliseconds);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 0;
}

struct result measure_overlap(const struct run *run)
{
    bool sends = (run->rank == 1) == (run->variant == SENDER_COMPUTES);
    char *data = make_messages(run, 1);
    transfer_beside_computation(run, sends, data, 0);
    if (!sends)
        memset(data, 0, (size_t)run->size);
    double seconds = transfer_beside_computation(run, sends, data, run->window);
    if (!sends)
        check_messages(run, data, 1);
    free(data);
    return (struct result){.value = seconds * 1e3};
}
