#include "opal/runtime/params.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct range_text {
    char text[96];
} range_text_t;

static range_text_t range_of(const tern_param_t *param)
{
    range_text_t range = {"0 to 1"};
    if (param->type == TERN_PARAM_INTEGER)
        (void)snprintf(range.text, sizeof range.text, "%" PRId64 " to %" PRId64 "%s%s",
                       param->minimum, param->maximum, param->unit ? " " : "",
                       param->unit ? param->unit : "");
    return range;
}

void tern_params_set_defaults(const tern_param_table_t *table, tern_value_t *values)
{
    for (size_t i = 0; i < table->count; i++)
        values[i] = table->rows[i].fallback;
}

bool tern_params_check(const tern_param_table_t *table, const tern_value_t *values,
                       tern_reason_t *why)
{
    bool valid = true;
    for (size_t i = 0; i < table->count; i++) {
        const tern_param_t *param = &table->rows[i];
        char shown[32];
        if (param->type == TERN_PARAM_INTEGER &&
            (values[i].integer < param->minimum || values[i].integer > param->maximum))
            (void)snprintf(shown, sizeof shown, "%" PRId64, values[i].integer);
        else if (param->type == TERN_PARAM_FRACTION &&
                 !(values[i].fraction >= 0 && values[i].fraction <= 1))
            (void)snprintf(shown, sizeof shown, "%g", values[i].fraction);
        else
            continue;
        tern_reason_add(why, "%s_%s_%s is %s, but its range is %s", table->framework,
                        table->component, param->name, shown, range_of(param).text);
        valid = false;
    }
    return valid;
}

void tern_param_describe(const tern_param_t *param, char *text, size_t capacity)
{
    if (param->type == TERN_PARAM_INTEGER || param->type == TERN_PARAM_FRACTION)
        (void)snprintf(text, capacity, "%s Range: %s.", param->help, range_of(param).text);
    else
        (void)snprintf(text, capacity, "%s", param->help);
}
