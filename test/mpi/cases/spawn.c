/* Peers from another job. The children run this same case, and know themselves by their parent. */
#include "../harness/batch.h"

#include <stdlib.h>

static void parents_and_children_talk(const struct test *t)
{
    MPI_Comm family;
    MPI_Comm_get_parent(&family);
    bool is_child = family != MPI_COMM_NULL;
    if (!is_child) {
        char *program = realpath("/proc/self/exe", NULL);
        MPI_Comm_spawn(program, (char *[]){"spawn", NULL}, 2, MPI_INFO_NULL, 0, t->comm, &family,
                       MPI_ERRCODES_IGNORE);
        free(program);
    }
    exchange_with_all(family, TYPICAL_SIZES, 0);
    MPI_Comm merged;
    MPI_Intercomm_merge(family, is_child, &merged);
    exchange_with_all(merged, TYPICAL_SIZES, 1);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&family);
}

const struct test_case spawn_cases[] = {
    CASE(parents_and_children_talk, EVERY_RANK),
    {0},
};
