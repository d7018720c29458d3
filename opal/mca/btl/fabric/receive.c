/* Receive buffers, and the way from an arriving packet to its messages, in order. */
#include "opal/mca/btl/fabric/port.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHARED_BUFFERS = 4,
    LEAST_PACKETS = 2 * SHARED_BUFFERS,
    USUAL_PACKETS = 32,
};

/* A copy of a packet that has overtaken another, after its head. */
typedef struct early_packet {
    size_t bytes;
    char data[];
} early_packet_t;

static void take_records(fabric_port_t *port, fabric_peer_t *peer, const char *at, size_t bytes)
{
    const char *end = at + bytes;
    fabric_record_t record;
    while ((size_t)(end - at) >= sizeof record) {
        memcpy(&record, at, sizeof record);
        const size_t size = record.size_and_handler >> FABRIC_HANDLER_BITS;
        if (TERN_UNLIKELY(size > (size_t)(end - at) - sizeof record)) {
            if (size != FABRIC_FAREWELL)
                break;
            fabric_take_farewell(peer);
            return;
        }
        at += sizeof record;
        if (TERN_LIKELY(!port->is_closing))
            port->host->deliver(
                peer->endpoint.owner,
                (tern_header_t){record.word, record.id, (uint8_t)record.size_and_handler}, at,
                size);
        at += size;
        port->events++;
    }
    if (TERN_UNLIKELY(at != end))
        fabric_peer_fail(peer, "sent a malformed packet; its memory or the network is corrupt");
}

static void keep_early(fabric_port_t *port, const fabric_head_t *head, const char *data,
                       size_t bytes)
{
    const uint64_t key = head->sender + head->number;
    if (tern_map_get(&port->early_packets, key)) {
        port->stats.strays++;
        return;
    }
    early_packet_t *early = malloc(sizeof *early + bytes);
    if (!early || !tern_map_put(&port->early_packets, key, early)) {
        free(early);
        fabric_note_error(port, NULL, FI_ENOMEM);
        return;
    }
    early->bytes = bytes;
    memcpy(early->data, data, bytes);
    port->stats.packets_reordered++;
}

static void take_early(fabric_port_t *port, fabric_peer_t *peer)
{
    early_packet_t *early;
    while ((early = tern_map_remove(&port->early_packets,
                                    peer->card.token + (uint32_t)peer->packets_taken))) {
        port->gap_ns = 0;
        peer->packets_taken++;
        take_records(port, peer, early->data, early->bytes);
        free(early);
    }
}

static void take_packet(fabric_port_t *port, const char *data, size_t bytes)
{
    fabric_head_t head = {0};
    if (TERN_LIKELY(bytes >= sizeof head))
        memcpy(&head, data, sizeof head);
    if (TERN_UNLIKELY(bytes <= sizeof head || head.receiver != (uint32_t)port->card.token)) {
        port->stats.strays += head.receiver != (uint32_t)port->card.token;
        return;
    }
    port->stats.packets_received++;
    data += sizeof head;
    bytes -= sizeof head;

    fabric_peer_t *peer = tern_map_get(&port->peers, head.sender);
    const uint64_t expected = peer ? peer->packets_taken : 0;
    if (TERN_UNLIKELY(head.number != (uint32_t)expected)) {
        keep_early(port, &head, data, bytes);
        return;
    }
    if (TERN_LIKELY(expected))
        take_records(port, peer, data, bytes);
    else if (!(peer = fabric_take_card(port, head.sender, data, bytes)))
        return;
    peer->packets_taken++;
    if (TERN_UNLIKELY(port->early_packets.count))
        take_early(port, peer);
}

static void was_received(fabric_port_t *port, const fabric_completion_t *completion)
{
    const struct fi_cq_data_entry *entry = &completion->entry;
    fabric_buffer_t *buffer = entry->op_context;
    if (TERN_UNLIKELY(completion->error)) {
        fabric_note_error(port, NULL, completion->error);
    } else if (entry->len) {
        const char *data = port->shares_buffers ? entry->buf : buffer->data;
        take_packet(port, data, entry->len);
        buffer->arrived_bytes += entry->len;
        buffer->extent_bytes =
            tern_max(buffer->extent_bytes, (size_t)(data - buffer->data) + entry->len);
    }
    buffer->is_released |= !port->shares_buffers || entry->flags & FI_MULTI_RECV;
    if (!buffer->is_released)
        return;
    const bool is_still_written = port->shares_buffers && port->profile->releases_early &&
                                  (buffer->arrived_bytes < buffer->extent_bytes ||
                                   port->buffer_bytes - buffer->extent_bytes >= port->packet_bytes);
    if (!is_still_written)
        tern_list_append(&port->unposted_buffers, &buffer->link);
}

void fabric_buffers_post(fabric_port_t *port)
{
    void *descriptor = fabric_descriptor(port->receive_registration);
    TERN_LIST_EACH (link, &port->unposted_buffers) {
        fabric_buffer_t *buffer = TERN_CONTAINER(link, fabric_buffer_t, link);
        buffer->arrived_bytes = buffer->extent_bytes = 0;
        buffer->is_released = false;
        const struct iovec vector = {buffer->data, port->buffer_bytes};
        const struct fi_msg message = {&vector, &descriptor, 1, FI_ADDR_UNSPEC, buffer, 0};
        const ssize_t result = fi_recvmsg(
            port->endpoint, &message, FI_COMPLETION | (port->shares_buffers ? FI_MULTI_RECV : 0));
        if (result == -FI_EAGAIN)
            return;
        tern_list_remove(link);
        if (result)
            fabric_note_error(port, NULL, (int)-result);
    }
}

bool fabric_buffers_init(fabric_port_t *port, tern_reason_t *why)
{
    const size_t wanted_bytes = (size_t)port->settings[TERN_FABRIC_RECEIVE_SIZE].integer;
    const size_t packets =
        wanted_bytes ? tern_max(wanted_bytes / port->packet_bytes, LEAST_PACKETS) : USUAL_PACKETS;
    const size_t count =
        port->shares_buffers ? SHARED_BUFFERS : tern_clamp(port->info->rx_attr->size, 1, packets);
    port->buffer_bytes = (port->shares_buffers ? packets / count : 1) * port->packet_bytes;
    const size_t stride_bytes = tern_round_up(port->buffer_bytes, TERN_CACHE_LINE);
    port->buffers = calloc(count, sizeof *port->buffers);
    port->receive_memory = aligned_alloc(TERN_CACHE_LINE, count * stride_bytes);
    int error = port->buffers && port->receive_memory
                    ? fabric_register_own(port, port->receive_memory, count * stride_bytes, FI_RECV,
                                          &port->receive_registration)
                    : FI_ENOMEM;
    for (size_t i = 0; !error && i < count; i++) {
        port->buffers[i].work.complete = was_received;
        port->buffers[i].data = port->receive_memory + i * stride_bytes;
        tern_list_append(&port->unposted_buffers, &port->buffers[i].link);
    }
    fabric_buffers_post(port);
    error = error ? error : port->stray_error.code;
    if (error)
        tern_reason_add(why,
                        "cannot set up %zu bytes of receive buffers (%s); raise ulimit -l, or "
                        "lower btl_fabric_receive_size",
                        count * stride_bytes, fi_strerror(error));
    return !error;
}

void fabric_buffers_destroy(fabric_port_t *port)
{
    TERN_MAP_EACH (slot, &port->early_packets)
        free(slot->value);
    tern_map_clear(&port->early_packets);
    free(port->receive_memory);
    free(port->buffers);
}
