/* Polling, at a cost that follows how much the port is in use. */
#include "opal/mca/btl/udp/peer.h"

enum {
    /* With no peer, one call in this many looks for a first contact. */
    CALLS_PER_LOOK = 4096,
    /* The time that it takes to pass a peer whose deadline has not come, ten times over. */
    SCAN_NS_PER_PEER = 100,
};

/* After this long without traffic, the socket is read only so often: ranks that share a node and
 * poll each other would otherwise pay for a system call every time. */
static const uint64_t QUIET_AFTER_NS = TERN_MILLISECOND;
static const uint64_t QUIET_READ_INTERVAL_NS = 2 * TERN_MICROSECOND;

static void serve_ready(tern_udp_port_t *port)
{
    while (!tern_list_is_empty(&port->ready)) {
        tern_udp_peer_t *peer = TERN_CONTAINER(port->ready.next, tern_udp_peer_t, ready);
        tern_list_detach(&peer->ready);
        tern_udp_peer_serve(peer);
    }
    tern_udp_output_flush(&port->output);
}

static void find_due_peers(tern_udp_port_t *port)
{
    uint64_t next_ns = TERN_NEVER;
    uint64_t scan_ns = 0;
    TERN_LIST_EACH (link, &port->timed) {
        tern_udp_peer_t *peer = TERN_CONTAINER(link, tern_udp_peer_t, timed);
        scan_ns += SCAN_NS_PER_PEER;
        if (peer->due_ns <= port->now_ns)
            tern_list_enrol(&port->ready, &peer->ready);
        else
            next_ns = tern_min(next_ns, peer->due_ns);
    }
    port->due_ns = tern_max(next_ns, port->now_ns + scan_ns);
}

static void report_lack_of_memory(tern_udp_port_t *port)
{
    port->group.outgoing.out_of_memory = false;
    if (!port->is_closing)
        port->host->fail(port->host->context, "udp is out of memory for data that it has to send; "
                                              "lower btl_udp_pool_size or btl_udp_depth");
}

static TERN_NOINLINE int poll_port(tern_udp_port_t *port)
{
    uint64_t now_ns = port->now_ns = tern_now_ns();
    port->polls++;
    if (!tern_list_is_empty(&port->batching)) {
        tern_udp_release_batches(port);
        serve_ready(port);
        now_ns = port->now_ns = tern_now_ns();
    } else if (now_ns - port->heard_ns > QUIET_AFTER_NS && now_ns < port->next_read_ns) {
        return 0;
    }
    port->next_read_ns = now_ns + QUIET_READ_INTERVAL_NS;
    port->events = 0;

    /* Timers come second: the answer that one is waiting for may be in the socket. */
    bool is_due = now_ns >= port->due_ns;
    tern_udp_receive(port);
    if (is_due)
        find_due_peers(port);
    if (!tern_list_is_empty(&port->ready) || port->output.count) {
        port->now_ns = tern_now_ns();
        serve_ready(port);
    }
    if (TERN_UNLIKELY(port->group.outgoing.out_of_memory))
        report_lack_of_memory(port);
    if (!port->peers.count && !port->is_busy)
        port->calls_to_skip = CALLS_PER_LOOK;
    return port->events;
}

int tern_udp_progress(tern_port_t *base)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    if (port->calls_to_skip) {
        port->calls_to_skip--;
        return 0;
    }
    return poll_port(port);
}

uint64_t tern_udp_prepare_wait(tern_port_t *base, uint64_t now_ns)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    port->calls_to_skip = 0;
    port->next_read_ns = 0;
    if (!tern_list_is_empty(&port->batching) || !tern_list_is_empty(&port->ready))
        return now_ns;
    return tern_min(tern_list_is_empty(&port->timed) ? TERN_NEVER : port->due_ns,
                    port->faults_due_ns);
}
