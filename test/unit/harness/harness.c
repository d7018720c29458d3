#include "test/unit/harness/harness.h"

#include <stdio.h>

enum {
    PAYLOAD_STARTS = 65521
};

static subject_t *subjects;
static unsigned current_seed;
static char noise[MAX_PAYLOAD_BYTES + PAYLOAD_STARTS];

void subject_add(subject_t *subject)
{
    subject->next = subjects;
    subjects = subject;
}

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    if (current_seed)
        print_error(" (seed %u)", current_seed);
    print_error("\n");
    current_seed = 0;
    _fail(file, line);
    abort();
}

dice_t dice_seeded(unsigned seed)
{
    /* Spread out, because close states begin with close numbers. */
    const uint64_t spread = seed * UINT64_C(0xd1342543de82ef95);
    return (dice_t){{(uint16_t)(spread >> 16), (uint16_t)(spread >> 32), (uint16_t)(spread >> 48)}};
}

void for_each_seed(unsigned count, void (*story)(unsigned seed))
{
    const char *chosen = getenv("TERN_TEST_SEEDS");
    if (chosen) {
        char *end;
        count = (unsigned)strtoul(chosen, &end, 10);
        REQUIRE(count && !*end, "TERN_TEST_SEEDS is \"%s\"; set it to a number above 0", chosen);
    }
    for (current_seed = 1; current_seed <= count; current_seed++)
        story(current_seed);
    current_seed = 0;
}

const char *payload_numbered(size_t number)
{
    return noise + number * 257 % PAYLOAD_STARTS;
}

bool is_all_guard(const char *memory, size_t bytes)
{
    return !bytes || (memory[0] == GUARD && memcmp(memory, memory + 1, bytes - 1) == 0);
}

int main(int argc, char **argv)
{
    dice_t dice = dice_seeded(1);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)dice_below(&dice, 256);
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);

    bool found = false;
    int failures = 0;
    for (const subject_t *subject = subjects; subject; subject = subject->next) {
        if (argc < 2 || strcmp(argv[1], subject->name) == 0) {
            found = true;
            failures += subject->run();
        }
    }
    if (!found) {
        fprintf(stderr, "usage: %s [SUBJECT [CASE]]\nThe subjects are:\n", argv[0]);
        for (const subject_t *subject = subjects; subject; subject = subject->next)
            fprintf(stderr, "  %s\n", subject->name);
    }
    return !found || failures;
}
