/* The job's directory, through PMIx: each process publishes one card, and any other can read it.
 * The host has initialised PMIx, and commits and fences after publishing. */
#ifndef TERN_DIRECTORY_H
#define TERN_DIRECTORY_H

#include "opal/runtime/report.h"

bool tern_directory_publish(const void *card, size_t bytes, tern_reason_t *why);

/* The caller frees the card. NULL with the reason. May wait for the launcher. */
void *tern_directory_look_up(const char *job, uint32_t rank, size_t *bytes, tern_reason_t *why);

#endif
