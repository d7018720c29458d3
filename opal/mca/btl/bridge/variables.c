#include "opal/mca/btl/bridge/variables.h"

#include "opal/constants.h"
#include "opal/mca/base/mca_base_var.h"

#include <string.h>

_Static_assert(sizeof(long) == sizeof(int64_t), "integers are registered as long");

static const mca_base_var_type_t variable_types[] = {
    [TERN_PARAM_INTEGER] = MCA_BASE_VAR_TYPE_LONG,
    [TERN_PARAM_FRACTION] = MCA_BASE_VAR_TYPE_DOUBLE,
    [TERN_PARAM_FLAG] = MCA_BASE_VAR_TYPE_BOOL,
    [TERN_PARAM_TEXT] = MCA_BASE_VAR_TYPE_STRING,
};

int tern_variables_register(const mca_base_component_t *component, const tern_param_table_t *table,
                            tern_value_t *values)
{
    tern_params_set_defaults(table, values);
    for (size_t i = 0; i < table->count; i++) {
        const tern_param_t *param = &table->rows[i];
        char help[1024];
        tern_param_describe(param, help, sizeof help);
        int index = mca_base_component_var_register(
            component, param->name, help, variable_types[param->type], NULL, 0, 0,
            (mca_base_var_info_lvl_t)(OPAL_INFO_LVL_1 + param->level - 1),
            MCA_BASE_VAR_SCOPE_READONLY, &values[i]);
        if (index < 0) {
            return index;
        }
    }
    return OPAL_SUCCESS;
}

/* The other component may not be loaded. Registering its variable for a moment is then what makes
 * Open MPI read the user's setting. The copy lasts as long as the process. */
static const char *text_of(const char *variable)
{
    int index;
    const char *const *text = NULL;
    if (mca_base_var_find_by_name(variable, &index) == OPAL_SUCCESS &&
        mca_base_var_get_value(index, &text, NULL, NULL) == OPAL_SUCCESS) {
        return text ? *text : NULL;
    }
    char *stored = NULL;
    index = mca_base_var_register(NULL, NULL, NULL, variable, NULL, MCA_BASE_VAR_TYPE_STRING, NULL,
                                  0, MCA_BASE_VAR_FLAG_INTERNAL, OPAL_INFO_LVL_9,
                                  MCA_BASE_VAR_SCOPE_READONLY, &stored);
    if (index < 0) {
        return NULL;
    }
    const char *copy = stored ? strdup(stored) : NULL;
    mca_base_var_deregister(index);
    return copy;
}

bool tern_variables_resolve(const tern_param_table_t *table, const tern_value_t *values,
                            tern_value_t *settings, tern_reason_t *why)
{
    for (size_t i = 0; i < table->count; i++) {
        settings[i] = values[i];
        if (table->rows[i].inherits && !values[i].text) {
            settings[i].text = text_of(table->rows[i].inherits);
        }
    }
    return tern_params_check(table, settings, why);
}
