/* Log lines and reasons. */
#include "opal/runtime/report.h"
#include "test/unit/harness/harness.h"

#include <stdio.h>

enum {
    LONG_TEXT_BYTES = 5000
};

static const char *logged(tern_log_level_t level, const char *text)
{
    static char output[2 * LONG_TEXT_BYTES];
    output[0] = '\0';
    FILE *original = stderr;
    stderr = fmemopen(output, sizeof output, "w");
    tern_log(&(tern_log_t){.rank = 7, .verbosity = TERN_LOG_SUMMARY}, level, "%s", text);
    fclose(stderr);
    stderr = original;
    return output;
}

static const char *long_text(void)
{
    static char text[LONG_TEXT_BYTES];
    return memset(text, 'x', sizeof text - 1);
}

static void a_line_names_the_rank_and_obeys_the_verbosity(TERN_UNUSED void **state)
{
    assert_string_equal(logged(TERN_LOG_ALWAYS, "100%s"), "[tern] rank 7: 100%s\n");
    assert_string_equal(logged(TERN_LOG_SUMMARY, "sum"), "[tern] rank 7: sum\n");
    assert_string_equal(logged(TERN_LOG_DETAIL, "detail"), "");
}

static void a_long_line_is_cut_but_still_ends(TERN_UNUSED void **state)
{
    assert_contains(logged(TERN_LOG_ALWAYS, long_text()), "xxx\n");
}

static void clauses_are_joined_until_the_reason_is_full(TERN_UNUSED void **state)
{
    tern_reason_t why = {0};
    tern_reason_add(&why, "port %d", 1);
    tern_reason_add(&why, "%s", "try again");
    assert_string_equal(why.text, "port 1; try again");
    tern_reason_add(&why, "%s", long_text());
    tern_reason_add(&why, "lost");
    assert_int_equal(strlen(why.text), sizeof why.text - 1);
    assert_contains(why.text, "port 1; try again; xxx");
}

SUBJECT(report, CASE(a_line_names_the_rank_and_obeys_the_verbosity),
        CASE(a_long_line_is_cut_but_still_ends), CASE(clauses_are_joined_until_the_reason_is_full))
