/* The pml_tern_* parameters. */
#ifndef TERN_ENGINE_PARAMS_H
#define TERN_ENGINE_PARAMS_H

#include "opal/runtime/params.h"

enum {
    TERN_PARAM_VERBOSE,
    TERN_PARAM_UNEXPECTED_LIMIT,
    TERN_PARAM_FREE_LIST_NUM,
    TERN_PARAM_FREE_LIST_INC,
    TERN_PARAM_FREE_LIST_MAX,
    TERN_PARAM_UNEXPECTED_BUDGET,
    TERN_PARAM_UNEXPECTED_CEILING,
    TERN_PARAM_LANES,
    TERN_PARAM_SPIN_TIME,
    TERN_ENGINE_PARAM_COUNT,
};

extern const tern_param_table_t tern_engine_params;

#endif
