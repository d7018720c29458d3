#include "opal/mca/btl/shm/params.h"

static const tern_param_t rows[TERN_SHM_PARAM_COUNT] = {
    [TERN_SHM_EAGER_LIMIT] =
        {
            .name = "eager_limit",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 64 * TERN_KIB,
            .maximum = 64 * TERN_MIB,
            .unit = "bytes",
            .help = "Longest message that is sent without waiting for its receive.",
        },
    [TERN_SHM_RINGS] =
        {
            .name = "rings",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 16,
            .maximum = TERN_SHM_MAX_RINGS,
            .unit = "rings",
            .help =
                "Fast rings that a rank lends to its busiest senders. The others share its inbox.",
        },
    [TERN_SHM_RING_SIZE] =
        {
            .name = "ring_size",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 64 * TERN_KIB,
            .minimum = 16 * TERN_KIB,
            .maximum = 16 * TERN_MIB,
            .unit = "bytes",
            .help = "Size of each fast ring, rounded up to a power of two.",
        },
    [TERN_SHM_CHUNK_SIZE] =
        {
            .name = "chunk_size",
            .level = TERN_FOR_TUNERS,
            .maximum = 4 * TERN_MIB,
            .unit = "bytes",
            .help = "Size of the pieces that long messages are copied in, rounded up to a multiple "
                    "of 4096. 0 fits it to the first-level cache.",
        },
    [TERN_SHM_POOL_SIZE] =
        {
            .name = "pool_size",
            .level = TERN_FOR_TUNERS,
            .maximum = 256 * TERN_MIB,
            .unit = "bytes",
            .help = "Memory for a rank's outgoing chunks. 0 fits it to the caches and the number "
                    "of ranks on the node.",
        },
    [TERN_SHM_KERNEL_COPY] =
        {
            .name = "kernel_copy",
            .type = TERN_PARAM_FLAG,
            .level = TERN_FOR_USERS,
            .fallback.flag = true,
            .help = "Whether long messages may be copied straight between ranks with "
                    "process_vm_readv and process_vm_writev. For that a rank lets the same user's "
                    "other processes access its memory, even where Yama would not.",
        },
};

const tern_param_table_t tern_shm_params = {"btl", "shm", rows, TERN_COUNT(rows)};
