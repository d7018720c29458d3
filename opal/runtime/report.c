#include "opal/runtime/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tern_log(const tern_log_t *log, tern_log_level_t level, const char *format, ...)
{
    if (level > log->verbosity)
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* One call, so that lines from several threads and ranks stay whole. */
    (void)fprintf(stderr, "[tern] rank %u: %s\n", log->rank, line);
}

void tern_reason_add(tern_reason_t *reason, const char *format, ...)
{
    char clause[sizeof reason->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    size_t used = strlen(reason->text);
    (void)snprintf(reason->text + used, sizeof reason->text - used, "%s%s", used ? "; " : "",
                   clause);
}
