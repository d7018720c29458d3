/* Messages over a connection. They are records in a byte stream, so those that have to wait share
 * a send, and one that is longer than the peer's buffers takes several. */
#include "opal/mca/btl/verbs/peer.h"

enum {
    MOST_SENDS_PER_RECORD = TERN_VERBS_MAX_MESSAGE_BYTES / TERN_VERBS_MIN_MESSAGE_BYTES + 1
};

static char *room_for(tern_verbs_connection_t *connection, size_t body_bytes)
{
    tern_verbs_queue_t *queue = &connection->queue;
    const size_t bytes = TERN_MAX_RECORD_PREFIX + body_bytes;
    if (!tern_verbs_queue_is_clear(queue) ||
        tern_verbs_ring_used(&queue->ring) > queue->ring.bytes / 2)
        tern_verbs_queue_advance(queue);
    return tern_verbs_queue_room(queue, bytes, MOST_SENDS_PER_RECORD);
}

/* Adds the record to the last send, if that is still waiting. */
static bool join_waiting_send(tern_verbs_queue_t *queue, const char *record, size_t bytes,
                              size_t most_bytes)
{
    tern_verbs_work_t *last = tern_verbs_queue_work(queue, queue->added - 1);
    if (!tern_verbs_queue_has_backlog(queue) || last->opcode != IBV_WR_SEND ||
        last->local + last->bytes != record || last->bytes + bytes > most_bytes)
        return false;
    last->bytes += (uint32_t)bytes;
    last->ring_end = queue->ring.head += bytes;
    return true;
}

/* The record lies at the ring's head. */
static void send_record(tern_verbs_connection_t *connection, const char *record, const char *body,
                        size_t body_bytes)
{
    tern_verbs_queue_t *queue = &connection->queue;
    const size_t bytes = (size_t)(body - record) + body_bytes;
    /* A send has to stay within a quarter of the own ring too. */
    const size_t most_bytes = tern_min(connection->peer->card.buffer_bytes, queue->ring.bytes / 4);
    queue->config.device->counts.copied_bytes += body_bytes;
    if (!join_waiting_send(queue, record, bytes, most_bytes))
        for (size_t at = 0; at < bytes; at += most_bytes)
            tern_verbs_queue_add_from_ring(
                queue, (tern_verbs_work_t){.local = record + at,
                                           .bytes = (uint32_t)tern_min(bytes - at, most_bytes),
                                           .opcode = IBV_WR_SEND});
    tern_verbs_queue_post(queue);
    tern_verbs_connection_settle(connection);
}

static void send_inline(tern_verbs_connection_t *connection, tern_header_t header, const void *body,
                        size_t bytes)
{
    char prefix[TERN_MAX_RECORD_PREFIX];
    const char *end = tern_record_write_prefix(prefix, &connection->previous, header, bytes, 0);
    struct ibv_sge parts[] = {{(uintptr_t)prefix, (uint32_t)(end - prefix), 0},
                              {(uintptr_t)body, (uint32_t)bytes, 0}};
    tern_verbs_queue_send_inline(&connection->queue, parts);
    tern_verbs_connection_settle(connection);
}

static bool send_message(tern_endpoint_t *endpoint, tern_header_t header, const void *body,
                         size_t bytes)
{
    tern_verbs_connection_t *connection = tern_verbs_peer_of(endpoint)->connection;
    if (TERN_MAX_RECORD_PREFIX + bytes <= connection->queue.config.inline_bytes &&
        tern_verbs_queue_is_clear(&connection->queue)) {
        send_inline(connection, header, body, bytes);
        return true;
    }
    char *record = room_for(connection, bytes);
    if (!record)
        return false;
    char *place = tern_record_write_prefix(record, &connection->previous, header, bytes, 0);
    tern_copy(place, body, bytes);
    send_record(connection, record, place, bytes);
    return true;
}

static void *reserve(tern_endpoint_t *endpoint, size_t *bytes)
{
    tern_verbs_connection_t *connection = tern_verbs_peer_of(endpoint)->connection;
    *bytes = tern_min(*bytes, endpoint->port->limits.max_message_bytes);
    connection->reserved = room_for(connection, *bytes);
    return connection->reserved ? connection->reserved + TERN_MAX_RECORD_PREFIX : NULL;
}

static void commit(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes)
{
    tern_verbs_connection_t *connection = tern_verbs_peer_of(endpoint)->connection;
    const char *body = tern_record_write_prefix(connection->reserved, &connection->previous, header,
                                                bytes, TERN_RECORD_HAS_ALL);
    send_record(connection, connection->reserved, body, bytes);
}

void tern_verbs_use_connection(tern_endpoint_t *endpoint)
{
    endpoint->send = send_message;
    endpoint->reserve = reserve;
    endpoint->commit = commit;
}

void tern_verbs_take_send(void *context, const struct ibv_wc *completion, const char *data)
{
    tern_verbs_port_t *port = context;
    tern_verbs_connection_t *connection = tern_map_get(&port->connections, completion->qp_num);
    if (TERN_UNLIKELY(!connection))
        return;
    tern_verbs_peer_t *peer = connection->peer;
    if (TERN_UNLIKELY(completion->status != IBV_WC_SUCCESS)) {
        tern_verbs_connection_fail(peer, ibv_wc_status_str(completion->status));
        return;
    }
    /* This may have overtaken the greeting that says so. */
    if (TERN_UNLIKELY(peer->stage == TERN_VERBS_CALLING))
        tern_verbs_peer_is_paired(peer);
    tern_record_sink_t sink = tern_verbs_sink(port, peer->endpoint.owner);
    tern_record_read(&connection->reader, &sink, data, completion->byte_len);
    port->events += sink.delivered;
    tern_verbs_check_reader(peer, &connection->reader);
}
