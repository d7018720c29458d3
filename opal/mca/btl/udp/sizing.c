/* Finding the datagram size of a path that drops large ones without a word. A path starts at the
 * size that its route promises. When the same bytes keep getting lost while receipts get through,
 * data drops to the size that every path takes, and padded hellos win back what they can. */
#include "opal/mca/btl/udp/peer.h"

static const uint64_t LEAST_WAIT_NS = 2 * TERN_MILLISECOND;
/* A size below the route's is questioned this often: loss alone can cause one. */
static const uint64_t REVIEW_INTERVAL_NS = 5 * TERN_SECOND;

enum {
    TRIES_PER_SIZE = 4
};

static void try_size(tern_udp_sizing_t *sizing, size_t bytes)
{
    sizing->trial_bytes = (uint16_t)bytes;
    sizing->retry = (tern_udp_retry_t){0};
}

static void bisect(tern_udp_peer_t *peer)
{
    tern_udp_sizing_t *sizing = &peer->sizing;
    tern_udp_port_t *port = tern_udp_port_for(peer);
    size_t proven_bytes = tern_channel_packet_bytes(&peer->channel);
    if (proven_bytes < sizing->most_bytes) {
        try_size(sizing, (proven_bytes + sizing->most_bytes + 1) / 2);
        return;
    }
    sizing->retry.due_ns = TERN_NEVER;
    sizing->ended_ns = port->now_ns;
    peer->channel.sender.suspects_size = false;
    if (proven_bytes < peer->paths[peer->path].datagram_bytes)
        tern_log(port->host->log, TERN_LOG_DETAIL,
                 "the path to rank %u drops datagrams of over %zu bytes",
                 tern_name_rank(&peer->name), proven_bytes);
}

static void start_if_due(tern_udp_peer_t *peer, uint64_t now_ns)
{
    tern_udp_sizing_t *sizing = &peer->sizing;
    size_t bytes = tern_channel_packet_bytes(&peer->channel);
    size_t route_bytes = peer->paths[peer->path].datagram_bytes;
    if (TERN_UNLIKELY(peer->channel.sender.suspects_size)) {
        tern_udp_peer_set_datagram_bytes(peer, TERN_UDP_MIN_DATAGRAM);
        sizing->most_bytes = (uint16_t)bytes;
        try_size(sizing, bytes);
    } else if (TERN_UNLIKELY(bytes < route_bytes) &&
               now_ns - sizing->ended_ns >= REVIEW_INTERVAL_NS) {
        sizing->most_bytes = (uint16_t)route_bytes;
        try_size(sizing, route_bytes);
    }
}

void tern_udp_sizing_serve(tern_udp_peer_t *peer)
{
    tern_udp_sizing_t *sizing = &peer->sizing;
    uint64_t now_ns = tern_udp_port_for(peer)->now_ns;
    if (sizing->retry.due_ns == TERN_NEVER)
        start_if_due(peer, now_ns);
    if (TERN_LIKELY(now_ns < sizing->retry.due_ns))
        return;
    if (sizing->retry.tries == TRIES_PER_SIZE) {
        sizing->most_bytes = sizing->trial_bytes - 1;
        bisect(peer);
        if (sizing->retry.due_ns == TERN_NEVER)
            return;
    }
    tern_udp_send_hello(peer, (tern_udp_trial_t){.path = peer->path, .bytes = sizing->trial_bytes});
    sizing->retry.tries++;
    sizing->retry.due_ns =
        now_ns +
        tern_max(2 * tern_round_trip_timeout(&peer->channel.sender.round_trip), LEAST_WAIT_NS);
}

/* An answer counts however late it comes, also after its size was given up on. */
void tern_udp_sizing_confirm(tern_udp_peer_t *peer, size_t bytes)
{
    tern_udp_sizing_t *sizing = &peer->sizing;
    size_t proven_bytes = tern_channel_packet_bytes(&peer->channel);
    if (bytes <= proven_bytes && bytes != sizing->trial_bytes)
        return;
    tern_udp_peer_set_datagram_bytes(peer, tern_max(bytes, proven_bytes));
    bisect(peer);
}
