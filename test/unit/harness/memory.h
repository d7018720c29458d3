/* Counts the allocations of the code under test, and makes them fail. The linker sends its calls of
 * malloc, mmap and the like here. */
#ifndef TERN_UNIT_MEMORY_H
#define TERN_UNIT_MEMORY_H

#include "test/unit/harness/harness.h"

typedef struct memory {
    size_t blocks; /* on the heap now */
    size_t mapped_bytes;
    size_t requests; /* so far, with those refused */
    size_t refusals;
    /* Requests with numbers from the first up to the second are refused. */
    size_t refuse_from;
    size_t refuse_until;
} memory_t;

extern memory_t memory;

/* Grants the next `granted` requests, and refuses `refused` after them. */
static inline void memory_refuse(size_t granted, unsigned refused)
{
    memory.refuse_from = memory.requests + granted;
    memory.refuse_until = memory.refuse_from + refused;
}

static inline void memory_exhaust(void)
{
    memory_refuse(0, UINT32_MAX);
}

static inline void memory_restore(void)
{
    memory_refuse(0, 0);
}

/* Starts the counts again, so that one failed case does not fail the next. */
static inline void memory_reset(void)
{
    memory = (memory_t){0};
}

#define assert_no_leaks()                                                                     \
    REQUIRE(!memory.blocks && !memory.mapped_bytes, "%zu blocks and %zu mapped bytes leaked", \
            memory.blocks, memory.mapped_bytes)

/* For a test's own use: zeroed, never refused and not counted. */
void *fixture_allocate(size_t bytes) __attribute__((returns_nonnull));
void fixture_free(void *block);

#endif
