/* The helper thread. It schedules every lane's housekeeping, and polls a lane that the application
 * has left alone, so that timers fire and transfers finish outside MPI. It may match and copy; the
 * operations that it finishes wait in the lane for an application thread to complete them. */
#ifndef TERN_HELPER_H
#define TERN_HELPER_H

#include "ompi/engine/lane.h"

typedef struct tern_helper tern_helper_t;

/* The lanes have all their ports, and outlive the helper. NULL, with errno set, on failure. */
tern_helper_t *tern_helper_start(tern_lane_t *const *lanes, unsigned lane_count);
void tern_helper_stop(tern_helper_t *helper);

/* Makes it look at the lanes again now. Safe from any thread. */
void tern_helper_alert(tern_helper_t *helper);

#endif
