/* Open MPI's variables, as a launcher leaves them in the environment. A bad one ends the job. */
#ifndef TERN_BTLTEST_SETTINGS_H
#define TERN_BTLTEST_SETTINGS_H

#include "opal/runtime/params.h"

typedef enum choice {
    CHOICE_EXCLUDED,
    CHOICE_ALLOWED,
    CHOICE_NAMED,
} choice_t;

/* What OMPI_MCA_btl says about a transport. */
choice_t settings_choice(const char *transport);
void settings_read(const tern_param_table_t *table, tern_value_t *values);
tern_log_level_t settings_verbosity(void);

#endif
