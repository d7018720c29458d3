#include "opal/mca/btl/verbs/peer.h"

#include <stdlib.h>

bool tern_verbs_card_is_sound(tern_verbs_card_t *card)
{
    const size_t mtu_bytes = card->site.mtu_bytes;
    card->host[sizeof card->host - 1] = '\0';
    return card->version == TERN_WIRE_VERSION && card->site.network < TERN_VERBS_NETWORK_COUNT &&
           mtu_bytes >= TERN_VERBS_MIN_MTU && mtu_bytes <= TERN_VERBS_MAX_MTU &&
           card->window_bytes >= mtu_bytes && card->window_bytes <= TERN_MAX_WINDOW_BYTES &&
           card->buffer_bytes >= TERN_VERBS_MIN_MESSAGE_BYTES;
}

static void init(tern_verbs_peer_t *peer, tern_verbs_port_t *port)
{
    tern_list_init(&peer->ready);
    tern_list_init(&peer->timed);
    peer->endpoint.port = &port->base;
    tern_verbs_use_datagrams(&peer->endpoint);
    tern_channel_init(&peer->channel, &port->group,
                      tern_min(peer->card.window_bytes, port->card.window_bytes), 0);
    tern_channel_set_packet_bytes(&peer->channel,
                                  tern_verbs_path_mtu(&port->card.site, &peer->card.site));
}

tern_verbs_peer_t *tern_verbs_peer_meet(tern_verbs_port_t *port, const tern_name_t *name,
                                        const tern_verbs_card_t *card, tern_reason_t *why)
{
    tern_verbs_peer_t *peer = tern_map_get(&port->peers, card->key);
    const tern_verbs_route_t *route = peer ? NULL : tern_verbs_route_to(port, card, why);
    if (!route)
        return peer;

    if (tern_map_reserve(&port->peers))
        peer = malloc(sizeof *peer);
    if (peer) {
        *peer = (tern_verbs_peer_t){.route = route, .name = *name, .card = *card};
        init(peer, port);
    }
    if (!peer || !port->host->admit(port->host->context, &peer->endpoint, name)) {
        free(peer);
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    tern_map_put(&port->peers, card->key, peer);
    port->base.calls_to_skip = 0;
    if (port->mode == TERN_VERBS_CONNECTED)
        tern_verbs_call(peer);
    return peer;
}

static void schedule(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    peer->due_ns =
        tern_min(tern_verbs_greeting_deadline(peer), tern_channel_deadline(&peer->channel));
    if (peer->due_ns == TERN_NEVER) {
        tern_list_detach(&peer->timed);
    } else {
        tern_list_enrol(&port->timed, &peer->timed);
        port->due_ns = tern_min(port->due_ns, peer->due_ns);
    }
}

static void open_connection(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    peer->stage = TERN_VERBS_OPEN;
    tern_verbs_use_connection(&peer->endpoint);
    port->events++;
    tern_log(port->host->log, TERN_LOG_DETAIL, "verbs has a connection to rank %u",
             tern_name_rank(&peer->name));
}

void tern_verbs_peer_serve(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    tern_list_detach(&peer->ready);
    if (peer->stage == TERN_VERBS_DRAINING && tern_channel_is_drained(&peer->channel))
        open_connection(peer);
    if (TERN_LIKELY(peer->stage != TERN_VERBS_GONE)) {
        const bool sent_all = tern_verbs_greet_if_due(peer) && tern_verbs_emit(peer);
        if (!sent_all)
            tern_list_enrol(&port->ready, &peer->ready);
        if (!sent_all || tern_channel_has_backlog(&peer->channel) ||
            tern_verbs_queue_has_backlog(&port->datagrams))
            tern_verbs_want_help(port);
        tern_verbs_check_silence(peer);
    }
    if (TERN_UNLIKELY(peer->stage == TERN_VERBS_GONE))
        tern_channel_abandon(&peer->channel);
    schedule(peer);
}

void tern_verbs_peer_wake(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    if (port->is_receiving) {
        tern_list_enrol(&port->ready, &peer->ready);
    } else {
        port->now_ns = tern_now_ns();
        tern_verbs_peer_serve(peer);
    }
}

/* The channel may be in the middle of a packet, so it is emptied when the peer is next served. */
void tern_verbs_peer_drop(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    tern_verbs_connection_t *connection = peer->connection;
    peer->stage = TERN_VERBS_GONE;
    tern_verbs_use_datagrams(&peer->endpoint);
    tern_list_enrol(&port->ready, &peer->ready);
    if (!connection)
        return;
    tern_verbs_queue_abort(&connection->queue);
    if (connection->staged)
        tern_verbs_rma_end(&port->outcomes, connection->staged, false);
    connection->staged = NULL;
}
