/* Polling, at a cost that follows how much the port is in use. */
#include "opal/mca/btl/udp/peer.h"

#include <errno.h>

enum {
    /* With no peer, one call in this many looks for a first contact. */
    CALLS_PER_LOOK = 4096,
    /* The time that it takes to pass a peer whose deadline has not come, ten times over. */
    SCAN_NS_PER_PEER = 100,
    /* Reads of a socket in one poll, as long as they bring no message. */
    MOST_READS = 4,
};

/* The main socket is read only so often while the hotline is open, and after a time without any
 * traffic: ranks that share a node and poll each other would pay for a system call every time. */
static const uint64_t QUIET_READ_INTERVAL_NS = 3 * TERN_MICROSECOND;
static const uint64_t QUIET_AFTER_NS = TERN_MILLISECOND;

/* Handles what one read brings, and returns whether there may be more. */
TERN_INLINE bool read_from(tern_udp_port_t *port, int fd, bool expects_many)
{
    tern_udp_socket_t *udp = &port->socket;
    long count =
        expects_many ? tern_udp_socket_read_many(udp, fd) : tern_udp_socket_read_one(udp, fd);
    if (count < 0) {
        if (TERN_LIKELY(errno == EAGAIN))
            return false;
        *(fd == udp->fd ? &udp->has_errors : &port->hotline.must_close) = true;
        return true;
    }
    if (expects_many)
        port->now_ns = tern_now_ns();
    port->heard_ns = port->now_ns;
    for (long i = 0; i < count; i++)
        tern_udp_take_slot(port, &udp->sources[i], udp->slots[i].iov_base, udp->reads[i].msg_len);
    return true;
}

TERN_INLINE void read_until_delivery(tern_udp_port_t *port, int fd, bool *is_busy)
{
    int reads = 0;
    port->has_delivered = false;
    do
        *is_busy = read_from(port, fd, *is_busy);
    while (*is_busy && !port->has_delivered && ++reads < MOST_READS);
}

static TERN_NOINLINE void drain(tern_udp_port_t *port, int fd)
{
    for (unsigned reads = 0; reads < port->group.config.depth && read_from(port, fd, true);)
        reads++;
}

/* When a peer's datagrams change sockets, the older ones are read first. */
static void switch_hotline(tern_udp_port_t *port)
{
    tern_udp_hotline_t *hotline = &port->hotline;
    if (hotline->must_close) {
        tern_udp_hotline_divert(hotline);
        drain(port, hotline->fd);
        tern_udp_hotline_close(hotline);
    } else {
        tern_udp_hotline_open(hotline, &port->socket, port->settings);
        drain(port, port->socket.fd);
    }
}

TERN_INLINE void receive(tern_udp_port_t *port)
{
    tern_udp_socket_t *udp = &port->socket;
    tern_udp_hotline_t *hotline = &port->hotline;
    port->is_receiving = true;
    if (TERN_UNLIKELY(hotline->must_close || tern_udp_hotline_should_open(hotline)))
        switch_hotline(port);
    if (hotline->fd < 0 || udp->is_busy || port->now_ns >= port->next_read_ns) {
        port->next_read_ns = port->now_ns + QUIET_READ_INTERVAL_NS;
        read_until_delivery(port, udp->fd, &udp->is_busy);
    }
    if (hotline->fd >= 0)
        read_until_delivery(port, hotline->fd, &hotline->is_busy);
    if (TERN_UNLIKELY(port->has_faults))
        port->faults_due_ns = tern_faults_release(&port->faults, port->now_ns);
    port->is_receiving = false;

    tern_udp_refusal_t refusal;
    while (TERN_UNLIKELY(udp->has_errors) && tern_udp_socket_next_refusal(udp, &refusal))
        tern_udp_take_refusal(port, &refusal);
}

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
    port->events = 0;

    /* Timers come second: the answer that one is waiting for may be in the socket. */
    bool is_due = now_ns >= port->due_ns;
    receive(port);
    if (is_due)
        find_due_peers(port);
    if (!tern_list_is_empty(&port->ready) || port->output.count) {
        port->now_ns = tern_now_ns();
        serve_ready(port);
    }
    if (TERN_UNLIKELY(port->group.outgoing.out_of_memory))
        report_lack_of_memory(port);
    if (!port->peers.count && !port->socket.is_busy)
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
    /* The host sleeps on one socket. Joining two with epoll would cost what the hotline gains. */
    port->hotline.heat = 0;
    port->hotline.must_close = port->hotline.fd >= 0;
    if (port->hotline.must_close || !tern_list_is_empty(&port->batching) ||
        !tern_list_is_empty(&port->ready))
        return now_ns;
    return tern_min(tern_list_is_empty(&port->timed) ? TERN_NEVER : port->due_ns,
                    port->faults_due_ns);
}
