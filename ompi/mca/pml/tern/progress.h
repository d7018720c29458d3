/* Polling the lanes, and the pace of a wait: spin, yield when the core is wanted, then sleep. */
#ifndef TERN_PML_PROGRESS_H
#define TERN_PML_PROGRESS_H

#include "ompi/mca/pml/tern/request.h"

/* The state of one wait. Starts zeroed. */
typedef struct tern_waiter {
    uint64_t
        attended_lanes; /* a bit for each that other threads were busy with during the last sleep */
    unsigned idle_polls;
    uint64_t idle_since_ns; /* 0 until the clock is first read */
} tern_waiter_t;

#pragma GCC visibility push(hidden)

void tern_progress_init(void);

/* Open MPI's progress callback. */
int tern_progress_all_lanes(void);

/* Lets other lanes, components and processes run, and sleeps once the wait has been idle for long.
 * `awaited` is the request that the caller waits for, or NULL. `elsewhere` says that it has polled
 * nothing itself. */
void tern_wait_idle(tern_waiter_t *waiter, ompi_request_t *awaited, bool elsewhere);

#pragma GCC visibility pop

/* False when another thread has the lane. */
TERN_INLINE bool tern_enter_to_poll(tern_lane_t *lane)
{
    if (TERN_LIKELY(tern_lock_try_enter(&lane->lock))) {
        return true;
    }
    /* The helper thread leaves only when it is asked to. */
    tern_lock_want(&lane->lock);
    return false;
}

/* Polls a lane, and completes what has finished there. Returns the number of events. */
TERN_INLINE int tern_progress_lane(tern_lane_t *lane)
{
    if (!tern_enter_to_poll(lane)) {
        return 0;
    }
    int events = tern_lane_progress(lane);
    events += lane->finished != NULL;
    tern_leave_and_complete(lane);
    return events;
}

/* A short message's round trip fits in so many polls. */
enum {
    TERN_SPIN_POLLS = 128
};

/* Follows each poll of a wait, once what it found is completed. */
TERN_INLINE void tern_wait_pace(tern_waiter_t *waiter, tern_lane_t *lane, int events,
                                ompi_request_t *awaited)
{
    if (events) {
        waiter->idle_polls = 0;
        waiter->idle_since_ns = 0;
        /* Other components get their turn also when no wait is ever idle for long. */
        if (TERN_UNLIKELY(
                atomic_load_explicit(&lane->polls, memory_order_relaxed) % TERN_SPIN_POLLS == 0)) {
            opal_progress();
        }
    } else if (TERN_UNLIKELY(++waiter->idle_polls % TERN_SPIN_POLLS == 0 ||
                             atomic_load_explicit(&tern_pml.crowding, memory_order_relaxed))) {
        tern_wait_idle(waiter, awaited, false);
    }
}

#endif
