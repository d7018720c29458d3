/* Memory and start-up time. These tests need a job that has done nothing else. */
#include "crowd.h"
#include "mpibench.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLOOD_TAG,
    STOP_TAG,
    SENDS_BETWEEN_LOOKS = 64,
    SETTLING_MS = 1500,
    MOST_GROWTH_MIB = 512 /* some layers would go on until the machine has no memory left */
};

static const double LEAST_MIB = 0.01; /* a result is never 0 */

static double mebibytes_in(const char *path, const char *field)
{
    FILE *file = fopen(path, "r");
    char line[256];
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) {
            fclose(file);
            return strtod(line + strlen(field), NULL) / 1024;
        }
    fail("cannot read memory use from /proc");
}

double node_shared_mebibytes(void)
{
    return mebibytes_in("/proc/meminfo", "Shmem:");
}

static double resident_mebibytes(void)
{
    return mebibytes_in("/proc/self/status", "VmRSS:");
}

static struct result memory_result(double mebibytes)
{
    return (struct result){.value = mebibytes > LEAST_MIB ? mebibytes : LEAST_MIB};
}

static void flood_until_stopped(const struct run *run, const char *message)
{
    for (int stopped = 0; !stopped;) {
        for (int i = 0; i < SENDS_BETWEEN_LOOKS; i++)
            MPI_Send(message, run->size, MPI_BYTE, run->peer, FLOOD_TAG, MPI_COMM_WORLD);
        MPI_Iprobe(run->peer, STOP_TAG, MPI_COMM_WORLD, &stopped, MPI_STATUS_IGNORE);
    }
    MPI_Sendrecv(NULL, 0, MPI_BYTE, run->peer, STOP_TAG, NULL, 0, MPI_BYTE, run->peer, STOP_TAG,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Keeps MPI moving but receives nothing, until the time is up or the rank has grown too far. */
static void stay_in_mpi(int milliseconds, double most_mebibytes)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
    double end = now_seconds() + milliseconds / 1e3;
    while (now_seconds() < end && resident_mebibytes() < most_mebibytes)
        for (int i = 0, done = 0; i < 1000; i++)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

struct result measure_flood(const struct run *run)
{
    char *message = make_messages(run, 1);
    double before = resident_mebibytes();
    double after = before;
    MPI_Barrier(MPI_COMM_WORLD);
    if (run->rank == 1) {
        flood_until_stopped(run, message);
    } else {
        stay_in_mpi(run->iterations, before + MOST_GROWTH_MIB);
        MPI_Send(NULL, 0, MPI_BYTE, run->peer, STOP_TAG, MPI_COMM_WORLD);
        for (MPI_Status status = {.MPI_TAG = FLOOD_TAG}; status.MPI_TAG == FLOOD_TAG;)
            MPI_Recv(message, run->size, MPI_BYTE, run->peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        after = mebibytes_in("/proc/self/status", "VmHWM:");
        if (run->variant == FLOOD_KEPT) {
            stay_in_mpi(SETTLING_MS, after + MOST_GROWTH_MIB);
            after = resident_mebibytes();
        }
    }
    free(message);
    return memory_result(after - before);
}

/* The node's total also counts pages that are reserved but were never touched. */
struct result measure_shared_memory(const struct run *run)
{
    for (int i = 0; i < run->iterations; i++)
        talk_to_all(run->size);
    talk_to_all(0);
    double mebibytes = node_shared_mebibytes() - run->shared_mebibytes_at_start;
    talk_to_all(0);
    return memory_result(mebibytes / run->ranks);
}

struct result measure_start_up(const struct run *run)
{
    MPI_Finalize();
    return (struct result){.value = (now_seconds() - run->started) * 1e3};
}
