/* Telling the user: log lines, and the reason for a failure on its way to whoever reports it. */
#ifndef TERN_REPORT_H
#define TERN_REPORT_H

#include "opal/class/compiler.h"

typedef enum tern_log_level {
    TERN_LOG_ALWAYS,  /* errors, warnings and output that the user asked for */
    TERN_LOG_SUMMARY, /* a few lines per job */
    TERN_LOG_DETAIL,  /* a few lines per peer */
} tern_log_level_t;

typedef struct tern_log {
    unsigned rank;
    tern_log_level_t verbosity;
} tern_log_t;

/* One line on standard error, as "[tern] rank N: ...". Safe from any thread. */
void tern_log(const tern_log_t *log, tern_log_level_t level, const char *format, ...)
    TERN_PRINTF(3, 4);

/* The cause and the remedy, in words for the user. A zeroed reason is empty. */
typedef struct tern_reason {
    char text[1024];
} tern_reason_t;

/* Adds a clause, after "; " if there is one already. */
void tern_reason_add(tern_reason_t *reason, const char *format, ...) TERN_PRINTF(2, 3);

#endif
