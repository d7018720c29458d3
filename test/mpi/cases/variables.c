/* Tern's parameters as MPI_T control variables. */
#include "../harness/harness.h"

#include <stdio.h>
#include <string.h>

static long long read_integer(int index, MPI_Datatype type)
{
    MPI_T_cvar_handle handle;
    int count;
    union {
        int32_t narrow;
        int64_t wide;
    } value;
    int size;
    MPI_Type_size(type, &size);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, 1);
    CHECK_EQUAL(MPI_T_cvar_read(handle, &value), MPI_SUCCESS);
    MPI_T_cvar_handle_free(&handle);
    return size == sizeof value.narrow ? value.narrow : value.wide;
}

/* Prints Tern's integer variables as NAME=VALUE, for variables.sh to compare with what it set. */
static void are_readable(const struct test *t)
{
    int count;
    CHECK_EQUAL(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}), MPI_SUCCESS);
    MPI_T_cvar_get_num(&count);
    for (int index = 0; t->rank == 0 && index < count; index++) {
        char name[200];
        MPI_Datatype type;
        int error = MPI_T_cvar_get_info(index, name, &(int){sizeof name}, &(int){0}, &type, NULL,
                                        NULL, NULL, &(int){0}, &(int){0});
        bool is_ours = error == MPI_SUCCESS &&
                       (strstr(name, "pml_tern_") == name || strstr(name, "btl_shm_") == name);
        if (is_ours && type != MPI_CHAR && type != MPI_C_BOOL && type != MPI_DOUBLE) {
            printf("%s=%lld\n", name, read_integer(index, type));
        }
    }
    MPI_T_finalize();
}

const struct test_case variables_cases[] = {
    CASE(are_readable, EVERY_RANK),
    {0},
};
