/* A rank that may not touch its peers' memory, as in many containers. This cannot be undone, so it
 * holds for the cases that follow in the job. */
#include "../harness/harness.h"
#include "../harness/process.h"

static void give_up_kernel_copy(const struct test *t)
{
    (void)t;
    deny_kernel_copy();
}

const struct test_case confinement_cases[] = {
    CASE(give_up_kernel_copy, EVERY_RANK),
    {0},
};
