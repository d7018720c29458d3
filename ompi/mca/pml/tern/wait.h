/* Making progress, and waiting. */
#ifndef TERN_PML_WAIT_H
#define TERN_PML_WAIT_H

#include "ompi/mca/pml/tern/request.h"

#pragma GCC visibility push(hidden)

/* Open MPI's progress callback. */
int tern_progress_all_lanes(void);

/* Replace and restore Open MPI's wait functions. */
void tern_wait_install(void);
void tern_wait_uninstall(void);

/* The state of one wait. Starts zeroed. */
typedef struct tern_waiter {
    unsigned polls;
    unsigned idle_polls;
} tern_waiter_t;

/* Lets other lanes and components run, and other processes if they may need this core. */
void tern_wait_share(const tern_waiter_t *waiter);

#pragma GCC visibility pop

/* Polls a lane, and hands the caller what has finished there to complete. Returns the number of
 * events; 0 also when another thread has the lane. */
TERN_INLINE int tern_poll_lane(tern_lane_t *lane, tern_op_t **finished)
{
    *finished = NULL;
    if (TERN_UNLIKELY(!tern_lock_try_enter(&lane->lock))) {
        /* The helper thread leaves only when it is asked to. */
        tern_lock_want(&lane->lock);
        return 0;
    }
    const int events = tern_lane_progress(lane);
    *finished = tern_lane_take_finished(lane);
    tern_lock_leave(&lane->lock);
    return events + (*finished != NULL);
}

TERN_INLINE int tern_progress_lane(tern_lane_t *lane)
{
    tern_op_t *finished;
    const int events = tern_poll_lane(lane, &finished);
    if (finished) {
        tern_requests_complete(finished);
    }
    return events;
}

enum {
    TERN_POLLS_PER_SHARE = 256
};

/* Follows each poll of a wait, once what it found is completed. */
TERN_INLINE void tern_wait_pace(tern_waiter_t *waiter, int events)
{
    waiter->idle_polls = events ? 0 : waiter->idle_polls + 1;
    if (TERN_UNLIKELY(++waiter->polls % TERN_POLLS_PER_SHARE == 0 ||
                      (opal_progress_yield_when_idle && !events))) {
        tern_wait_share(waiter);
    }
}

TERN_INLINE void tern_wait_until_complete(tern_request_t *request)
{
    tern_waiter_t waiter = {0};
    while (!tern_request_is_complete(&request->base)) {
        tern_wait_pace(&waiter, tern_progress_lane(request->lane));
    }
}

#endif
