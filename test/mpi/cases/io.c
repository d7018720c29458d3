/* MPI-IO, whose collective calls shuffle the data between ranks through the PML. */
#include "../harness/harness.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BLOCK = 37,
    BLOCKS = 500,
    COUNT = BLOCK * BLOCKS
};

static const char path[] = "interleaved.dat";

/* Opens the file with a view of every n-th block, from block `first` on. */
static MPI_File open_interleaved(const struct test *t, int mode, int first)
{
    MPI_File file;
    CHECK_EQUAL(MPI_File_open(t->comm, path, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_Datatype view;
    MPI_Type_vector(BLOCKS, BLOCK, BLOCK * t->ranks, MPI_INT, &view);
    MPI_Type_commit(&view);
    MPI_File_set_view(file, (MPI_Offset)sizeof(int) * BLOCK * first, MPI_INT, view, "native",
                      MPI_INFO_NULL);
    MPI_Type_free(&view);
    return file;
}

/* Each integer in the file is its own position. */
static int position(const struct test *t, int first, int index)
{
    return (index / BLOCK * t->ranks + first) * BLOCK + index % BLOCK;
}

static void check_without_mpi(const struct test *t)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        FAIL("%s was not created", path);
    }
    int count = 0;
    for (int found; fread(&found, sizeof found, 1, file) == 1; count++) {
        CHECK_EQUAL(found, count);
    }
    CHECK_EQUAL(count, (long long)COUNT * t->ranks);
    fclose(file);
}

static void write_and_read_back(const struct test *t, bool blocking)
{
    int *values = allocate(COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++) {
        values[i] = position(t, t->rank, i);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_File file = open_interleaved(t, MPI_MODE_CREATE | MPI_MODE_WRONLY, t->rank);
    if (blocking) {
        MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    } else {
        MPI_File_iwrite_all(file, values, COUNT, MPI_INT, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(t->comm);
    check_without_mpi(t);

    int neighbour = (t->rank + 1) % t->ranks;
    file = open_interleaved(t, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, neighbour);
    if (blocking) {
        MPI_File_read_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    } else {
        MPI_File_iread_all(file, values, COUNT, MPI_INT, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQUAL(values[i], position(t, neighbour, i));
    }
    free(values);
}

static void collective(const struct test *t)
{
    write_and_read_back(t, true);
}

static void nonblocking_collective(const struct test *t)
{
    write_and_read_back(t, false);
}

const struct test_case io_cases[] = {
    CASE(collective, EVERY_RANK),
    CASE(nonblocking_collective, EVERY_RANK),
    {0},
};
