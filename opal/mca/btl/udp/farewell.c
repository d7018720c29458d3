/* Closing. The last acknowledgement of a job can be lost like any other, so a closing port repeats
 * it in a farewell, which also tells the peer that the silence to come is no failure. */
#include "opal/mca/btl/udp/peer.h"

#include <poll.h>

static const uint64_t LEAST_INTERVAL_NS = 200 * TERN_MICROSECOND;
static const uint64_t LONGEST_INTERVAL_NS = 20 * TERN_MILLISECOND;

enum {
    MOST_TRIES = 10
};

void tern_udp_farewell_serve(tern_udp_peer_t *peer)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    tern_udp_retry_t *retry = &peer->farewell;
    const tern_udp_path_t *path = &peer->paths[peer->path];
    if (peer->state < TERN_UDP_LEAVING && tern_channel_is_drained(&peer->channel)) {
        peer->state = TERN_UDP_LEAVING;
        retry->due_ns = 0;
    }
    if (peer->state == TERN_UDP_GONE)
        return;
    bool has_closed =
        path->is_refused && (peer->state != TERN_UDP_CALLING || peer->path_count == 1);
    if (has_closed || (port->now_ns >= retry->due_ns && retry->tries == MOST_TRIES)) {
        tern_udp_peer_drop(peer);
    } else if (port->now_ns >= retry->due_ns) {
        /* By every path, if none has answered the latest search. */
        for (size_t i = 0; i < peer->path_count; i++)
            if (i == peer->path || peer->search.best == peer->path_count)
                tern_udp_output_add_body(&port->output, &peer->paths[i].target,
                                         tern_udp_seal_for(peer), TERN_UDP_FAREWELL,
                                         &peer->channel.inbox.next, sizeof(uint64_t), 0);
        uint64_t interval_ns = tern_round_trip_timeout(&peer->channel.sender.round_trip);
        interval_ns = tern_max(interval_ns, LEAST_INTERVAL_NS) << retry->tries++;
        retry->due_ns = port->now_ns + tern_min(interval_ns, LONGEST_INTERVAL_NS);
    }
}

bool tern_udp_take_farewell(tern_udp_peer_t *peer, const tern_udp_target_t *source,
                            const char *body, size_t bytes)
{
    uint64_t ack;
    if (bytes != sizeof ack)
        return false;
    memcpy(&ack, body, sizeof ack);
    if (ack > peer->channel.sender.sent)
        return false;
    tern_outbox_acknowledge(&peer->channel.outbox, tern_max(ack, peer->channel.outbox.acked));
    tern_udp_peer_drop(peer);
    tern_udp_output_add_body(&tern_udp_port_for(peer)->output, source, tern_udp_seal_for(peer),
                             TERN_UDP_FAREWELL_SEEN, NULL, 0, 0);
    return true;
}

static void sleep_until(const tern_udp_port_t *port, uint64_t time_ns)
{
    uint64_t now_ns = tern_now_ns();
    struct timespec timeout = tern_timespec(time_ns > now_ns ? time_ns - now_ns : 0);
    ppoll(&(struct pollfd){.fd = port->base.wait_fd, .events = POLLIN}, 1, &timeout, NULL);
}

void tern_udp_linger(tern_udp_port_t *port)
{
    port->is_closing = true;
    TERN_MAP_EACH (slot, &port->peers)
        tern_list_enrol(&port->ready, &((tern_udp_peer_t *)slot->value)->ready);

    /* Until it is gone, each peer has a deadline. */
    uint64_t end_ns = tern_now_ns() + tern_udp_seconds_ns(port, TERN_UDP_LINGER);
    uint64_t due_ns = tern_udp_prepare_wait(&port->base, tern_now_ns());
    while (port->peers.count) {
        sleep_until(port, tern_min(due_ns, end_ns));
        tern_udp_progress(&port->base);
        due_ns = tern_udp_prepare_wait(&port->base, tern_now_ns());
        if (tern_list_is_empty(&port->timed) || port->now_ns >= end_ns)
            break;
    }
    TERN_MAP_EACH (slot, &port->peers) {
        tern_udp_peer_t *peer = slot->value;
        if (!tern_channel_is_drained(&peer->channel))
            tern_udp_peer_fail(peer, "has not acknowledged the last messages to it. If it is only "
                                     "slow, raise btl_udp_linger");
    }
}
