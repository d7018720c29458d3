/* Preloaded, makes Open MPI claim the release in TERN_TEST_RELEASE. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int PMPI_Get_library_version(char *version, int *resultlen)
{
    *resultlen = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Open MPI v%s, package: test",
                          getenv("TERN_TEST_RELEASE"));
    return MPI_SUCCESS;
}
