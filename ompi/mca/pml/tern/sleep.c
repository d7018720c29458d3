#include "ompi/mca/pml/tern/sleep.h"

#include "ompi/mca/pml/tern/request.h"
#include "opal/runtime/clock.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A lane that has payload waiting may have to try again with no event to tell it so. */
#define BUSY_SLEEP_NS TERN_MILLISECOND

/* How one thread wakes another. Sleepers are reused but never closed before finalize, so a wake
 * that comes late is harmless. */
typedef struct sleeper {
    struct sleeper *next;
    int fd;
} sleeper_t;

static pthread_mutex_t spares_mutex = PTHREAD_MUTEX_INITIALIZER;
static sleeper_t *spares;
/* Every sleeper listens to this. */
static int rouse_fd = -1;

typedef struct plan {
    uint64_t now_ns;
    uint64_t wake_ns;
    nfds_t fd_count;
    struct pollfd fds[2 + TERN_MAX_LANES * TERN_MAX_PORTS];
} plan_t;

static sleeper_t *take_sleeper(void)
{
    pthread_mutex_lock(&spares_mutex);
    sleeper_t *sleeper = spares;
    if (sleeper) {
        spares = sleeper->next;
    }
    pthread_mutex_unlock(&spares_mutex);
    if (!sleeper && (sleeper = malloc(sizeof *sleeper)) &&
        (sleeper->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        free(sleeper);
        sleeper = NULL;
    }
    return sleeper;
}

static void put_sleeper(sleeper_t *sleeper)
{
    eventfd_t wakes;
    eventfd_read(sleeper->fd, &wakes);
    pthread_mutex_lock(&spares_mutex);
    sleeper->next = spares;
    spares = sleeper;
    pthread_mutex_unlock(&spares_mutex);
}

void tern_wake_sleeper(void *mark)
{
    eventfd_write(((sleeper_t *)((char *)mark - TERN_SLEEPER_BIT))->fd, 1);
}

bool tern_sleep_init(void)
{
    rouse_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return rouse_fd >= 0;
}

void tern_rouse_sleepers(void)
{
    eventfd_write(rouse_fd, 1);
}

void tern_sleep_finalise(void)
{
    if (rouse_fd >= 0) {
        close(rouse_fd);
        rouse_fd = -1;
    }
    for (sleeper_t *next; spares; spares = next) {
        next = spares->next;
        close(spares->fd);
        free(spares);
    }
}

static void wake_on(plan_t *plan, int fd)
{
    plan->fds[plan->fd_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

/* Returns false if the lane has news. */
static bool prepare_lane(plan_t *plan, tern_lane_t *lane)
{
    if (!tern_lock_try_enter(&lane->lock)) {
        /* Whoever is in there may leave at any moment. */
        plan->wake_ns = tern_min(plan->wake_ns, plan->now_ns + BUSY_SLEEP_NS);
        return tern_pml.threaded;
    }
    const bool quiet = !tern_lane_progress(lane) && !lane->finished;
    for (unsigned i = 0; quiet && i < lane->port_count; i++) {
        tern_port_t *port = lane->ports[i];
        const uint64_t due_ns = port->prepare_wait ? port->prepare_wait(port, plan->now_ns)
                                                   : plan->now_ns + BUSY_SLEEP_NS;
        plan->wake_ns = tern_min(plan->wake_ns, due_ns);
        wake_on(plan, port->prepare_wait ? port->wait_fd : -1);
    }
    if (!tern_list_is_empty(&lane->busy_peers)) {
        plan->wake_ns = tern_min(plan->wake_ns, plan->now_ns + BUSY_SLEEP_NS);
    }
    tern_leave_and_complete(lane);
    return quiet;
}

static bool replace_mark(ompi_request_t *request, void *expected, void *mark)
{
    return __atomic_compare_exchange_n((void **)&request->req_complete, &expected, mark, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static bool doze(plan_t *plan)
{
    const uint64_t now_ns = tern_now_ns();
    if (plan->wake_ns <= now_ns) {
        return false;
    }
    const struct timespec timeout = tern_timespec(plan->wake_ns - now_ns);
    return ppoll(plan->fds, plan->fd_count, &timeout, NULL) > 0;
}

/* Another thread may complete the request, with no news from any transport. */
static bool doze_on_request(plan_t *plan, ompi_request_t *awaited)
{
    sleeper_t *sleeper = take_sleeper();
    if (!sleeper) {
        return doze(plan);
    }
    void *mark = (char *)sleeper + TERN_SLEEPER_BIT;
    bool news = true;
    if (replace_mark(awaited, REQUEST_PENDING, mark)) {
        wake_on(plan, sleeper->fd);
        news = doze(plan);
        replace_mark(awaited, mark, REQUEST_PENDING);
    }
    put_sleeper(sleeper);
    return news;
}

static unsigned events_in(const tern_lane_t *lane)
{
    return atomic_load_explicit(&lane->events, memory_order_relaxed);
}

bool tern_sleep(ompi_request_t *awaited, uint64_t limit_ns, uint64_t *attended)
{
    const unsigned lane_count = tern_pml.lane_count;
    unsigned events[TERN_MAX_LANES];
    plan_t plan;
    plan.now_ns = tern_now_ns();
    /* Another thread may leave its lane at any moment. */
    plan.wake_ns = plan.now_ns + (*attended ? tern_min(limit_ns, BUSY_SLEEP_NS) : limit_ns);
    plan.fd_count = 0;
    wake_on(&plan, rouse_fd);
    bool news = false;
    for (unsigned i = 0; i < lane_count; i++) {
        atomic_fetch_add(&tern_pml.lanes[i]->sleepers, 1);
        news = news || (!(*attended >> i & 1) && !prepare_lane(&plan, tern_pml.lanes[i]));
        events[i] = events_in(tern_pml.lanes[i]);
    }
    if (!news) {
        news = tern_pml.threaded && awaited && awaited->req_type == OMPI_REQUEST_PML
                   ? doze_on_request(&plan, awaited)
                   : doze(&plan);
    }
    eventfd_t rousings;
    const bool roused = plan.fds[0].revents && eventfd_read(rouse_fd, &rousings) == 0;
    *attended = 0;
    for (unsigned i = 0; i < lane_count; i++) {
        atomic_fetch_sub(&tern_pml.lanes[i]->sleepers, 1);
        *attended |= (uint64_t)(events_in(tern_pml.lanes[i]) != events[i]) << i;
    }
    return roused || (news && !*attended);
}
