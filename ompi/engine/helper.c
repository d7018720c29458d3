#include "ompi/engine/helper.h"

#include "opal/runtime/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long a lane may go unpolled unless a port asks for less. A look costs about 10 us. */
#define PATIENCE_NS (10 * TERN_MILLISECOND)
/* How long to go on polling after a transfer last moved: its peer is probably about to answer. */
#define LINGER_NS (200 * TERN_MICROSECOND)
/* The longest stay in one lane while others wait. */
#define VISIT_NS (5 * TERN_MILLISECOND)
#define TEND_INTERVAL_NS (TERN_TEND_INTERVAL_MS * TERN_MILLISECOND - PATIENCE_NS)

typedef struct watch {
    tern_lane_t *lane;
    unsigned polls;
    uint64_t attended_ns; /* when `polls` was last seen to change */
} watch_t;

struct tern_helper {
    pthread_t thread;
    int alert_fd;
    atomic_bool stopping;
    unsigned lane_count;
    watch_t watches[TERN_MAX_LANES];
    /* What ends the next sleep. */
    uint64_t wake_ns;
    nfds_t fd_count;
    struct pollfd fds[1 + TERN_MAX_LANES * TERN_MAX_PORTS];
};

static void wake_by(tern_helper_t *helper, uint64_t time_ns)
{
    helper->wake_ns = tern_min(helper->wake_ns, time_ns);
}

static void wake_on(tern_helper_t *helper, int fd)
{
    helper->fds[helper->fd_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static uint64_t patience_of(const tern_lane_t *lane)
{
    uint64_t least = PATIENCE_NS;
    for (unsigned i = 0; i < lane->port_count; i++) {
        uint64_t asked = atomic_load_explicit(&lane->ports[i]->patience_ns, memory_order_relaxed);
        if (asked)
            least = tern_min(least, asked);
    }
    return least;
}

/* Polls until the lane is quiet or wanted. Returns false if there may be more to do. */
static bool drain(tern_lane_t *lane, uint64_t start_ns)
{
    uint64_t linger_until_ns = 0;
    for (;;) {
        const unsigned pieces = lane->pieces;
        const int events = tern_lane_poll(lane);
        const uint64_t now_ns = tern_now_ns();
        if (lane->pieces != pieces)
            linger_until_ns = now_ns + LINGER_NS;
        if (!events && now_ns >= linger_until_ns)
            return true;
        if (tern_lock_is_wanted(&lane->lock) || now_ns - start_ns >= VISIT_NS)
            return false;
    }
}

static void visit(tern_helper_t *helper, tern_lane_t *lane)
{
    if (atomic_load_explicit(&lane->tend_due, memory_order_relaxed))
        tern_lane_tend_now(lane);
    if (!drain(lane, tern_now_ns())) {
        /* Whoever wants the lane needs time to get it, and perhaps this core. */
        wake_by(helper, tern_lock_is_wanted(&lane->lock) ? tern_now_ns() + LINGER_NS : 0);
        return;
    }
    for (unsigned i = 0; i < lane->port_count; i++) {
        tern_port_t *port = lane->ports[i];
        if (port->prepare_wait && !port->waking_costs_peers) {
            wake_by(helper, port->prepare_wait(port, tern_now_ns()));
            wake_on(helper, port->wait_fd);
        }
    }
}

static void look_after(tern_helper_t *helper, watch_t *watch, uint64_t now_ns)
{
    tern_lane_t *lane = watch->lane;
    const uint64_t patience_ns = patience_of(lane);
    const unsigned polls = atomic_load_explicit(&lane->polls, memory_order_relaxed);
    /* The only thread attends its lane also when it sleeps on it. One of several does not know what
     * the others leave behind. */
    if (polls != watch->polls || (lane->lock.biased && lane->sleepers)) {
        watch->polls = polls;
        watch->attended_ns = now_ns;
    }
    if (now_ns - watch->attended_ns < patience_ns) {
        wake_by(helper, watch->attended_ns + patience_ns);
        return;
    }
    wake_by(helper, now_ns + patience_ns);
    if (tern_lock_try_visit(&lane->lock)) {
        lane->unattended = true;
        visit(helper, lane);
        lane->unattended = false;
        if (lane->finished && lane->sleepers)
            lane->host.rouse();
        tern_lock_end_visit(&lane->lock);
    }
}

static void sleep_until_woken(tern_helper_t *helper)
{
    const uint64_t now_ns = tern_now_ns();
    const struct timespec timeout =
        tern_timespec(helper->wake_ns > now_ns ? helper->wake_ns - now_ns : 0);
    eventfd_t alerts;
    if (ppoll(helper->fds, helper->fd_count, &timeout, NULL) > 0 && helper->fds[0].revents)
        eventfd_read(helper->alert_fd, &alerts);
}

static void *run(void *argument)
{
    tern_helper_t *helper = argument;
    uint64_t tend_ns = 0;
    tern_lock_warm_up();
    while (!atomic_load(&helper->stopping)) {
        const uint64_t now_ns = tern_now_ns();
        const bool tend = now_ns >= tend_ns;
        if (tend)
            tend_ns = now_ns + TEND_INTERVAL_NS;
        helper->wake_ns = TERN_NEVER;
        helper->fd_count = 0;
        wake_on(helper, helper->alert_fd);
        for (unsigned i = 0; i < helper->lane_count; i++) {
            if (tend)
                atomic_store_explicit(&helper->watches[i].lane->tend_due, true,
                                      memory_order_relaxed);
            look_after(helper, &helper->watches[i], now_ns);
        }
        sleep_until_woken(helper);
    }
    return NULL;
}

/* Signals are the application's, so the thread starts with all of them blocked. */
static int start_thread(tern_helper_t *helper)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&helper->thread, NULL, run, helper);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!error)
        pthread_setname_np(helper->thread, "tern-helper");
    return error;
}

tern_helper_t *tern_helper_start(tern_lane_t *const *lanes, unsigned lane_count)
{
    tern_helper_t *helper = calloc(1, sizeof *helper);
    if (!helper)
        return NULL;
    helper->lane_count = lane_count;
    for (unsigned i = 0; i < lane_count; i++)
        helper->watches[i] = (watch_t){.lane = lanes[i], .attended_ns = tern_now_ns()};

    helper->alert_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int error = helper->alert_fd < 0 ? errno : start_thread(helper);
    if (!error)
        return helper;
    if (helper->alert_fd >= 0)
        close(helper->alert_fd);
    free(helper);
    errno = error;
    return NULL;
}

void tern_helper_alert(tern_helper_t *helper)
{
    eventfd_write(helper->alert_fd, 1);
}

void tern_helper_stop(tern_helper_t *helper)
{
    atomic_store(&helper->stopping, true);
    tern_helper_alert(helper);
    pthread_join(helper->thread, NULL);
    close(helper->alert_fd);
    free(helper);
}
