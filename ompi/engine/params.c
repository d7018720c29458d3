#include "ompi/engine/params.h"

#include "opal/mca/btl/contract.h"

enum {
    MAX_LIST_ITEMS = 1 << 24
};

static const tern_param_t rows[TERN_ENGINE_PARAM_COUNT] = {
    [TERN_PARAM_VERBOSE] =
        {
            .name = "verbose",
            .level = TERN_FOR_USERS,
            .maximum = TERN_LOG_DETAIL,
            .help = "1 makes each rank say at finalize what each transport carried; 2 also says "
                    "which transports start and how each peer is reached.",
        },
    [TERN_PARAM_UNEXPECTED_LIMIT] =
        {
            .name = "unexpected_limit",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 128,
            .maximum = 64 * TERN_KIB,
            .unit = "bytes",
            .help = "Size of the buffer inside each unexpected fragment; a longer payload goes to "
                    "the bucket allocator. It does not limit how many messages may be unexpected.",
        },
    [TERN_PARAM_FREE_LIST_NUM] =
        {
            .name = "free_list_num",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 256,
            .maximum = MAX_LIST_ITEMS,
            .unit = "fragments",
            .help = "Unexpected fragments that a lane's free list starts with and always keeps.",
        },
    [TERN_PARAM_FREE_LIST_INC] =
        {
            .name = "free_list_inc",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 1024,
            .minimum = 1,
            .maximum = MAX_LIST_ITEMS,
            .unit = "fragments",
            .help = "Unexpected fragments that the free list grows by.",
        },
    [TERN_PARAM_FREE_LIST_MAX] =
        {
            .name = "free_list_max",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = -1,
            .minimum = -1,
            .maximum = INT32_MAX,
            .unit = "fragments",
            .help = "Most unexpected fragments in the free list, or -1 for no limit. Further ones "
                    "are allocated and freed one at a time.",
        },
    [TERN_PARAM_UNEXPECTED_BUDGET] =
        {
            .name = "unexpected_budget",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 24 * TERN_MIB,
            .maximum = 1024 * TERN_GIB,
            .unit = "bytes",
            .help = "Memory that a rank's unexpected messages may take before their senders are "
                    "slowed down.",
        },
    [TERN_PARAM_UNEXPECTED_CEILING] =
        {
            .name = "unexpected_ceiling",
            .level = TERN_FOR_TUNERS,
            .maximum = 1024 * TERN_GIB,
            .unit = "bytes",
            .help =
                "How far a rank's unexpected messages may grow past the budget for a program that "
                "would otherwise be stuck. 0 means half of the rank's share of the node's memory.",
        },
    [TERN_PARAM_LANES] =
        {
            .name = "lanes",
            .level = TERN_FOR_TUNERS,
            .maximum = TERN_MAX_LANES,
            .unit = "lanes",
            .help = "Independent sets of queues that communicators are spread over. 0 means 8 "
                    "under MPI_THREAD_MULTIPLE and otherwise 1.",
        },
    [TERN_PARAM_SPIN_TIME] =
        {
            .name = "spin_time",
            .level = TERN_FOR_USERS,
            .fallback.integer = 1000,
            .minimum = -1,
            .maximum = INT32_MAX,
            .unit = "microseconds",
            .help = "How long a blocked rank polls before it sleeps, or -1 never to sleep. It "
                    "sleeps sooner when it finds the CPUs too few for the job.",
        },
};

const tern_param_table_t tern_engine_params = {"pml", "tern", rows, TERN_COUNT(rows)};
