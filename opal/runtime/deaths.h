/* Which ranks of this job the launcher has declared dead, through PMIx events. The events are
 * passed on, so whoever else listens for them still acts. */
#ifndef TERN_DEATHS_H
#define TERN_DEATHS_H

#include "opal/class/compiler.h"

/* Listens from now until the process ends, so the caller's library must stay loaded. Does nothing
 * a second time, or without a launcher. */
void tern_deaths_watch(void);
/* Both are safe from any thread. */
bool tern_deaths_happened(void);
bool tern_deaths_include(uint32_t rank);

#endif
