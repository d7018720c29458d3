#include "crowd.h"

#include <err.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

void talk_to_all(int size)
{
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *messages = calloc((size_t)ranks + 1, (size_t)size + 1);
    MPI_Request *requests = calloc(2 * (size_t)ranks, sizeof(MPI_Request));
    if (!messages || !requests)
        err(EXIT_FAILURE, "messages for %d ranks", ranks);

    for (int peer = 0; peer < ranks; peer++)
        MPI_Irecv(messages + (size_t)(peer + 1) * (size_t)size, size, MPI_BYTE, peer, 0,
                  MPI_COMM_WORLD, &requests[peer]);
    for (int peer = 0; peer < ranks; peer++)
        MPI_Isend(messages, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[ranks + peer]);
    for (int done = 0; !done; sched_yield())
        MPI_Testall(2 * ranks, requests, &done, MPI_STATUSES_IGNORE);
    free(messages);
    free(requests);
}
