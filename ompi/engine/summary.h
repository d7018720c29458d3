/* What the engine tells users about its state. */
#ifndef TERN_SUMMARY_H
#define TERN_SUMMARY_H

#include "ompi/engine/context.h"

/* A line for each transport that has carried messages from this rank. The lanes are at rest. */
void tern_summary_log_traffic(tern_lane_t *const *lanes, unsigned lane_count,
                              const tern_log_t *log);

/* A line for each posted receive and unexpected message. */
void tern_summary_log_queues(tern_context_t *context, const tern_log_t *log);

#endif
