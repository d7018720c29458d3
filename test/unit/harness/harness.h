/* What every unit test uses: cmocka, the list of subjects, seeded choices and payloads. */
#ifndef TERN_UNIT_HARNESS_H
#define TERN_UNIT_HARNESS_H

#include "opal/class/compiler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
/* A port's host has a function of this name. */
#undef fail

typedef struct subject {
    const char *name;
    int (*run)(void);
    struct subject *next;
} subject_t;

void subject_add(subject_t *subject);

#define CASE cmocka_unit_test

/* Ends a file of tests: adds its cases to the program that it is linked into. */
#define SUBJECT(title, ...)                                            \
    static int run_subject(void)                                       \
    {                                                                  \
        const struct CMUnitTest cases[] = {__VA_ARGS__};               \
        return cmocka_run_group_tests_name(#title, cases, NULL, NULL); \
    }                                                                  \
    __attribute__((constructor)) static void add_subject(void)         \
    {                                                                  \
        static subject_t subject = {#title, run_subject, NULL};        \
        subject_add(&subject);                                         \
    }

/* Unlike cmocka's assertions, takes a message, and tells the analyzer that it does not return. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void fail_at(const char *file, int line, const char *format, ...) TERN_PRINTF(3, 4);

#define assert_contains(text, part) \
    REQUIRE(strstr((text), (part)), "\"%s\" is not in \"%s\"", (part), (text))

/* A stream of seeded choices. */
typedef struct dice {
    unsigned short state[3];
} dice_t;

dice_t dice_seeded(unsigned seed);

/* From 0 to `bound` - 1. */
static inline size_t dice_below(dice_t *dice, size_t bound)
{
    /* The generator's high bits are its best. */
    return (size_t)nrand48(dice->state) * bound >> 31;
}

static inline bool dice_percent(dice_t *dice, unsigned percent)
{
    return percent && dice_below(dice, 100) < percent;
}

#define DICE_PICK(dice, array) ((array)[dice_below((dice), TERN_COUNT(array))])

/* Runs a story with seeds from 1 to `count`, or to TERN_TEST_SEEDS. REQUIRE names the seed. */
void for_each_seed(unsigned count, void (*story)(unsigned seed));

#define MAX_PAYLOAD_BYTES (5 * TERN_MIB)

/* MAX_PAYLOAD_BYTES of noise, different for each number. */
const char *payload_numbered(size_t number);

/* Fills the memory that nothing may write to. */
enum {
    GUARD = 0x5a
};

bool is_all_guard(const char *memory, size_t bytes);

#endif
