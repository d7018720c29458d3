/* Parameter tables. */
#include "ompi/engine/params.h"
#include "opal/mca/btl/registry.h"
#include "test/unit/harness/harness.h"

#include <math.h>

enum {
    SIZE,
    LOSS,
    FAST
};

static const tern_param_t rows[] = {
    [SIZE] = {.name = "size",
              .fallback.integer = 5,
              .minimum = -1,
              .maximum = 9,
              .unit = "bytes",
              .help = "Size."},
    [LOSS] = {.name = "loss", .type = TERN_PARAM_FRACTION, .help = "Loss."},
    [FAST] = {.name = "fast", .type = TERN_PARAM_FLAG, .fallback.flag = true, .help = "Fast."},
};
static const tern_param_table_t table = {"btl", "toy", rows, TERN_COUNT(rows)};

static tern_reason_t complaint_about(int64_t size, double loss)
{
    tern_value_t values[TERN_COUNT(rows)];
    tern_params_set_defaults(&table, values);
    assert_true(values[SIZE].integer == 5 && values[FAST].flag);
    values[SIZE].integer = size;
    values[LOSS].fraction = loss;
    tern_reason_t why = {0};
    const bool valid = tern_params_check(&table, values, &why);
    assert_int_equal(valid, !why.text[0]);
    return why;
}

static void a_range_includes_its_ends(TERN_UNUSED void **state)
{
    const tern_reason_t low = complaint_about(-1, 0);
    const tern_reason_t high = complaint_about(9, 1);
    assert_string_equal(low.text, "");
    assert_string_equal(high.text, "");
}

static void each_value_out_of_range_is_named(TERN_UNUSED void **state)
{
    tern_reason_t why = complaint_about(10, 1.5);
    assert_string_equal(why.text, "btl_toy_size is 10, but its range is -1 to 9 bytes; "
                                  "btl_toy_loss is 1.5, but its range is 0 to 1");
    why = complaint_about(INT64_MIN, -0.25);
    assert_contains(why.text, "size is -9223372036854775808,");
    assert_contains(why.text, "loss is -0.25,");
    why = complaint_about(0, NAN);
    assert_contains(why.text, "loss is nan,");
}

static void a_description_ends_in_the_range(TERN_UNUSED void **state)
{
    char text[64];
    tern_param_describe(&rows[SIZE], text, sizeof text);
    assert_string_equal(text, "Size. Range: -1 to 9 bytes.");
    tern_param_describe(&rows[FAST], text, sizeof text);
    assert_string_equal(text, "Fast.");
    tern_param_describe(&rows[LOSS], text, 4);
    assert_string_equal(text, "Los");
}

static void check_table(const tern_param_table_t *real)
{
    tern_value_t values[TERN_MAX_PARAMS];
    tern_reason_t why = {0};
    assert_in_range(real->count, 1, TERN_MAX_PARAMS);
    tern_params_set_defaults(real, values);
    REQUIRE(tern_params_check(real, values, &why), "%s", why.text);
    for (size_t i = 0; i < real->count; i++) {
        const tern_param_t *row = &real->rows[i];
        REQUIRE(row->name && row->help && row->level, "%s's row %zu has a gap", real->component, i);
        for (size_t other = 0; other < i; other++)
            assert_string_not_equal(row->name, real->rows[other].name);
    }
}

static void the_real_tables_are_complete(TERN_UNUSED void **state)
{
    check_table(&tern_engine_params);
    for (size_t i = 0; tern_transports[i]; i++)
        check_table(tern_transports[i]);
}

SUBJECT(params, CASE(a_range_includes_its_ends), CASE(each_value_out_of_range_is_named),
        CASE(a_description_ends_in_the_range), CASE(the_real_tables_are_complete))
