/* Outgoing packets: their memory, and their way from open through the backlog to the provider. The
 * pool grows on demand and each peer's share is capped, so a peer that stalls starves no other. */
#include "opal/mca/btl/fabric/port.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_PACKETS = 4
};

static fabric_packet_t *packet_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, fabric_packet_t, link);
}

/* Returns a positive fi_errno, or 0. */
static int add_spare(fabric_port_t *port)
{
    fabric_packet_t *packet = aligned_alloc(
        TERN_CACHE_LINE, tern_round_up(sizeof *packet + port->packet_bytes, TERN_CACHE_LINE));
    if (!packet)
        return FI_ENOMEM;
    const int error =
        fabric_register_own(port, packet->data, port->packet_bytes, FI_SEND, &packet->registration);
    if (error) {
        free(packet);
        return error;
    }
    tern_list_append(&port->spare_packets, &packet->link);
    port->spare_count++;
    return 0;
}

static void free_packet(tern_link_t *link)
{
    tern_list_remove(link);
    free(packet_at(link));
}

bool fabric_packets_init(fabric_port_t *port, tern_reason_t *why)
{
    int error = 0;
    while (!error && port->spare_count < KEPT_PACKETS)
        error = add_spare(port);
    if (error)
        tern_reason_add(why, "cannot set up its send buffers (%s); check ulimit -l",
                        fi_strerror(error));
    return !error;
}

/* A peer's worth stays, since registering is slow. */
void fabric_packets_trim(fabric_port_t *port)
{
    TERN_LIST_EACH (link, &port->spare_packets) {
        if (port->spare_count <= KEPT_PACKETS + port->depth ||
            !fabric_unregister(packet_at(link)->registration))
            return;
        free_packet(link);
        port->spare_count--;
    }
}

static void for_each_packet(fabric_port_t *port, void (*act)(tern_link_t *link))
{
    tern_link_t *lists[] = {&port->spare_packets, &port->used_packets, &port->abandoned_packets};
    for (size_t i = 0; i < TERN_COUNT(lists); i++)
        TERN_LIST_EACH (link, lists[i])
            act(link);
}

static void unregister_packet(tern_link_t *link)
{
    fabric_unregister(packet_at(link)->registration);
}

void fabric_packets_unregister(fabric_port_t *port)
{
    for_each_packet(port, unregister_packet);
}

void fabric_packets_destroy(fabric_port_t *port)
{
    for_each_packet(port, free_packet);
}

fabric_packet_t *fabric_packet_borrow(fabric_port_t *port)
{
    if (!port->spare_count && add_spare(port))
        return NULL;
    /* The latest is the likeliest to be in the CPU's cache. */
    tern_link_t *link = port->spare_packets.prev;
    tern_list_remove(link);
    port->spare_count--;
    tern_list_append(&port->used_packets, link);
    return packet_at(link);
}

void fabric_packet_return(fabric_port_t *port, fabric_packet_t *packet)
{
    tern_list_remove(&packet->link);
    tern_list_append(&port->spare_packets, &packet->link);
    port->spare_count++;
}

static void retire(fabric_port_t *port, fabric_packet_t *packet)
{
    packet->peer->packets--;
    fabric_packet_return(port, packet);
}

static void was_sent(fabric_port_t *port, const fabric_completion_t *completion)
{
    fabric_packet_t *packet = completion->entry.op_context;
    fabric_peer_t *peer = packet->peer;
    peer->stalled_ns = 0;
    retire(port, packet);
    if (TERN_UNLIKELY(completion->error))
        fabric_note_error(port, peer, completion->error);
}

ssize_t fabric_packet_transmit(const fabric_peer_t *peer, fabric_packet_t *packet)
{
    const struct iovec vector = {packet->data, packet->bytes};
    void *descriptor = fabric_descriptor(packet->registration);
    const struct fi_msg message = {&vector, &descriptor, 1, peer->address, packet, 0};
    return fi_sendmsg(fabric_port_for(peer)->endpoint, &message,
                      FI_COMPLETION | FI_TRANSMIT_COMPLETE);
}

/* False when the provider has no room. */
static bool post(fabric_port_t *port, fabric_peer_t *peer, fabric_packet_t *packet)
{
    /* Closing discards what the provider still holds, so the last packets are seen to arrive. */
    const bool injects = packet->bytes <= port->inject_bytes && !port->is_closing;
    const ssize_t result =
        injects ? fi_inject(port->endpoint, packet->data, packet->bytes, peer->address)
        : port->is_closing
            ? fabric_packet_transmit(peer, packet)
            : fi_send(port->endpoint, packet->data, packet->bytes,
                      fabric_descriptor(packet->registration), peer->address, packet);
    if (TERN_UNLIKELY(result == -FI_EAGAIN)) {
        port->stats.retries++;
        return false;
    }
    peer->stalled_ns = 0;
    port->stats.packets_sent++;
    port->stats.packets_injected += injects;
    port->stats.bytes_sent += packet->bytes;
    tern_list_remove(&packet->queued);
    if (injects || result)
        retire(port, packet);
    if (TERN_UNLIKELY(result))
        fabric_note_error(port, peer, (int)-result);
    return true;
}

static int post_backlog(fabric_port_t *port, fabric_peer_t *peer)
{
    int posted = 0;
    while (!tern_list_is_empty(&peer->backlog) &&
           post(port, peer, TERN_CONTAINER(peer->backlog.next, fabric_packet_t, queued)))
        posted++;
    return posted;
}

static void seal(fabric_peer_t *peer)
{
    fabric_packet_t *packet = peer->open;
    const fabric_head_t head = {fabric_port_for(peer)->card.token, (uint32_t)peer->card.token,
                                (uint32_t)peer->packets_sealed++};
    memcpy(packet->data, &head, sizeof head);
    packet->bytes = (size_t)(peer->cursor - packet->data);
    tern_list_append(&peer->backlog, &packet->queued);
    peer->open = NULL;
    peer->cursor = peer->end = NULL;
}

int fabric_peer_flush(fabric_peer_t *peer)
{
    fabric_port_t *port = fabric_port_for(peer);
    int posted = post_backlog(port, peer);
    /* While it would only wait, the open packet may as well go on filling. */
    if (peer->open && tern_list_is_empty(&peer->backlog)) {
        seal(peer);
        posted += post_backlog(port, peer);
    }
    if (TERN_LIKELY(tern_list_is_empty(&peer->backlog)))
        tern_list_detach(&peer->waiting);
    else
        fabric_peer_wait(peer);
    return posted;
}

bool fabric_packet_begin(fabric_peer_t *peer)
{
    fabric_port_t *port = fabric_port_for(peer);
    if (peer->open) {
        seal(peer);
        post_backlog(port, peer);
    }
    fabric_packet_t *packet = peer->state == FABRIC_OPEN && peer->packets < port->depth
                                  ? fabric_packet_borrow(port)
                                  : NULL;
    if (!packet)
        return false;
    packet->work.complete = was_sent;
    packet->peer = peer;
    peer->packets++;
    peer->open = packet;
    peer->cursor = packet->data + sizeof(fabric_head_t);
    peer->end = packet->data + port->packet_bytes;
    return true;
}

void fabric_peer_silence(fabric_peer_t *peer, fabric_peer_state_t state)
{
    fabric_port_t *port = fabric_port_for(peer);
    if (peer->open)
        retire(port, peer->open);
    TERN_LIST_EACH (link, &peer->backlog)
        retire(port, TERN_CONTAINER(link, fabric_packet_t, queued));
    tern_list_init(&peer->backlog);
    tern_list_detach(&peer->waiting);
    tern_list_detach(&peer->watched);
    peer->open = NULL;
    peer->cursor = peer->end = NULL;
    peer->state = state;
}
