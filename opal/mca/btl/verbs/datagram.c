/* The port's one datagram queue pair, and messages over it. */
#include "opal/mca/btl/verbs/peer.h"

#include "opal/reliable/faults.h"

enum {
    MOST_BURST_PACKETS = 8
};

static bool start_qp(struct ibv_qp *qp, const tern_verbs_outlet_t *outlet)
{
    struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT,
                               .qkey = TERN_VERBS_QKEY,
                               .pkey_index = outlet->pkey_index,
                               .port_num = outlet->port};
    return tern_verbs_modify(qp, &init, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) &&
           tern_verbs_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0) &&
           tern_verbs_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
}

bool tern_verbs_datagrams_open(tern_verbs_port_t *port)
{
    tern_verbs_pool_t *pool = &port->datagram_pool;
    if (!tern_verbs_pool_open(pool, &port->device, port->sizes.datagram_receives,
                              port->sizes.datagram_buffer_bytes))
        return false;
    tern_verbs_queue_config_t config = tern_verbs_queue_defaults(port);
    config.type = IBV_QPT_UD;
    config.receive_cq = pool->cq.handle;
    config.receives = port->sizes.datagram_receives;
    config.ring_bytes = port->sizes.datagram_ring_bytes;
    if (!tern_verbs_queue_open(&port->datagrams, &config))
        return false;
    pool->qp = port->datagrams.qp;
    return start_qp(pool->qp, &port->device.outlet) && tern_verbs_pool_fill(pool);
}

static char *room_for(tern_verbs_queue_t *queue, size_t bytes, size_t packets)
{
    if (!tern_verbs_queue_is_clear(queue))
        tern_verbs_queue_advance(queue);
    char *room = tern_verbs_queue_room(queue, bytes, packets);
    return room || !tern_verbs_queue_advance(queue) ? room
                                                    : tern_verbs_queue_room(queue, bytes, packets);
}

/* The datagram lies at the ring's head, all but its envelope. */
static void add_datagram(tern_verbs_port_t *port, const tern_verbs_route_t *route,
                         const tern_verbs_card_t *to, tern_verbs_kind_t kind, char *datagram,
                         size_t bytes)
{
    const tern_verbs_envelope_t envelope = {port->card.key, (uint32_t)to->key, kind};
    memcpy(datagram, &envelope, sizeof envelope);
    tern_verbs_queue_add_from_ring(
        &port->datagrams, (tern_verbs_work_t){
                              .local = datagram,
                              .bytes = (uint32_t)bytes,
                              .handle = route->handle,
                              .remote = to->datagram_qp,
                              .opcode = IBV_WR_SEND,
                              /* A closing port has to know when these have left. */
                              .signal = kind == TERN_VERBS_FAREWELL ? TERN_VERBS_SIGNAL_ALWAYS
                                                                    : TERN_VERBS_SIGNAL_IF_DUE,
                          });
}

bool tern_verbs_send_notice(tern_verbs_port_t *port, const tern_verbs_route_t *route,
                            const tern_verbs_card_t *to, tern_verbs_kind_t kind,
                            const tern_verbs_greeting_t *greeting, size_t bytes)
{
    bytes = tern_max(bytes, sizeof(tern_verbs_envelope_t) + (greeting ? sizeof *greeting : 0));
    char *datagram = room_for(&port->datagrams, bytes, 1);
    if (!datagram)
        return false;
    memset(datagram, 0, bytes);
    if (greeting)
        memcpy(datagram + sizeof(tern_verbs_envelope_t), greeting, sizeof *greeting);
    add_datagram(port, route, to, kind, datagram, bytes);
    tern_verbs_queue_post(&port->datagrams);
    return true;
}

bool tern_verbs_emit(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    tern_verbs_queue_t *queue = &port->datagrams;
    const size_t packet_bytes = tern_channel_packet_bytes(&peer->channel);
    const size_t packets = tern_min(queue->ring.bytes / 4 / packet_bytes, MOST_BURST_PACKETS);
    for (char *burst; (burst = room_for(queue, packets * packet_bytes, packets));) {
        const size_t bytes =
            tern_channel_emit(&peer->channel, port->now_ns, burst, (unsigned)packets);
        if (!bytes)
            return true;
        port->device.counts.copied_bytes += bytes;
        for (size_t at = 0; at < bytes; at += packet_bytes)
            add_datagram(port, peer->route, &peer->card, TERN_VERBS_STREAM, burst + at,
                         tern_min(packet_bytes, bytes - at));
        tern_verbs_queue_post(queue);
    }
    return false;
}

static bool take_packet(tern_verbs_peer_t *peer, const char *packet, size_t bytes)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    tern_record_sink_t sink = tern_verbs_sink(port, peer->endpoint.owner);
    peer->was_heard = true;
    peer->waited_ns = 0;
    const bool accepted = tern_channel_accept(&peer->channel, port->now_ns, packet, bytes, &sink);
    port->events += sink.delivered;
    tern_verbs_check_reader(peer, &peer->channel.inbox.reader);
    tern_verbs_peer_wake(peer);
    return accepted;
}

/* False if it is malformed. */
static bool take_body(tern_verbs_port_t *port, tern_verbs_envelope_t envelope, const char *body,
                      size_t bytes)
{
    if (envelope.kind == TERN_VERBS_STREAM || envelope.kind == TERN_VERBS_FAREWELL) {
        tern_verbs_peer_t *peer = tern_map_get(&port->peers, envelope.sender);
        /* A packet that is not taken now comes again. */
        if (!peer || peer->stage == TERN_VERBS_GONE)
            port->group.stats.strays++;
        else if (envelope.kind == TERN_VERBS_FAREWELL)
            tern_verbs_peer_drop(peer);
        else if (!port->is_probing)
            return take_packet(peer, body, bytes);
        return true;
    }
    tern_verbs_greeting_t greeting;
    if (envelope.kind > TERN_VERBS_FAREWELL || bytes < sizeof greeting)
        return false;
    memcpy(&greeting, body, sizeof greeting);
    if (!tern_verbs_card_is_sound(&greeting.card) || greeting.card.key != envelope.sender)
        return false;
    if (envelope.kind == TERN_VERBS_GREETING)
        tern_verbs_take_greeting(port, &greeting);
    else
        tern_verbs_take_probe(port, envelope.kind, &greeting.card);
    return true;
}

void tern_verbs_take_datagram(void *context, const struct ibv_wc *completion, const char *data)
{
    tern_verbs_port_t *port = context;
    tern_verbs_envelope_t envelope = {0};
    const size_t head_bytes = TERN_VERBS_GRH_BYTES + sizeof envelope;
    const double drop = port->settings[TERN_VERBS_FAULT_DROP].fraction;
    if (TERN_UNLIKELY(completion->status == IBV_WC_WR_FLUSH_ERR))
        port->datagram_pool.has_stopped = true;
    if (completion->status != IBV_WC_SUCCESS ||
        (drop > 0 && tern_random_chance(&port->fault_random, drop)))
        return;
    memcpy(&envelope, data + TERN_VERBS_GRH_BYTES, sizeof envelope);
    port->now_ns = tern_now_ns();
    if (completion->byte_len < head_bytes || envelope.receiver != (uint32_t)port->card.key)
        port->group.stats.strays++;
    else if (!take_body(port, envelope, data + head_bytes, completion->byte_len - head_bytes))
        port->group.stats.malformed++;
}

static bool is_paused(const tern_verbs_peer_t *peer)
{
    return peer->stage == TERN_VERBS_DRAINING ||
           (peer->stage == TERN_VERBS_CALLING &&
            tern_verbs_port_for(peer)->mode == TERN_VERBS_CONNECTED);
}

static void written(tern_verbs_peer_t *peer, size_t bytes)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    port->device.counts.copied_bytes += bytes;
    tern_verbs_count_message(peer);
    tern_channel_release(&peer->channel, 0);
    tern_verbs_peer_wake(peer);
}

static bool send_message(tern_endpoint_t *endpoint, tern_header_t header, const void *body,
                         size_t bytes)
{
    tern_verbs_peer_t *peer = tern_verbs_peer_of(endpoint);
    if (is_paused(peer) || !tern_outbox_make_room(&peer->channel.outbox, bytes))
        return false;
    tern_outbox_append(&peer->channel.outbox, header, body, bytes);
    written(peer, bytes);
    return true;
}

static void *reserve(tern_endpoint_t *endpoint, size_t *bytes)
{
    tern_verbs_peer_t *peer = tern_verbs_peer_of(endpoint);
    *bytes = tern_min(*bytes, endpoint->port->limits.max_message_bytes);
    return is_paused(peer) ? NULL : tern_outbox_reserve(&peer->channel.outbox, *bytes);
}

static void commit(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes)
{
    tern_verbs_peer_t *peer = tern_verbs_peer_of(endpoint);
    tern_outbox_commit(&peer->channel.outbox, header, bytes);
    written(peer, bytes);
}

void tern_verbs_use_datagrams(tern_endpoint_t *endpoint)
{
    endpoint->send = send_message;
    endpoint->reserve = reserve;
    endpoint->commit = commit;
}
