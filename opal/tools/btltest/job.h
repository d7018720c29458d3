/* This process's place in its job, through PMIx. A function that fails ends the job. */
#ifndef TERN_BTLTEST_JOB_H
#define TERN_BTLTEST_JOB_H

#include "opal/runtime/report.h"

typedef struct job {
    const char *name;
    unsigned size;
    tern_log_t log; /* has the rank */
} job_t;

extern job_t job;

void job_join(void);
void job_leave(void);

_Noreturn void job_fail(const char *format, ...) TERN_PRINTF(1, 2);
/* Zeroed memory. */
void *job_allocate(size_t count, size_t item_bytes);

/* Waits for every rank, and calls `meanwhile`, if there is one, as it does. What was published or
 * shared before can be read afterwards. */
void job_meet(void (*meanwhile)(void));
void job_share(const char *key, const void *data, size_t bytes);
void job_fetch(unsigned rank, const char *key, void *data, size_t bytes);

#endif
