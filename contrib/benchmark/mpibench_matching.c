/* Matching tests of the plain-MPI benchmark: rank 0 holds a deep queue, filled in the order of its
 * tags and matched in a shuffled order. Message N has tag N. */
#include "mpibench.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct queue {
    char *messages;
    int *shuffled_tags;
    MPI_Request *requests;
    int source; /* what the receives name: the peer or MPI_ANY_SOURCE */
};

/* Fills and empties the queue once. Returns the seconds that rank 0 took to empty it. */
typedef double queue_pass(const struct run *run, const struct queue *queue);

/* An empty message with a tag that no queue entry has. */
static void signal_peer(const struct run *run)
{
    MPI_Send(NULL, 0, MPI_BYTE, run->peer, run->window, MPI_COMM_WORLD);
}

static void await_peer(const struct run *run)
{
    MPI_Recv(NULL, 0, MPI_BYTE, run->peer, run->window, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double posted_pass(const struct run *run, const struct queue *queue)
{
    if (run->rank == 1) {
        await_peer(run);
        for (int i = 0; i < run->window; i++) {
            int tag = queue->shuffled_tags[i];
            MPI_Send(message_at(run, queue->messages, tag), run->size, MPI_BYTE, run->peer, tag,
                     MPI_COMM_WORLD);
        }
        return 0;
    }
    for (int tag = 0; tag < run->window; tag++)
        MPI_Irecv(message_at(run, queue->messages, tag), run->size, MPI_BYTE, queue->source, tag,
                  MPI_COMM_WORLD, &queue->requests[tag]);
    double start = now_seconds();
    signal_peer(run);
    MPI_Waitall(run->window, queue->requests, MPI_STATUSES_IGNORE);
    return now_seconds() - start;
}

static double unexpected_pass(const struct run *run, const struct queue *queue)
{
    if (run->rank == 1) {
        for (int tag = 0; tag < run->window; tag++)
            MPI_Isend(message_at(run, queue->messages, tag), run->size, MPI_BYTE, run->peer, tag,
                      MPI_COMM_WORLD, &queue->requests[tag]);
        signal_peer(run);
        MPI_Waitall(run->window, queue->requests, MPI_STATUSES_IGNORE);
        return 0;
    }
    await_peer(run);
    double start = now_seconds();
    for (int i = 0; i < run->window; i++) {
        int tag = queue->shuffled_tags[i];
        MPI_Recv(message_at(run, queue->messages, tag), run->size, MPI_BYTE, queue->source, tag,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return now_seconds() - start;
}

static int *shuffle_tags(int count)
{
    unsigned short seed[3] = {1, 2, 3};
    int *tags = allocate((size_t)count, sizeof *tags);
    for (int tag = 0; tag < count; tag++) {
        long place = nrand48(seed) % (tag + 1);
        tags[tag] = tags[place];
        tags[place] = tag;
    }
    return tags;
}

static struct result measure_queue(const struct run *run, queue_pass *pass, int source)
{
    struct queue queue = {
        .messages = make_messages(run, run->window),
        .shuffled_tags = shuffle_tags(run->window),
        .requests = allocate((size_t)run->window, sizeof(MPI_Request)),
        .source = source,
    };

    double seconds = 0;
    for (int i = -run->warmup; i < run->iterations; i++) {
        if (run->rank == 0)
            memset(queue.messages, 0, (size_t)run->window * (size_t)run->size);
        MPI_Barrier(MPI_COMM_WORLD);
        double pass_seconds = pass(run, &queue);
        if (i >= 0)
            seconds += pass_seconds;
        if (run->rank == 0)
            check_messages(run, queue.messages, run->window);
    }
    free(queue.messages);
    free(queue.shuffled_tags);
    free(queue.requests);
    return (struct result){.value = seconds / run->iterations / run->window * 1e9};
}

struct result measure_posted(const struct run *run)
{
    return measure_queue(run, posted_pass, run->peer);
}

struct result measure_posted_any_source(const struct run *run)
{
    return measure_queue(run, posted_pass, MPI_ANY_SOURCE);
}

struct result measure_unexpected(const struct run *run)
{
    return measure_queue(run, unexpected_pass, run->peer);
}
