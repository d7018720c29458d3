/* A generalized request that does nothing, to mix with the PML's own. */
#include "generalized.h"

#include <stdbool.h>

static int query_generalized(void *freed, MPI_Status *status)
{
    (void)freed;
    status->MPI_SOURCE = 0;
    status->MPI_TAG = GENERALIZED_TAG;
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_BYTE, GENERALIZED_BYTES);
}

static int free_generalized(void *freed)
{
    ++*(int *)freed;
    return MPI_SUCCESS;
}

static int cancel_generalized(void *freed, int is_complete)
{
    (void)freed;
    (void)is_complete;
    return MPI_SUCCESS;
}

MPI_Request start_generalized(int *freed)
{
    MPI_Request request;
    MPI_Grequest_start(query_generalized, free_generalized, cancel_generalized, freed, &request);
    return request;
}
