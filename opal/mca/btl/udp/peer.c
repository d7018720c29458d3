#include "opal/mca/btl/udp/peer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool tern_udp_card_read(const void *data, size_t bytes, tern_udp_card_t *card)
{
    if (bytes < tern_udp_card_bytes(0))
        return false;
    memcpy(card, data, tern_min(bytes, sizeof *card));
    card->host[sizeof card->host - 1] = '\0';
    return card->version == TERN_WIRE_VERSION && card->address_count <= TERN_UDP_CARD_ADDRESSES &&
           bytes >= tern_udp_card_bytes(card->address_count) && card->port &&
           card->window_bytes >= TERN_UDP_MIN_DATAGRAM &&
           card->window_bytes <= TERN_MAX_WINDOW_BYTES;
}

static void explain_no_path(const tern_udp_port_t *port, const tern_udp_card_t *card,
                            tern_reason_t *why)
{
    tern_reason_add(why, "udp has no route from host %s to host %s", port->card.host, card->host);
    if (card->network_stack == port->card.network_stack) {
        tern_reason_add(why, "bring the loopback interface up");
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        const tern_udp_card_t *side = i ? card : &port->card;
        char listed[256] = " no usable address";
        for (size_t at = 0, used = 0; at < side->address_count && used < sizeof listed; at++)
            used += (size_t)snprintf(listed + used, sizeof listed - used, " %s",
                                     tern_ip_text(&side->addresses[at].ip).text);
        tern_reason_add(why, "%s has%s", side->host, listed);
    }
    tern_reason_add(why, "check btl_udp_if_include and btl_udp_if_exclude, which default to "
                         "btl_tcp's");
}

static void init(tern_udp_peer_t *peer, tern_udp_port_t *port, const tern_name_t *name,
                 const tern_udp_card_t *card)
{
    *peer = (tern_udp_peer_t){
        .key = card->key,
        .sizing.retry.due_ns = TERN_NEVER,
        .farewell.due_ns = TERN_NEVER,
        .name = *name,
    };
    memcpy(peer->host, card->host, sizeof peer->host);
    tern_list_init(&peer->ready);
    tern_list_init(&peer->timed);
    tern_list_init(&peer->batch.link);
    tern_udp_endpoint_init(&peer->endpoint, port);
    tern_channel_init(&peer->channel, &port->group,
                      tern_min(card->window_bytes, port->card.window_bytes), TERN_UDP_ORIGIN);
}

tern_udp_peer_t *tern_udp_peer_meet(tern_udp_port_t *port, const tern_name_t *name,
                                    const tern_udp_card_t *card, tern_reason_t *why)
{
    tern_udp_peer_t *peer = tern_map_get(&port->peers, card->key);
    if (peer)
        return peer;
    tern_udp_path_t paths[TERN_UDP_MAX_PATHS];
    tern_udp_interfaces_measure(&port->interfaces);
    size_t path_count = tern_udp_paths_find(&port->interfaces, &port->card, card,
                                            (size_t)port->settings[TERN_UDP_MTU].integer, paths);
    if (!path_count) {
        explain_no_path(port, card, why);
        return NULL;
    }

    if (tern_map_reserve(&port->peers))
        peer = malloc(sizeof *peer + path_count * sizeof *paths);
    if (peer)
        init(peer, port, name, card);
    if (!peer || !port->host->admit(port->host->context, &peer->endpoint, name)) {
        free(peer);
        tern_reason_add(why, "udp is out of memory");
        return NULL;
    }
    tern_map_put(&port->peers, card->key, peer);
    memcpy(peer->paths, paths, path_count * sizeof *paths);
    peer->path_count = (uint8_t)path_count;
    port->base.calls_to_skip = 0;
    tern_udp_peer_set_datagram_bytes(peer, paths[0].datagram_bytes);
    tern_udp_search_start(peer, false);
    return peer;
}

void tern_udp_peer_set_datagram_bytes(tern_udp_peer_t *peer, size_t bytes)
{
    tern_channel_set_packet_bytes(&peer->channel, bytes);
    peer->burst_packets = (uint16_t)tern_udp_burst_packets(bytes);
}

bool tern_udp_peer_emit(tern_udp_peer_t *peer)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    size_t bytes = tern_channel_emit(&peer->channel, port->now_ns,
                                     tern_udp_output_space(&port->output), peer->burst_packets);
    if (bytes)
        tern_udp_output_add(&port->output, &peer->paths[peer->path].target, tern_udp_seal_for(peer),
                            TERN_UDP_STREAM, bytes, tern_channel_packet_bytes(&peer->channel));
    return bytes != 0;
}

/* Data in flight needs none on a path that has never lost any. */
static bool needs_attention(const tern_udp_peer_t *peer)
{
    const tern_channel_t *channel = &peer->channel;
    return tern_channel_has_backlog(channel) || peer->state == TERN_UDP_CALLING ||
           (channel->sender.congestion.has_lost && !tern_channel_is_drained(channel));
}

void tern_udp_peer_serve(tern_udp_peer_t *peer)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    if (TERN_UNLIKELY(port->now_ns >= peer->search.retry.due_ns))
        tern_udp_search_serve(peer);
    if (TERN_LIKELY(peer->state == TERN_UDP_OPEN)) {
        while (tern_udp_peer_emit(peer))
            continue;
        tern_udp_sizing_serve(peer);
        if (TERN_UNLIKELY(peer->channel.sender.silent_ns))
            tern_udp_check_silence(peer);
    }
    if (TERN_UNLIKELY(port->is_closing))
        tern_udp_farewell_serve(peer);
    if (peer->state == TERN_UDP_GONE)
        tern_channel_abandon(&peer->channel);
    else if (needs_attention(peer))
        tern_udp_want_help(port);
    tern_udp_peer_schedule(peer);
}

void tern_udp_peer_schedule(tern_udp_peer_t *peer)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    uint64_t due_ns = tern_min(peer->search.retry.due_ns, peer->farewell.due_ns);
    if (peer->state == TERN_UDP_OPEN)
        due_ns = tern_min(tern_min(due_ns, peer->sizing.retry.due_ns),
                          tern_channel_deadline(&peer->channel));
    peer->due_ns = due_ns;
    if (due_ns == TERN_NEVER) {
        tern_list_detach(&peer->timed);
    } else {
        tern_list_enrol(&port->timed, &peer->timed);
        port->due_ns = tern_min(port->due_ns, due_ns);
    }
}

void tern_udp_peer_drop(tern_udp_peer_t *peer)
{
    peer->state = TERN_UDP_GONE;
    peer->search.retry.due_ns = TERN_NEVER;
    peer->farewell.due_ns = TERN_NEVER;
    tern_channel_abandon(&peer->channel);
    tern_udp_peer_schedule(peer);
    tern_udp_port_for(peer)->events++;
}

void tern_udp_peer_fail(tern_udp_peer_t *peer, const char *format, ...)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    tern_reason_t cause;
    int used = snprintf(cause.text, sizeof cause.text, "udp on host %s: rank %u on host %s ",
                        port->card.host, tern_name_rank(&peer->name), peer->host);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text + used, sizeof cause.text - (size_t)used, format, arguments);
    va_end(arguments);

    tern_udp_peer_drop(peer);
    if (port->is_closing)
        tern_log(port->host->log, TERN_LOG_ALWAYS, "%s", cause.text);
    else
        port->host->fail(port->host->context, cause.text);
}
