/* Parameter tables. Each parameter is one row; its value is the same index in an array of
 * tern_value_t, which the host fills from Open MPI's MCA variables. */
#ifndef TERN_PARAMS_H
#define TERN_PARAMS_H

#include "opal/runtime/report.h"

typedef enum tern_param_type {
    TERN_PARAM_INTEGER,
    TERN_PARAM_FRACTION, /* from 0 to 1 */
    TERN_PARAM_FLAG,
    TERN_PARAM_TEXT,
} tern_param_type_t;

/* Who a parameter is meant for; the values are MPI_T verbosity levels. */
typedef enum tern_param_level {
    TERN_FOR_USERS = 2,
    TERN_FOR_TUNERS = 4,
    TERN_FOR_DEVELOPERS = 7,
} tern_param_level_t;

typedef union tern_value {
    int64_t integer;
    double fraction;
    bool flag;
    const char *text; /* NULL when unset */
} tern_value_t;

typedef struct tern_param {
    const char *name; /* without the table's prefix */
    tern_param_type_t type;
    tern_param_level_t level;
    tern_value_t fallback; /* the default */
    int64_t minimum;       /* integers only */
    int64_t maximum;
    const char *unit; /* integers only; NULL for a plain number */
    const char *help;
    const char *inherits; /* text only: another component's variable, used when this is unset */
} tern_param_t;

typedef struct tern_param_table {
    const char *framework; /* "pml" or "btl" */
    const char *component;
    const tern_param_t *rows;
    size_t count;
} tern_param_table_t;

enum {
    TERN_MAX_PARAMS = 32
};

void tern_params_set_defaults(const tern_param_table_t *table, tern_value_t *values);

/* False if a value is out of range; `why` then names each such parameter, value and range. */
bool tern_params_check(const tern_param_table_t *table, const tern_value_t *values,
                       tern_reason_t *why);

/* Writes the help text followed by the range and unit. */
void tern_param_describe(const tern_param_t *param, char *text, size_t capacity);

#endif
