/* Sleeping until a transport, another thread or a timer ends the sleep. */
#ifndef TERN_PML_SLEEP_H
#define TERN_PML_SLEEP_H

#include "ompi/mca/pml/tern/pml.h"

#pragma GCC visibility push(hidden)

/* `awaited` may be NULL. The lanes in `attended` are left to other threads; it is then set to those
 * in which others found traffic meanwhile. Returns whether there is probably news. */
bool tern_sleep(ompi_request_t *awaited, uint64_t limit_ns, uint64_t *attended);

/* For what stood in the `req_complete` of a request that has now completed. */
void tern_wake_sleeper(void *mark);

/* Makes some sleeper poll the lanes. */
void tern_rouse_sleepers(void);

/* False with errno. */
bool tern_sleep_init(void);
void tern_sleep_finalise(void);

#pragma GCC visibility pop

/* A sleeper's mark is its address plus this. No other address in `req_complete` has the bit. */
enum {
    TERN_SLEEPER_BIT = 4
};

static inline bool tern_is_sleeper(const void *mark)
{
    return (uintptr_t)mark & TERN_SLEEPER_BIT;
}

#endif
