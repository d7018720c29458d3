/* What a waiting rank costs: itself, its one-sided partners, and ranks that share its core. */
#include "mpibench.h"

#include <mpi.h>
#include <stdlib.h>
#include <time.h>

/* Rank 1 computes and then sends the time. Returns how long that took to reach rank 0. */
static double wait_for_late_message(const struct run *run)
{
    if (run->rank == 1)
        compute_for(run->window);
    double sent = now_seconds();
    move(run, run->rank == 1, &sent, 1, MPI_DOUBLE);
    return now_seconds() - sent;
}

struct result measure_idle_cpu(const struct run *run)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now_seconds();
    clock_t used = clock();
    wait_for_late_message(run);
    double busy_seconds = (double)(clock() - used) / CLOCKS_PER_SEC;
    return (struct result){.value = 100 * busy_seconds / (now_seconds() - start)};
}

struct result measure_wake_up(const struct run *run)
{
    double seconds = 0;
    for (int i = 0; i < run->iterations; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        seconds += wait_for_late_message(run);
    }
    return (struct result){.value = seconds / run->iterations * 1e6};
}

static double locked_puts_a_second(const struct run *run, const char *data, MPI_Win window,
                                   int milliseconds)
{
    double start = now_seconds();
    double seconds = 0;
    long puts = 0;
    for (; seconds < milliseconds / 1e3; puts++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, run->peer, 0, window);
        MPI_Put(data, run->size, MPI_BYTE, run->peer, 0, run->size, MPI_BYTE, window);
        MPI_Win_unlock(run->peer, window);
        seconds = now_seconds() - start;
    }
    return (double)puts / seconds;
}

struct result measure_passive_target(const struct run *run)
{
    char *data = make_messages(run, 1);
    MPI_Win window;
    MPI_Win_create(data, run->size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    double rate = 0;
    if (run->rank == 0) {
        compute_for(run->window); /* time for the target to fall asleep */
        rate = locked_puts_a_second(run, data, window, run->iterations);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    if (run->rank == 1)
        check_messages(run, data, 1);
    free(data);
    return (struct result){.value = rate / 1e6};
}

/* The ranks form a ring, and the reduction tells them when the time is up. */
static double seconds_a_step(const struct run *run, char *faces, int milliseconds)
{
    int neighbours[] = {(run->rank + 1) % run->ranks, (run->rank + run->ranks - 1) % run->ranks};
    double start = now_seconds();
    double seconds = 0;
    long steps = 0;
    for (; seconds < milliseconds / 1e3; steps++) {
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++)
            MPI_Irecv(message_at(run, faces, 2 + side), run->size, MPI_BYTE, neighbours[1 - side],
                      side, MPI_COMM_WORLD, &requests[side]);
        for (int side = 0; side < 2; side++)
            MPI_Isend(message_at(run, faces, side), run->size, MPI_BYTE, neighbours[side], side,
                      MPI_COMM_WORLD, &requests[2 + side]);
        MPI_Status statuses[4];
        MPI_Waitall(4, requests, statuses);
        seconds = now_seconds() - start;
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return seconds / (double)steps;
}

struct result measure_halo(const struct run *run)
{
    char *faces = make_messages(run, 4);
    seconds_a_step(run, faces, run->warmup);
    double seconds = seconds_a_step(run, faces, run->iterations);
    free(faces);
    return (struct result){.value = seconds * 1e6};
}
