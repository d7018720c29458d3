/* Parameter tables as Open MPI's MCA variables. */
#ifndef TERN_BRIDGE_VARIABLES_H
#define TERN_BRIDGE_VARIABLES_H

#include "opal_config.h"

#include "opal/mca/mca.h"

#include "opal/runtime/params.h"

/* Open MPI stores each value in `values`, which lives as long as the component. Returns its status.
 */
int tern_variables_register(const mca_base_component_t *component, const tern_param_table_t *table,
                            tern_value_t *values);

/* Copies `values` to `settings`, filling each unset one that inherits another component's variable.
 * False, with the reason, if one is out of range. */
bool tern_variables_resolve(const tern_param_table_t *table, const tern_value_t *values,
                            tern_value_t *settings, tern_reason_t *why);

#endif
