/* From a slot that was read to the part of the port that each datagram is for. */
#include "opal/mca/btl/udp/peer.h"

static bool discard(TERN_UNUSED void *owner, TERN_UNUSED tern_header_t header,
                    TERN_UNUSED const void *body, TERN_UNUSED size_t bytes)
{
    return true;
}

static bool take_stream(tern_udp_port_t *port, tern_udp_peer_t *peer, const char *packet,
                        size_t bytes)
{
    tern_channel_t *channel = &peer->channel;
    if (TERN_UNLIKELY(peer->state > TERN_UDP_OPEN))
        return true;
    tern_record_sink_t sink = {.deliver = port->is_closing ? discard : port->host->deliver,
                               .owner = peer->endpoint.owner,
                               .pool = &port->group.incoming};
    uint64_t acked = channel->outbox.acked;
    if (!tern_channel_accept(channel, port->now_ns, packet, bytes, &sink))
        return false;
    port->events += sink.delivered + (channel->outbox.acked != acked);
    port->has_delivered |= sink.delivered > 0;
    peer->paths[peer->path].is_refused = false;

    /* An acknowledgement alone waits for the next poll: a reply may come first and carry it. */
    if (TERN_UNLIKELY(channel->inbox.reader.broken))
        tern_udp_peer_fail(peer, "sent a message that is corrupt, or for which there is no memory");
    else if (tern_channel_has_backlog(channel) || port->is_closing)
        tern_list_enrol(&port->ready, &peer->ready);
    else
        tern_udp_peer_schedule(peer);
    return true;
}

/* False if the datagram is malformed. `peer` is NULL only for a hello. */
static bool take_control(tern_udp_port_t *port, tern_udp_peer_t *peer, unsigned kind,
                         const tern_sockaddr_t *address, const char *body, size_t bytes)
{
    tern_udp_target_t source = tern_udp_target_of(address);
    switch (kind) {
    case TERN_UDP_HELLO:
        return tern_udp_take_hello(port, &source, body, bytes);
    case TERN_UDP_WELCOME:
        return tern_udp_take_welcome(peer, body, bytes);
    case TERN_UDP_FAREWELL:
        return tern_udp_take_farewell(peer, &source, body, bytes);
    case TERN_UDP_FAREWELL_SEEN:
        if (bytes || peer->state < TERN_UDP_LEAVING)
            return false;
        tern_udp_peer_drop(peer);
        return true;
    default:
        return false;
    }
}

void tern_udp_take_datagram(void *context, const void *source, const char *datagram, size_t bytes)
{
    tern_udp_port_t *port = context;
    tern_reliable_stats_t *stats = &port->group.stats;
    tern_udp_envelope_t envelope;
    memcpy(&envelope, datagram, sizeof envelope);
    tern_udp_peer_t *peer =
        tern_map_get(&port->peers, tern_udp_sender_key(envelope.key, port->card.key));
    if (envelope.kind == TERN_UDP_HELLO ? envelope.key != port->card.key : !peer) {
        stats->strays++;
        return;
    }
    const char *body = datagram + sizeof envelope;
    size_t body_bytes = bytes - sizeof envelope;
    if (envelope.kind == TERN_UDP_STREAM
            ? take_stream(port, peer, body, body_bytes)
            : take_control(port, peer, envelope.kind, source, body, body_bytes))
        tern_traffic_count(&stats->received, bytes);
    else
        stats->malformed++;
}

void tern_udp_take_slot(tern_udp_port_t *port, const tern_sockaddr_t *source, const char *data,
                        size_t bytes)
{
    do {
        tern_udp_envelope_t envelope = {0};
        if (bytes >= sizeof envelope)
            memcpy(&envelope, data, sizeof envelope);
        if (envelope.bytes < sizeof envelope || envelope.bytes > bytes) {
            port->group.stats.malformed++;
            return;
        }
        if (TERN_UNLIKELY(port->has_faults))
            tern_faults_pass(&port->faults, port->now_ns, source, data, envelope.bytes);
        else
            tern_udp_take_datagram(port, source, data, envelope.bytes);
        data += envelope.bytes;
        bytes -= envelope.bytes;
    } while (bytes);
}
