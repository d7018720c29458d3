/* Memory-release events for the transports, from Open MPI's memory hooks. Open MPI patches the C
 * library for these, so nothing is set up until a port asks. */
#ifndef TERN_PML_MEMORY_HOOKS_H
#define TERN_PML_MEMORY_HOOKS_H

#include "opal/runtime/releases.h"

/* The `watch_releases` of a port's host. */
const tern_releases_t *tern_memory_hooks_watch(void *context);
/* Once every port is closed. */
void tern_memory_hooks_stop(void);

#endif
