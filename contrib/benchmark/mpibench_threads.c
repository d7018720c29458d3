/* The message rate of `size` pairs of threads. A sample lasts a set time, since with more threads
 * than cores one layer can take a thousand times as long as another over a message. */
#include "mpibench.h"

#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct worker {
    const struct run *run;
    pthread_t thread;
    pthread_barrier_t *start;
    const double *deadline;
    MPI_Comm comm;
    int tag;
    long messages;
};

/* Each message says whether its window is the last. */
static void *stream_windows(void *argument)
{
    struct worker *worker = argument;
    const struct run *run = worker->run;
    int64_t *words = allocate((size_t)run->window, sizeof *words);
    MPI_Request *requests = allocate((size_t)run->window, sizeof(MPI_Request));
    pthread_barrier_wait(worker->start);
    long messages = 0;
    for (; !words[0]; messages += run->window) {
        bool is_last = run->rank == 0 && now_seconds() > *worker->deadline;
        for (int i = 0; i < run->window; i++) {
            words[i] = is_last;
            if (run->rank == 0)
                MPI_Isend(&words[i], 1, MPI_INT64_T, 1, worker->tag, worker->comm, &requests[i]);
            else
                MPI_Irecv(&words[i], 1, MPI_INT64_T, 0, worker->tag, worker->comm, &requests[i]);
        }
        MPI_Waitall(run->window, requests, MPI_STATUSES_IGNORE);
        if (run->rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, worker->tag, worker->comm, MPI_STATUS_IGNORE);
        else
            MPI_Send(NULL, 0, MPI_BYTE, 0, worker->tag, worker->comm);
    }
    worker->messages = messages;
    free(words);
    free(requests);
    return NULL;
}

static double messages_a_second(const struct run *run, struct worker *workers, int milliseconds)
{
    pthread_barrier_t start;
    double deadline = 0;
    pthread_barrier_init(&start, NULL, (unsigned)run->size + 1);
    for (struct worker *worker = workers; worker < workers + run->size; worker++) {
        worker->start = &start;
        worker->deadline = &deadline;
        if (pthread_create(&worker->thread, NULL, stream_windows, worker) != 0)
            fail("cannot start a thread; choose fewer");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double started = now_seconds();
    deadline = started + milliseconds / 1e3;
    pthread_barrier_wait(&start);
    long messages = 0;
    for (int i = 0; i < run->size; i++) {
        pthread_join(workers[i].thread, NULL);
        messages += workers[i].messages;
    }
    pthread_barrier_destroy(&start);
    return (double)messages / (now_seconds() - started);
}

struct result measure_threads(const struct run *run)
{
    int level = 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE)
        fail("this MPI does not provide MPI_THREAD_MULTIPLE");

    struct worker *workers = allocate((size_t)run->size, sizeof *workers);
    for (int i = 0; i < run->size; i++) {
        workers[i] = (struct worker){.run = run, .comm = MPI_COMM_WORLD, .tag = i};
        if (run->variant == SEPARATE_COMMUNICATORS)
            MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    messages_a_second(run, workers, run->warmup);
    double rate = messages_a_second(run, workers, run->iterations);
    for (int i = 0; run->variant == SEPARATE_COMMUNICATORS && i < run->size; i++)
        MPI_Comm_free(&workers[i].comm);
    free(workers);
    return (struct result){.value = rate / 1e6};
}
