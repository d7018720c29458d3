/* Reading the completion queue, and saying when that is next worth doing. */
#include "opal/mca/btl/fabric/port.h"

#include <rdma/fi_eq.h>
#include <stdlib.h>

enum {
    COMPLETIONS_PER_POLL = 16,
    /* With no peer, one call in this many looks for a first contact. */
    CALLS_PER_LOOK = 4096,
    /* A sleeping host polls after this fraction of the time that the port has been quiet. */
    BACKOFF_DIVISOR = 4,
};

#define SHORTEST_SLEEP_NS (20 * TERN_MICROSECOND)
/* While something may happen that would not wake the host. */
#define LONGEST_BLIND_SLEEP_NS TERN_MILLISECOND

typedef struct deferred {
    tern_link_t link;
    fabric_completion_t completion;
} deferred_t;

static void act_on(fabric_port_t *port, const fabric_completion_t *completion)
{
    const fabric_work_t *work = completion->entry.op_context;
    port->events++;
    if (TERN_LIKELY(work))
        work->complete(port, completion);
    else if (completion->error)
        fabric_note_error(port, NULL, completion->error);
}

/* For a read of the queue that returned `result`. */
static TERN_NOINLINE fabric_completion_t read_error(fabric_port_t *port, ssize_t result)
{
    struct fi_cq_err_entry failed = {0};
    if (result != -FI_EAVAIL || fi_cq_readerr(port->queue, &failed, 0) != 1)
        return (fabric_completion_t){.error = (int)-result};
    return (fabric_completion_t){{.op_context = failed.op_context, .flags = failed.flags},
                                 failed.err ? abs(failed.err) : FI_EOTHER};
}

int fabric_await(fabric_port_t *port, const fabric_work_t *work)
{
    deferred_t *deferred = calloc(1, sizeof *deferred);
    if (!deferred)
        return -1;
    fabric_completion_t *completion = &deferred->completion;
    const ssize_t result = fi_cq_read(port->queue, &completion->entry, 1);
    if (result < 0 && result != -FI_EAGAIN)
        *completion = read_error(port, result);
    if (completion->entry.op_context != work && (result > 0 || completion->error)) {
        tern_list_append(&port->deferred, &deferred->link);
        return -1;
    }
    const int error = completion->entry.op_context == work ? completion->error : -1;
    free(deferred);
    return error;
}

void fabric_deferred_destroy(fabric_port_t *port)
{
    TERN_LIST_EACH (link, &port->deferred)
        free(TERN_CONTAINER(link, deferred_t, link));
    tern_list_init(&port->deferred);
}

static TERN_NOINLINE void act_on_deferred(fabric_port_t *port)
{
    for (tern_link_t *link = port->deferred.next; link != &port->deferred; link = link->next)
        act_on(port, &TERN_CONTAINER(link, deferred_t, link)->completion);
    fabric_deferred_destroy(port);
}

static void read_queue(fabric_port_t *port)
{
    struct fi_cq_data_entry entries[COMPLETIONS_PER_POLL];
    const ssize_t count = fi_cq_read(port->queue, entries, COMPLETIONS_PER_POLL);
    for (ssize_t i = 0; i < count; i++)
        act_on(port, &(fabric_completion_t){.entry = entries[i]});
    if (TERN_UNLIKELY(count < 0 && count != -FI_EAGAIN)) {
        const fabric_completion_t failed = read_error(port, count);
        act_on(port, &failed);
    }
}

int fabric_progress(tern_port_t *base)
{
    fabric_port_t *port = fabric_port_of(base);
    const uint64_t events_before = port->events;
    port->polls++;
    if (!tern_list_is_empty(&port->waiting))
        port->events += (unsigned)fabric_flush_waiting(port);

    const uint64_t messages_before = port->stats.messages_sent;
    port->is_progressing = true;
    if (TERN_UNLIKELY(!tern_list_is_empty(&port->deferred)))
        act_on_deferred(port);
    else
        read_queue(port);
    port->is_progressing = false;
    if (port->stats.messages_sent != messages_before)
        port->events += (unsigned)fabric_flush_waiting(port);
    if (!tern_list_is_empty(&port->unposted_buffers))
        fabric_buffers_post(port);
    if (!port->peers.count && port->events == events_before)
        port->base.calls_to_skip = CALLS_PER_LOOK;
    return (int)(port->events - events_before);
}

/* Providers have timers that no descriptor shows, so there is always a deadline. */
uint64_t fabric_prepare_wait(tern_port_t *base, uint64_t now_ns)
{
    fabric_port_t *port = fabric_port_of(base);
    port->base.calls_to_skip = 0;
    struct fid *queue = &port->queue->fid;
    if (!tern_list_is_empty(&port->deferred) ||
        (base->wait_fd >= 0 && fi_trywait(port->fabric, &queue, 1) == -FI_EAGAIN))
        return now_ns;
    const uint64_t activity = port->events + port->stats.messages_sent;
    if (activity != port->activity_seen) {
        port->activity_seen = activity;
        port->active_ns = now_ns;
    }
    uint64_t sleep_ns = tern_max((now_ns - port->active_ns) / BACKOFF_DIVISOR, SHORTEST_SLEEP_NS);
    if (!tern_list_is_empty(&port->used_packets) || (base->wait_fd < 0 && port->peers.count))
        sleep_ns = tern_min(sleep_ns, LONGEST_BLIND_SLEEP_NS);
    return now_ns + tern_min(sleep_ns, TERN_TEND_INTERVAL_MS * TERN_MILLISECOND);
}
