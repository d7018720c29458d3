#include "opal/tools/btltest/settings.h"

#include "opal/mca/btl/registry.h"
#include "opal/tools/btltest/job.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *name)
{
    char full_name[128];
    snprintf(full_name, sizeof full_name, "OMPI_MCA_%s", name);
    const char *text = getenv(full_name);
    return text && *text ? text : NULL;
}

choice_t settings_choice(const char *transport)
{
    const char *list = variable("btl");
    if (!list)
        return CHOICE_ALLOWED;
    const bool excludes = *list == '^';
    bool listed = false;
    for (const char *word = list + excludes; *word; word += *word == ',') {
        char name[32];
        const int length = (int)strcspn(word, ",");
        snprintf(name, sizeof name, "%.*s", length, word);
        if (!excludes && strcmp(name, "self") != 0 && !tern_transport_named(name))
            job_fail("the btl setting names '%s', which is no transport of Tern's", name);
        listed = listed || strcmp(name, transport) == 0;
        word += length;
    }
    if (excludes)
        return listed ? CHOICE_EXCLUDED : CHOICE_ALLOWED;
    return listed ? CHOICE_NAMED : CHOICE_EXCLUDED;
}

static bool parse_integer(const char *text, int64_t *number)
{
    static const char suffixes[] = "kmg";
    char *end;
    *number = strtoll(text, &end, 0);
    const char *suffix = *end ? strchr(suffixes, tolower((unsigned char)*end)) : NULL;
    const int64_t unit = suffix ? INT64_C(1) << (10 * (suffix - suffixes + 1)) : 1;
    return end != text && !end[suffix != NULL] && !__builtin_mul_overflow(*number, unit, number);
}

static bool parse_flag(const char *text, bool *flag)
{
    static const char *const words[][2] = {
        {"false", "true"}, {"f", "t"}, {"no", "yes"}, {"n", "y"}, {"disabled", "enabled"}};
    for (size_t i = 0; i < TERN_COUNT(words); i++) {
        *flag = strcmp(text, words[i][true]) == 0;
        if (*flag || strcmp(text, words[i][false]) == 0)
            return true;
    }
    int64_t number;
    const bool is_number = parse_integer(text, &number);
    *flag = number != 0;
    return is_number;
}

static tern_value_t read_value(const char *name, const tern_param_t *param)
{
    const char *text = variable(name);
    if (!text && param->inherits)
        text = variable(param->inherits);
    if (!text)
        return param->fallback;

    tern_value_t value = {.text = text};
    if (param->type == TERN_PARAM_INTEGER && !parse_integer(text, &value.integer))
        job_fail("%s is '%s', but must be a whole number", name, text);
    if (param->type == TERN_PARAM_FLAG && !parse_flag(text, &value.flag))
        job_fail("%s is '%s', but must be true or false", name, text);
    if (param->type == TERN_PARAM_FRACTION) {
        char *end;
        value.fraction = strtod(text, &end);
        if (*end)
            job_fail("%s is '%s', but must be a number from 0 to 1", name, text);
    }
    return value;
}

void settings_read(const tern_param_table_t *table, tern_value_t *values)
{
    for (size_t i = 0; i < table->count; i++) {
        char name[96];
        snprintf(name, sizeof name, "%s_%s_%s", table->framework, table->component,
                 table->rows[i].name);
        values[i] = read_value(name, &table->rows[i]);
    }
    tern_reason_t why = {0};
    if (!tern_params_check(table, values, &why))
        job_fail("%s", why.text);
}

tern_log_level_t settings_verbosity(void)
{
    const tern_param_t level = {.type = TERN_PARAM_INTEGER};
    return (tern_log_level_t)read_value("pml_tern_verbose", &level).integer;
}
