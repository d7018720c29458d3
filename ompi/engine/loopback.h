/* A lane's endpoint to itself. It delivers from inside the send, so a block goes straight from the
 * sender's memory to the receiver's. That is safe because the engine's handlers never send. */
#ifndef TERN_LOOPBACK_H
#define TERN_LOOPBACK_H

#include "ompi/engine/lane.h"

tern_endpoint_t *tern_loopback_connect(tern_lane_t *lane, tern_reason_t *why);
/* Takes NULL too. */
void tern_loopback_destroy(struct tern_loopback *loopback);

#endif
