/* Latency and bandwidth tests of the plain-MPI benchmark. */
#include "mpibench.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    DATA_TAG,
    WINDOW_DONE_TAG
};

static void round_trip(const struct run *run, const char *outgoing, char *incoming)
{
    if (run->rank == 0)
        MPI_Send(outgoing, run->size, MPI_BYTE, run->peer, DATA_TAG, MPI_COMM_WORLD);
    MPI_Recv(incoming, run->size, MPI_BYTE, run->peer, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (run->rank == 1)
        MPI_Send(outgoing, run->size, MPI_BYTE, run->peer, DATA_TAG, MPI_COMM_WORLD);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A pass of its own, since reading the clock takes a good part of a round trip. */
static double p99_round_trip_seconds(const struct run *run, const char *outgoing, char *incoming)
{
    size_t count = (size_t)run->iterations;
    double *seconds = allocate(count, sizeof *seconds);
    for (size_t i = 0; i < count; i++) {
        double start = now_seconds();
        round_trip(run, outgoing, incoming);
        seconds[i] = now_seconds() - start;
    }
    qsort(seconds, count, sizeof *seconds, compare_doubles);
    double p99 = seconds[count * 99 / 100];
    free(seconds);
    return p99;
}

struct result measure_latency(const struct run *run)
{
    char *outgoing = make_messages(run, 1);
    char *incoming = allocate(1, (size_t)run->size);

    for (int i = 0; i < run->warmup; i++)
        round_trip(run, outgoing, incoming);
    double start = now_seconds();
    for (int i = 0; i < run->iterations; i++)
        round_trip(run, outgoing, incoming);
    double mean = (now_seconds() - start) / run->iterations;
    double p99 = p99_round_trip_seconds(run, outgoing, incoming);

    check_messages(run, incoming, 1);
    free(outgoing);
    free(incoming);
    return (struct result){.value = mean / 2 * 1e6, .p99 = p99 / 2 * 1e6};
}

/* One window each way. The buffer of a direction that this rank does not use is NULL. */
struct stream {
    char *outgoing;
    char *incoming;
    MPI_Request *requests;
};

static void move_window(const struct run *run, const struct stream *stream)
{
    int count = 0;
    for (int i = 0; stream->incoming && i < run->window; i++)
        MPI_Irecv(message_at(run, stream->incoming, i), run->size, MPI_BYTE, run->peer, DATA_TAG,
                  MPI_COMM_WORLD, &stream->requests[count++]);
    for (int i = 0; stream->outgoing && i < run->window; i++)
        MPI_Isend(message_at(run, stream->outgoing, i), run->size, MPI_BYTE, run->peer, DATA_TAG,
                  MPI_COMM_WORLD, &stream->requests[count++]);
    MPI_Waitall(count, stream->requests, MPI_STATUSES_IGNORE);

    /* A finished send may only be buffered: one-way traffic counts once it is acknowledged. */
    if (!stream->outgoing)
        MPI_Send(NULL, 0, MPI_BYTE, run->peer, WINDOW_DONE_TAG, MPI_COMM_WORLD);
    if (!stream->incoming)
        MPI_Recv(NULL, 0, MPI_BYTE, run->peer, WINDOW_DONE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double megabytes_a_second_each_way(const struct run *run, bool sends, bool receives)
{
    size_t window = (size_t)run->window;
    struct stream stream = {
        .outgoing = sends ? make_messages(run, run->window) : NULL,
        .incoming = receives ? allocate(window, (size_t)run->size) : NULL,
        .requests = allocate(2 * window, sizeof(MPI_Request)),
    };

    for (int i = 0; i < run->warmup; i++)
        move_window(run, &stream);
    double start = now_seconds();
    for (int i = 0; i < run->iterations; i++)
        move_window(run, &stream);
    double seconds = now_seconds() - start;

    /* The peer may still need this rank's progress to end its own timing. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (receives)
        check_messages(run, stream.incoming, run->window);
    free(stream.outgoing);
    free(stream.incoming);
    free(stream.requests);
    return (double)run->size * run->window * run->iterations / seconds / 1e6;
}

struct result measure_bandwidth(const struct run *run)
{
    return (struct result){.value =
                               megabytes_a_second_each_way(run, run->rank == 0, run->rank == 1)};
}

struct result measure_bidirectional(const struct run *run)
{
    return (struct result){.value = 2 * megabytes_a_second_each_way(run, true, true)};
}
