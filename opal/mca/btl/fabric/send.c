/* The endpoint's operations, and when a packet leaves. A lone message goes at once. Messages that
 * follow it closely share a packet, which goes when it is full or at the next `progress`. */
#include "opal/class/copy.h"
#include "opal/mca/btl/fabric/port.h"

/* After a longer pause, waiting for company would save little. */
#define PAUSE_NS (5 * TERN_MICROSECOND)
/* A batch that waited this long was left behind by an application that went off to compute. */
#define STRANDED_NS (300 * TERN_MICROSECOND)
#define PATIENCE_NS TERN_MILLISECOND

enum {
    MOST_UNBATCHED = 64,
    PROMPT_BATCHES_TO_TRUST = 16,
};

void fabric_peer_wait(fabric_peer_t *peer)
{
    fabric_port_t *port = fabric_port_for(peer);
    tern_list_enrol(&port->waiting, &peer->waiting);
    port->wanted_help = true;
    if (port->is_closing || atomic_load_explicit(&port->base.patience_ns, memory_order_relaxed))
        return;
    atomic_store_explicit(&port->base.patience_ns, PATIENCE_NS, memory_order_relaxed);
    port->host->alert(port->host->context);
}

static void extend_run(fabric_port_t *port, fabric_peer_t *peer)
{
    peer->run_polls = port->polls;
    peer->run_ns = tern_now_ns();
}

void fabric_begin_run(fabric_peer_t *peer)
{
    peer->run = 1;
    extend_run(fabric_port_for(peer), peer);
}

/* For a message that is alone in its packet. */
static TERN_NOINLINE void send_or_start_batch(fabric_peer_t *peer)
{
    fabric_port_t *port = fabric_port_for(peer);
    if (port->is_progressing) {
        tern_list_enrol(&port->waiting, &peer->waiting);
        return;
    }
    const uint64_t now_ns = peer->run_polls == port->polls ? tern_now_ns() : TERN_NEVER;
    if (now_ns - peer->run_ns > PAUSE_NS)
        peer->run = 0;
    if (peer->run++ < port->unbatched) {
        fabric_peer_flush(peer);
        extend_run(port, peer);
    } else {
        port->batch_ns = now_ns;
        fabric_peer_wait(peer);
    }
}

static TERN_NOINLINE bool renew_packet(fabric_peer_t *peer)
{
    /* A batch that fills packets is not one that the application left behind. */
    if (peer->open)
        fabric_port_for(peer)->batch_ns = 0;
    return fabric_packet_begin(peer);
}

TERN_INLINE bool make_room(fabric_peer_t *peer, size_t bytes)
{
    return TERN_LIKELY((size_t)(peer->end - peer->cursor) >= sizeof(fabric_record_t) + bytes) ||
           renew_packet(peer);
}

TERN_INLINE void write_record(fabric_peer_t *peer, tern_header_t header, size_t size)
{
    const fabric_record_t record = {header.word, header.id,
                                    (uint32_t)size << FABRIC_HANDLER_BITS | header.handler};
    memcpy(peer->cursor, &record, sizeof record);
    peer->cursor += sizeof record;
}

static void commit(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes)
{
    fabric_peer_t *peer = fabric_peer_of(endpoint);
    fabric_port_t *port = fabric_port_for(peer);
    write_record(peer, header, bytes);
    peer->cursor += bytes;
    port->stats.messages_sent++;
    if (bytes > port->packet_bytes / 2)
        fabric_peer_flush(peer);
    else if (tern_list_is_empty(&peer->waiting))
        send_or_start_batch(peer);
}

static void *reserve(tern_endpoint_t *endpoint, size_t *bytes)
{
    fabric_peer_t *peer = fabric_peer_of(endpoint);
    *bytes = tern_min(*bytes, endpoint->port->limits.max_message_bytes);
    return make_room(peer, *bytes) ? peer->cursor + sizeof(fabric_record_t) : NULL;
}

static bool send_message(tern_endpoint_t *endpoint, tern_header_t header, const void *body,
                         size_t bytes)
{
    fabric_peer_t *peer = fabric_peer_of(endpoint);
    /* What a peer that has left would have been told matters to nobody. */
    if (TERN_UNLIKELY(!make_room(peer, bytes)))
        return peer->state == FABRIC_LEFT;
    tern_copy(peer->cursor + sizeof(fabric_record_t), body, bytes);
    commit(endpoint, header, bytes);
    return true;
}

bool fabric_send_farewell(fabric_peer_t *peer)
{
    if (!make_room(peer, 0))
        return false;
    write_record(peer, (tern_header_t){0}, FABRIC_FAREWELL);
    fabric_peer_flush(peer);
    return true;
}

void fabric_endpoint_init(fabric_peer_t *peer, fabric_port_t *port)
{
    peer->endpoint = (tern_endpoint_t){
        .send = send_message, .reserve = reserve, .commit = commit, .port = &port->base};
    tern_list_init(&peer->waiting);
    tern_list_init(&peer->backlog);
    tern_list_init(&peer->watched);
}

/* Where the application computes after a few sends, the last would wait for the helper thread every
 * time, so more of each run leave alone. */
static void judge_batch(fabric_port_t *port)
{
    const bool was_stranded = tern_now_ns() - port->batch_ns >= STRANDED_NS;
    port->batch_ns = 0;
    if (!was_stranded && ++port->prompt_batches < PROMPT_BATCHES_TO_TRUST)
        return;
    port->prompt_batches = 0;
    port->unbatched = (unsigned)tern_clamp(was_stranded ? port->unbatched * 2 : port->unbatched / 2,
                                           1, MOST_UNBATCHED);
}

int fabric_flush_waiting(fabric_port_t *port)
{
    int posted = 0;
    TERN_LIST_EACH (link, &port->waiting)
        posted += fabric_peer_flush(TERN_CONTAINER(link, fabric_peer_t, waiting));
    if (port->batch_ns)
        judge_batch(port);
    return posted;
}
