/* Polling, at a cost that follows how much the port is in use. */
#include "opal/mca/btl/udp/peer.h"

enum {
    /* With no peer, one call in this many looks for a first contact. */
    CALLS_PER_LOOK = 16384,
    /* The time that it takes to pass a peer whose deadline has not come, ten times over. */
    SCAN_NS_PER_PEER = 100,
    /* Reads of a socket in one poll, as long as they bring no message. */
    MOST_READS = 4,
};

/* After a time without traffic the sockets are read only so often: ranks that share a node and poll
 * each other would pay for a system call every time. */
static const uint64_t QUIET_AFTER_NS = TERN_MILLISECOND;
static const uint64_t QUIET_READ_INTERVAL_NS = 3 * TERN_MICROSECOND;
/* The same for the main socket, while it is idle beside an open hotline. */
static const uint64_t MAIN_READ_INTERVAL_NS = 10 * TERN_MICROSECOND;

/* Each way of reading handles what it finds, and returns whether there may be more. */

TERN_INLINE bool note_failure(tern_udp_port_t *port, int fd, long result)
{
    if (TERN_LIKELY(result == -EAGAIN))
        return false;
    *(fd == port->socket.fd ? &port->socket.has_errors : &port->hotline.must_close) = true;
    return true;
}

static bool read_many(tern_udp_port_t *port, int fd)
{
    tern_udp_socket_t *udp = &port->socket;
    bool skips_first = fd != udp->fd && port->hotline.has_peeked;
    long count = tern_udp_socket_read_many(udp, fd, skips_first);
    if (count < 0)
        return note_failure(port, fd, count);
    if (skips_first)
        port->hotline.has_peeked = false;
    if (count > skips_first)
        port->heard_ns = port->now_ns = tern_now_ns();
    for (long i = skips_first; i < count; i++)
        tern_udp_take_slot(port, &udp->sources[i], udp->slots[i].iov_base, udp->reads[i].msg_len);
    return count > skips_first;
}

/* On the hotline this only peeks. Freeing the datagram takes the kernel 0.1 us, which the next
 * read spends after the application has had the message, and has perhaps replied. */
TERN_INLINE bool read_one(tern_udp_port_t *port, int fd, bool is_hotline)
{
    tern_udp_socket_t *udp = &port->socket;
    long count = tern_udp_socket_read_one(udp, fd, is_hotline ? MSG_PEEK : 0,
                                          is_hotline ? NULL : udp->sources);
    if (count < 0)
        return note_failure(port, fd, count);
    port->hotline.has_peeked |= is_hotline;
    port->heard_ns = port->now_ns;
    tern_udp_take_slot(port, is_hotline ? &port->hotline.address : udp->sources,
                       udp->slots[0].iov_base, udp->reads[0].msg_len);
    return true;
}

TERN_INLINE void read_until_delivery(tern_udp_port_t *port, bool is_hotline)
{
    int fd = is_hotline ? port->hotline.fd : port->socket.fd;
    bool *is_busy = is_hotline ? &port->hotline.is_busy : &port->socket.is_busy;
    int reads = 0;
    port->has_delivered = false;
    do
        *is_busy = *is_busy ? read_many(port, fd) : read_one(port, fd, is_hotline);
    while (*is_busy && !port->has_delivered && ++reads < MOST_READS);
}

static void drain(tern_udp_port_t *port, int fd)
{
    for (unsigned reads = 0; fd >= 0 && reads < port->group.config.depth && read_many(port, fd);)
        reads++;
}

/* When a peer's datagrams change sockets, the older ones are read first. */
static TERN_NOINLINE void switch_hotline(tern_udp_port_t *port)
{
    tern_udp_hotline_t *hotline = &port->hotline;
    if (hotline->must_close) {
        tern_udp_hotline_divert(hotline);
        drain(port, hotline->fd);
        tern_udp_hotline_close(hotline);
    } else {
        tern_udp_hotline_open(hotline, &port->socket, port->settings);
        drain(port, port->socket.fd);
        /* Until it was connected, anybody's may have come here. */
        drain(port, hotline->fd);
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
        port->next_read_ns =
            port->now_ns + (hotline->fd < 0 ? QUIET_READ_INTERVAL_NS : MAIN_READ_INTERVAL_NS);
        read_until_delivery(port, false);
    }
    if (hotline->fd >= 0)
        read_until_delivery(port, true);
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

int tern_udp_progress(tern_port_t *base)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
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
        port->base.calls_to_skip = CALLS_PER_LOOK;
    return port->events;
}

uint64_t tern_udp_prepare_wait(tern_port_t *base, uint64_t now_ns)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    port->base.calls_to_skip = 0;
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
