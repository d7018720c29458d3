/* The btl_shm_* parameters. */
#ifndef TERN_SHM_PARAMS_H
#define TERN_SHM_PARAMS_H

#include "opal/runtime/params.h"

enum {
    TERN_SHM_EAGER_LIMIT,
    TERN_SHM_RINGS,
    TERN_SHM_RING_SIZE,
    TERN_SHM_CHUNK_SIZE,
    TERN_SHM_POOL_SIZE,
    TERN_SHM_KERNEL_COPY,
    TERN_SHM_PARAM_COUNT,
};

enum {
    TERN_SHM_MAX_RINGS = 64
};

extern const tern_param_table_t tern_shm_params;

#endif
