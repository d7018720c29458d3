/* The endpoint's operations, and when a message leaves: a lone one at once, and those that follow
 * it closely in a batch, which goes when it fills a burst or at the next `progress`. */
#include "opal/mca/btl/udp/peer.h"

/* A longer pause than a send takes: waiting for company would save little. */
static const uint64_t PAUSE_NS = 5 * TERN_MICROSECOND;
/* A batch that waited this long was left behind by an application that went off to compute. */
static const uint64_t STRANDED_NS = 300 * TERN_MICROSECOND;

enum {
    /* A message of this size pays for its own system call. */
    LARGE_BYTES = 32 * 1024,
    MOST_UNBATCHED = 64,
    /* Sending one more message of each run by itself costs, over this many, one stranded batch. */
    PROMPT_BATCHES_TO_TRUST = 256,
};

static tern_udp_peer_t *peer_of(tern_endpoint_t *endpoint)
{
    return TERN_CONTAINER(endpoint, tern_udp_peer_t, endpoint);
}

static size_t burst_bytes(const tern_udp_peer_t *peer)
{
    return (size_t)peer->burst_packets * peer->channel.sender.payload_bytes;
}

static void transmit(tern_udp_port_t *port, tern_udp_peer_t *peer, size_t kept_bytes)
{
    tern_channel_release(&peer->channel, kept_bytes);
    /* The first burst does not wait for the bookkeeping. */
    if (peer->state == TERN_UDP_OPEN && tern_udp_peer_emit(peer))
        tern_udp_output_flush(&port->output);
    tern_udp_peer_serve(peer);
    tern_udp_output_flush(&port->output);
}

static void close_batch(tern_udp_peer_t *peer)
{
    peer->batch.full_at = 0;
    peer->batch.run = 0;
    tern_list_detach(&peer->batch.link);
}

static void open_batch(tern_udp_port_t *port, tern_udp_peer_t *peer)
{
    peer->batch.full_at = peer->channel.sender.released + burst_bytes(peer);
    peer->batch.since_ns = port->now_ns;
    tern_list_enrol(&port->batching, &peer->batch.link);
    tern_udp_want_help(port);
}

/* Decides for a message that starts or fills a batch, or is too large for one. */
static TERN_NOINLINE void dispatch(tern_udp_peer_t *peer, size_t bytes)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    tern_udp_batch_t *batch = &peer->batch;
    if (port->is_receiving) {
        tern_channel_release(&peer->channel, 0);
        tern_list_enrol(&port->ready, &peer->ready);
        return;
    }
    port->heard_ns = port->now_ns = tern_now_ns();
    if (bytes >= LARGE_BYTES) {
        close_batch(peer);
        transmit(port, peer, 0);
    } else if (batch->full_at) {
        transmit(port, peer, tern_channel_unreleased_bytes(&peer->channel) % burst_bytes(peer));
        open_batch(port, peer);
    } else {
        if (batch->polls != port->polls || port->now_ns - batch->since_ns > PAUSE_NS)
            batch->run = 0;
        if (batch->run++ < port->unbatched) {
            transmit(port, peer, 0);
            batch->polls = port->polls;
            batch->since_ns = tern_now_ns();
        } else {
            open_batch(port, peer);
        }
    }
}

TERN_INLINE void written(tern_udp_peer_t *peer, size_t bytes)
{
    if (peer->channel.outbox.end >= peer->batch.full_at || bytes >= LARGE_BYTES)
        dispatch(peer, bytes);
}

static bool send_message(tern_endpoint_t *endpoint, tern_header_t header, const void *body,
                         size_t bytes)
{
    tern_udp_peer_t *peer = peer_of(endpoint);
    if (TERN_UNLIKELY(!tern_outbox_make_room(&peer->channel.outbox, bytes)))
        return false;
    tern_outbox_append(&peer->channel.outbox, header, body, bytes);
    written(peer, bytes);
    return true;
}

static void *reserve(tern_endpoint_t *endpoint, size_t *bytes)
{
    *bytes = tern_min(*bytes, endpoint->port->limits.max_message_bytes);
    return tern_outbox_reserve(&peer_of(endpoint)->channel.outbox, *bytes);
}

static void commit(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes)
{
    tern_outbox_commit(&peer_of(endpoint)->channel.outbox, header, bytes);
    written(peer_of(endpoint), bytes);
}

void tern_udp_endpoint_init(tern_endpoint_t *endpoint, tern_udp_port_t *port)
{
    *endpoint = (tern_endpoint_t){
        .send = send_message, .reserve = reserve, .commit = commit, .port = &port->base};
}

/* An application that sends a few messages and then computes would have the last of them wait for
 * the helper thread each time. Such runs are learnt, and leave unbatched. */
static void learn(tern_udp_port_t *port, uint64_t waited_ns)
{
    if (waited_ns >= STRANDED_NS) {
        port->unbatched = (unsigned)tern_min(2 * (size_t)port->unbatched, MOST_UNBATCHED);
        port->prompt_batches = 0;
    } else if (++port->prompt_batches == PROMPT_BATCHES_TO_TRUST) {
        port->unbatched = (unsigned)tern_max(port->unbatched / 2, 1);
        port->prompt_batches = 0;
    }
}

void tern_udp_release_batches(tern_udp_port_t *port)
{
    uint64_t latest_ns = 0;
    TERN_LIST_EACH (link, &port->batching) {
        tern_udp_peer_t *peer = TERN_CONTAINER(link, tern_udp_peer_t, batch.link);
        latest_ns = tern_max(latest_ns, peer->batch.since_ns);
        close_batch(peer);
        tern_channel_release(&peer->channel, 0);
        tern_list_enrol(&port->ready, &peer->ready);
    }
    learn(port, port->now_ns - latest_ns);
}
