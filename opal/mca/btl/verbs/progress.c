/* Polling and sleeping. */
#include "opal/mca/btl/verbs/peer.h"

enum {
    /* With no peer, one call in this many looks for a first contact. */
    CALLS_PER_LOOK = 1024,
    /* Keeps the search for due peers to a small share of the time, however many there are. */
    SCAN_NS_PER_PEER = 100,
};

static const uint64_t PATIENCE_NS = TERN_MILLISECOND;

void tern_verbs_want_help(tern_verbs_port_t *port)
{
    port->wanted_help = true;
    if (port->is_closing || atomic_load_explicit(&port->base.patience_ns, memory_order_relaxed))
        return;
    atomic_store_explicit(&port->base.patience_ns, PATIENCE_NS, memory_order_relaxed);
    port->host->alert(port->host->context);
}

static bool discard(TERN_UNUSED void *owner, TERN_UNUSED tern_header_t header,
                    TERN_UNUSED const void *body, TERN_UNUSED size_t bytes)
{
    return true;
}

tern_record_sink_t tern_verbs_sink(tern_verbs_port_t *port, void *owner)
{
    return (tern_record_sink_t){
        .deliver = port->is_closing ? discard : port->host->deliver,
        .owner = owner,
        .pool = &port->group.incoming,
    };
}

static void report_outcomes(tern_verbs_port_t *port)
{
    while (!tern_list_is_empty(&port->outcomes)) {
        tern_verbs_outcome_t *outcome =
            TERN_CONTAINER(port->outcomes.next, tern_verbs_outcome_t, link);
        tern_rma_t *rma = TERN_CONTAINER(outcome, tern_rma_t, scratch);
        tern_list_remove(&outcome->link);
        port->events++;
        rma->done(rma, outcome->succeeded);
    }
}

static void find_due_peers(tern_verbs_port_t *port)
{
    uint64_t next_ns = TERN_NEVER;
    uint64_t earliest_scan_ns = port->now_ns;
    TERN_LIST_EACH (link, &port->timed) {
        tern_verbs_peer_t *peer = TERN_CONTAINER(link, tern_verbs_peer_t, timed);
        earliest_scan_ns += SCAN_NS_PER_PEER;
        if (peer->due_ns > port->now_ns)
            next_ns = tern_min(next_ns, peer->due_ns);
        else
            tern_list_enrol(&port->ready, &peer->ready);
    }
    port->due_ns = tern_max(next_ns, earliest_scan_ns);
}

static void serve_peers(tern_verbs_port_t *port)
{
    port->now_ns = tern_now_ns();
    if (port->now_ns >= port->due_ns)
        find_due_peers(port);
    while (!tern_list_is_empty(&port->ready)) {
        tern_verbs_peer_t *peer = TERN_CONTAINER(port->ready.next, tern_verbs_peer_t, ready);
        tern_verbs_peer_serve(peer);
        /* It found the datagram queue full, and has gone to the back. */
        if (!tern_list_is_empty(&peer->ready))
            return;
    }
}

int tern_verbs_progress(tern_port_t *base)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    port->events = 0;
    port->is_receiving = true;
    int completions = 0;
    if (port->shared_pool.shared)
        completions += tern_verbs_pool_drain(&port->shared_pool, tern_verbs_take_send, port);
    completions += tern_verbs_pool_drain(&port->datagram_pool, tern_verbs_take_datagram, port);
    TERN_LIST_EACH (link, &port->active)
        completions +=
            tern_verbs_connection_advance(TERN_CONTAINER(link, tern_verbs_connection_t, active));
    if (tern_verbs_queue_awaits_completion(&port->datagrams))
        completions += tern_verbs_queue_advance(&port->datagrams);
    report_outcomes(port);
    port->is_receiving = false;

    if (!tern_list_is_empty(&port->ready) || !tern_list_is_empty(&port->timed))
        serve_peers(port);
    if (!port->peers.count && !completions)
        port->base.calls_to_skip = CALLS_PER_LOOK;
    return port->events ? port->events : completions;
}

uint64_t tern_verbs_prepare_wait(tern_port_t *base, uint64_t now_ns)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    port->base.calls_to_skip = 0;
    tern_verbs_take_wakeups(&port->device);
    bool must_poll = tern_verbs_cq_arm(&port->datagram_pool.cq);
    must_poll |= tern_verbs_cq_arm(&port->shared_pool.cq);
    if (tern_verbs_queue_awaits_completion(&port->datagrams))
        must_poll |= tern_verbs_cq_arm(&port->datagrams.cq);
    TERN_LIST_EACH (link, &port->active) {
        tern_verbs_queue_t *queue = &TERN_CONTAINER(link, tern_verbs_connection_t, active)->queue;
        /* A send may have taken the completion that a staged put was waiting for. */
        must_poll |= !tern_verbs_queue_awaits_completion(queue) || tern_verbs_cq_arm(&queue->cq);
    }
    if (must_poll || !tern_list_is_empty(&port->ready) || !tern_list_is_empty(&port->outcomes))
        return now_ns;
    return tern_list_is_empty(&port->timed) ? TERN_NEVER : port->due_ns;
}
