/* The handshake. Each side sends a hello down every path and uses the best that brings a welcome,
 * at first contact and again whenever the path in use falls silent. */
#include "opal/mca/btl/udp/peer.h"

static const uint64_t FIRST_INTERVAL_NS = 2 * TERN_MILLISECOND;

enum {
    MOST_DOUBLINGS = 7,
    /* After one path has answered, better ones get this many more chances. */
    TRIES_FOR_BETTER = 5,
    /* A later search ends after this many, and continued silence starts another. */
    TRIES_WHEN_OPEN = 10,
};

void tern_udp_send_hello(tern_udp_peer_t *peer, tern_udp_trial_t trial)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    tern_udp_hello_t hello = {trial, port->host->name, port->card};
    hello.card.address_count =
        (uint16_t)tern_min(port->card.address_count, TERN_UDP_HELLO_ADDRESSES);
    size_t bytes = offsetof(tern_udp_hello_t, card) + tern_udp_card_bytes(hello.card.address_count);
    tern_udp_output_add_body(&port->output, &peer->paths[trial.path].target, peer->key,
                             TERN_UDP_HELLO, &hello, bytes, trial.bytes);
}

void tern_udp_search_start(tern_udp_peer_t *peer, bool is_alarmed)
{
    peer->search = (tern_udp_search_t){
        .number = (uint16_t)(peer->search.number % UINT16_MAX + 1),
        .best = peer->path_count,
        .last_try = TRIES_WHEN_OPEN,
        .is_alarmed = is_alarmed,
    };
    tern_udp_peer_schedule(peer);
}

void tern_udp_search_serve(tern_udp_peer_t *peer)
{
    tern_udp_search_t *search = &peer->search;
    if (peer->state == TERN_UDP_CALLING)
        tern_udp_check_call(peer);
    if (peer->state != TERN_UDP_CALLING &&
        (peer->state != TERN_UDP_OPEN || search->retry.tries >= search->last_try)) {
        search->retry.due_ns = TERN_NEVER;
        return;
    }
    for (uint16_t path = 0; path < search->best; path++)
        tern_udp_send_hello(peer, (tern_udp_trial_t){.search = search->number,
                                                     .path = path,
                                                     .is_alarmed = search->is_alarmed});
    uint64_t interval_ns = FIRST_INTERVAL_NS << tern_min(search->retry.tries++, MOST_DOUBLINGS);
    search->retry.due_ns = tern_udp_port_for(peer)->now_ns + interval_ns;
    search->waited_ns += interval_ns;
}

/* A hello has room for only some of its sender's addresses, and the one it came from is known to
 * work in one direction at least. */
static void add_source(tern_udp_card_t *card, const tern_udp_target_t *source)
{
    for (size_t i = 0; i < card->address_count; i++)
        if (tern_ip_equal(&card->addresses[i].ip, &source->ip))
            return;
    if (card->address_count < TERN_UDP_CARD_ADDRESSES)
        card->addresses[card->address_count++] =
            (tern_udp_address_t){.ip = source->ip, .mtu = UINT16_MAX, .is_far = true};
}

/* Also by each other NIC on the source's subnet, since the routing table's choice may be dead. */
static void send_welcome(tern_udp_peer_t *peer, const tern_udp_target_t *source,
                         const tern_udp_welcome_t *welcome)
{
    for (size_t i = 0; i <= peer->path_count; i++) {
        const tern_udp_target_t *target = i ? &peer->paths[i - 1].target : source;
        if (!i ||
            (target->interface && !source->interface && tern_ip_equal(&target->ip, &source->ip)))
            tern_udp_output_add_body(&tern_udp_port_for(peer)->output, target,
                                     tern_udp_seal_for(peer), TERN_UDP_WELCOME, welcome,
                                     sizeof *welcome, 0);
    }
}

bool tern_udp_take_hello(tern_udp_port_t *port, const tern_udp_target_t *source, const char *body,
                         size_t bytes)
{
    const size_t card_at = offsetof(tern_udp_hello_t, card);
    tern_udp_hello_t hello;
    if (bytes < card_at || !tern_udp_card_read(body + card_at, bytes - card_at, &hello.card))
        return false;
    memcpy(&hello, body, card_at);
    if (hello.name.lane >= hello.name.lane_count || hello.name.lane_count > TERN_MAX_LANES)
        return false;
    if (port->is_closing && !tern_map_get(&port->peers, hello.card.key))
        return true;

    tern_reason_t why = {0};
    add_source(&hello.card, source);
    tern_udp_peer_t *peer = tern_udp_peer_meet(port, &hello.name, &hello.card, &why);
    if (!peer) {
        tern_log(port->host->log, TERN_LOG_SUMMARY, "cannot answer rank %u: %s",
                 tern_name_rank(&hello.name), why.text);
        return true;
    }
    if (peer->state == TERN_UDP_GONE)
        return true;
    send_welcome(peer, source, &hello.trial);
    if (hello.trial.is_alarmed && peer->state == TERN_UDP_OPEN && peer->path_count > 1 &&
        peer->search.retry.due_ns == TERN_NEVER)
        tern_udp_search_start(peer, false);
    tern_list_enrol(&port->ready, &peer->ready);
    return true;
}

static void use_path(tern_udp_peer_t *peer, unsigned index)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    const tern_udp_path_t *path = &peer->paths[index];
    peer->state = TERN_UDP_OPEN;
    peer->path = (uint8_t)index;
    peer->sizing.retry.due_ns = TERN_NEVER;
    tern_udp_peer_set_datagram_bytes(peer, path->datagram_bytes);
    tern_channel_change_path(&peer->channel, port->now_ns);
    tern_log(port->host->log, TERN_LOG_DETAIL,
             "udp reaches rank %u on host %s at %s, with datagrams of %u bytes",
             tern_name_rank(&peer->name), peer->host, tern_ip_text(&path->target.ip).text,
             path->datagram_bytes);
}

static void path_answered(tern_udp_peer_t *peer, uint16_t index)
{
    tern_udp_search_t *search = &peer->search;
    if (index >= search->best)
        return;
    search->best = index;
    search->retry.tries = 0;
    search->last_try = TRIES_FOR_BETTER;
    search->retry.due_ns = index ? tern_udp_port_for(peer)->now_ns + FIRST_INTERVAL_NS : TERN_NEVER;
    if (peer->state == TERN_UDP_CALLING || peer->path != index)
        use_path(peer, index);
    else
        tern_channel_end_silence(&peer->channel, tern_udp_port_for(peer)->now_ns);
}

bool tern_udp_take_welcome(tern_udp_peer_t *peer, const char *body, size_t bytes)
{
    tern_udp_welcome_t welcome;
    if (bytes != sizeof welcome)
        return false;
    memcpy(&welcome, body, sizeof welcome);
    if (welcome.path >= peer->path_count ||
        welcome.bytes > peer->paths[welcome.path].datagram_bytes)
        return false;
    if (peer->state > TERN_UDP_OPEN)
        return true;
    peer->paths[welcome.path].is_refused = false;
    if (welcome.search == peer->search.number)
        path_answered(peer, welcome.path);
    else if (!welcome.search && welcome.path == peer->path)
        tern_udp_sizing_confirm(peer, welcome.bytes);
    tern_list_enrol(&tern_udp_port_for(peer)->ready, &peer->ready);
    return true;
}
