#include "ompi/mca/pml/tern/progress.h"

#include "ompi/mca/pml/tern/sleep.h"
#include "opal/runtime/clock.h"
#include "opal/runtime/cpus.h"

#include <sched.h>
#include <unistd.h>

enum {
    /* So many yields in a row must find nobody else before the core counts as the rank's own again.
     */
    CROWDED = 16,
    /* Open MPI runs its rarer callbacks, and its timers, only every so often. */
    CALLS_FOR_ALL_CALLBACKS = 8,
    IDLE_CALLS_PER_YIELD = 1024,
};

/* After this, a yield costs a wait little, and shows whether anybody else wants the core. */
#define YIELD_AFTER_NS (5 * TERN_MICROSECOND)
/* Spinning on a shared core, or on a quota, takes the time from a peer. */
#define CROWDED_SPIN_NS (200 * TERN_MICROSECOND)
#define RATIONED_SPIN_NS (20 * TERN_MICROSECOND)
/* Nothing wakes a sleeper for what other components wait for, so it looks by itself: at first soon,
 * and more rarely the longer it has waited. */
#define MIN_SLEEP_NS (200 * TERN_MICROSECOND)
#define MAX_SLEEP_NS (20 * TERN_MILLISECOND)
#define MAX_BLIND_SLEEP_NS TERN_MILLISECOND

static uint64_t spin_ns;
/* A yield that takes longer has run something else. */
static uint64_t lone_yield_ns;

static _Thread_local struct {
    int events; /* found by the callback */
    unsigned idle_calls;
    bool waiting; /* the callback is called from a wait that sets the pace itself */
    unsigned polls[TERN_MAX_LANES]; /* each lane's count when this thread last looked */
} thread;

static uint64_t system_call_ns(void)
{
    uint64_t least = TERN_NEVER;
    for (int i = 0; i < 8; i++) {
        const uint64_t start_ns = tern_now_ns();
        (void)getppid();
        least = tern_min(least, tern_now_ns() - start_ns);
    }
    return least;
}

void tern_progress_init(void)
{
    const int64_t spin_us = tern_pml.settings[TERN_PARAM_SPIN_TIME].integer;
    spin_ns = spin_us < 0 ? TERN_NEVER : (uint64_t)spin_us * TERN_MICROSECOND;
    if (spin_us >= 0 && tern_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup") <
                            tern_pml.lanes[0]->host.local_processes) {
        spin_ns = tern_min(spin_ns, RATIONED_SPIN_NS);
    }
    lone_yield_ns = 3 * system_call_ns() + TERN_MICROSECOND;
}

static bool is_crowded(void)
{
    return atomic_load_explicit(&tern_pml.crowding, memory_order_relaxed);
}

/* Whatever the cause (affinity, other jobs, the application's threads), a shortage of cores shows
 * in how long a yield takes. */
static void yield(uint64_t start_ns)
{
    sched_yield();
    const int before = atomic_load_explicit(&tern_pml.crowding, memory_order_relaxed);
    const int after = tern_now_ns() - start_ns > lone_yield_ns ? CROWDED : before - (before > 0);
    if (after != before) {
        atomic_store_explicit(&tern_pml.crowding, after, memory_order_relaxed);
    }
}

/* Leaves a lane alone while another thread polls it. */
static int progress_unless_attended(unsigned index)
{
    tern_lane_t *lane = tern_pml.lanes[index];
    const bool attended =
        atomic_load_explicit(&lane->polls, memory_order_relaxed) != thread.polls[index];
    const int events = attended ? 0 : tern_progress_lane(lane);
    thread.polls[index] = atomic_load_explicit(&lane->polls, memory_order_relaxed);
    return events;
}

int tern_progress_all_lanes(void)
{
    int events = 0;
    for (unsigned i = 0; i < tern_pml.lane_count; i++) {
        events +=
            tern_pml.threaded ? progress_unless_attended(i) : tern_progress_lane(tern_pml.lanes[i]);
    }
    thread.events += events;
    /* Test calls and Open MPI's own waits never sleep, but they do give way. */
    if (!events && !thread.waiting && !opal_progress_yield_when_idle &&
        (is_crowded() || ++thread.idle_calls % IDLE_CALLS_PER_YIELD == 0)) {
        yield(tern_now_ns());
    }
    return events;
}

/* Returns whether any lane had news. */
static bool run_components(int calls)
{
    const bool nested = thread.waiting;
    thread.waiting = true;
    thread.events = 0;
    while (calls--) {
        opal_progress();
    }
    thread.waiting = nested;
    return thread.events != 0;
}

/* One-sided operations may need this rank to poll a BTL that cannot wake it. Entry 0 is
 * MPI_WIN_NULL. */
static bool has_windows(void)
{
    for (int i = 1; i < opal_pointer_array_get_size(&ompi_mpi_windows); i++) {
        if (opal_pointer_array_get_item(&ompi_mpi_windows, i)) {
            return true;
        }
    }
    return false;
}

static uint64_t sleep_limit_ns(const ompi_request_t *awaited, uint64_t idle_ns)
{
    /* Only a message can end a collective or, without threads, a probe or a wait for any of
     * several. */
    const bool by_message = awaited
                                ? awaited->req_type == OMPI_REQUEST_PML ||
                                      (awaited->req_type == OMPI_REQUEST_COLL && !tern_pml.threaded)
                                : !tern_pml.threaded;
    return tern_clamp(idle_ns / 4, MIN_SLEEP_NS, by_message ? MAX_SLEEP_NS : MAX_BLIND_SLEEP_NS);
}

static bool is_over(ompi_request_t *awaited)
{
    return awaited && tern_request_is_complete(awaited);
}

void tern_wait_idle(tern_waiter_t *waiter, ompi_request_t *awaited, bool elsewhere)
{
    const bool crowded = is_crowded();
    const bool due = waiter->idle_polls % TERN_SPIN_POLLS == 0;
    /* Open MPI may yield too, which would be once too often. */
    const bool share = elsewhere || due;
    if (share && (run_components(1) || is_over(awaited))) {
        *waiter = (tern_waiter_t){0};
        return;
    }
    if (!due && !crowded) {
        return;
    }
    const uint64_t now_ns = tern_now_ns();
    if (!waiter->idle_since_ns) {
        waiter->idle_since_ns = now_ns;
    }
    const uint64_t idle_ns = now_ns - waiter->idle_since_ns;
    const uint64_t limit_ns =
        crowded && spin_ns != TERN_NEVER ? tern_min(spin_ns, CROWDED_SPIN_NS) : spin_ns;
    if (idle_ns < limit_ns || has_windows()) {
        if ((crowded || idle_ns >= YIELD_AFTER_NS) &&
            !(share && opal_progress_yield_when_idle && crowded)) {
            yield(now_ns);
        }
        return;
    }
    if (tern_sleep(awaited, sleep_limit_ns(awaited, idle_ns), &waiter->attended_lanes) ||
        run_components(CALLS_FOR_ALL_CALLBACKS)) {
        *waiter = (tern_waiter_t){0};
    } else {
        /* Sleeps again after one more look. */
        waiter->idle_polls = TERN_SPIN_POLLS - 1;
    }
}
