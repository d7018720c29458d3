/* A generalized request that does nothing, to mix with the PML's own. */
#ifndef TERN_TEST_GENERALIZED_H
#define TERN_TEST_GENERALIZED_H

#include <mpi.h>

/* Its status has these, and source 0. */
enum {
    GENERALIZED_TAG = 77,
    GENERALIZED_BYTES = 5
};

/* Adds one to `*freed` when MPI frees the request. */
MPI_Request start_generalized(int *freed);

#endif
