/* Traffic that goes on until leftovers.sh kills the job. */
#include "../harness/batch.h"

#include <limits.h>

static void until_killed(const struct test *t)
{
    for (int round = 0; round < INT_MAX; round++) {
        exchange_with_all(t->comm, TYPICAL_SIZES, round);
        if (round == 10 && t->rank == 0) {
            raise_flag("running");
        }
    }
}

const struct test_case endless_cases[] = {
    CASE(until_killed, EVERY_RANK),
    {0},
};
