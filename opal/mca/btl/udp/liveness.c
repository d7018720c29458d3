/* What to make of a peer that does not answer. */
#include "opal/mca/btl/udp/peer.h"

#include "opal/runtime/deaths.h"

#include <stdio.h>

/* Far longer than a peer that is computing takes to answer. */
static const uint64_t SILENCE_BEFORE_SEARCH_NS = 100 * TERN_MILLISECOND;
/* A peer that left the finalize barrier first refuses datagrams too, until this rank has left it.
 */
static const uint64_t SILENCE_AFTER_REFUSAL_NS = TERN_SECOND;

typedef struct paths_text {
    char text[TERN_UDP_MAX_PATHS * (INET6_ADDRSTRLEN + 16)];
} paths_text_t;

static paths_text_t describe_paths(const tern_udp_peer_t *peer)
{
    paths_text_t paths = {""};
    size_t used = 0;
    for (size_t i = 0; i < peer->path_count; i++)
        used += (size_t)snprintf(paths.text + used, sizeof paths.text - used, "%s%s%s",
                                 i ? ", " : "", tern_ip_text(&peer->paths[i].target.ip).text,
                                 peer->paths[i].is_refused ? " (refused)" : "");
    return paths;
}

static unsigned port_number(const tern_udp_peer_t *peer)
{
    return ntohs(peer->paths[0].target.port);
}

void tern_udp_check_call(tern_udp_peer_t *peer)
{
    bool all_refuse = true;
    for (size_t i = 0; i < peer->path_count; i++)
        all_refuse &= peer->paths[i].is_refused;
    uint64_t limit_ns =
        all_refuse ? SILENCE_AFTER_REFUSAL_NS
                   : tern_udp_seconds_ns(tern_udp_port_for(peer), TERN_UDP_CONNECT_TIMEOUT);
    if (peer->search.waited_ns >= limit_ns)
        tern_udp_peer_fail(peer,
                           "did not answer within %u s on UDP port %u at %s. Choose a network that "
                           "joins the hosts with btl_udp_if_include, open the firewall for the "
                           "ports that btl_udp_port_min and btl_udp_port_range give, or raise "
                           "btl_udp_connect_timeout",
                           (unsigned)(limit_ns / TERN_SECOND), port_number(peer),
                           describe_paths(peer).text);
}

void tern_udp_check_silence(tern_udp_peer_t *peer)
{
    tern_udp_port_t *port = tern_udp_port_for(peer);
    uint64_t silent_ns = peer->channel.sender.silent_ns;
    unsigned seconds = (unsigned)(silent_ns / TERN_SECOND);
    uint64_t timeout_ns = tern_udp_seconds_ns(port, TERN_UDP_SILENCE_TIMEOUT);
    uint64_t warning_ns = tern_udp_seconds_ns(port, TERN_UDP_SILENCE_WARNING);
    if (silent_ns < SILENCE_BEFORE_SEARCH_NS) {
        peer->was_warned_of = false;
    } else if (peer->paths[peer->path].is_refused && silent_ns >= SILENCE_AFTER_REFUSAL_NS) {
        tern_udp_peer_fail(peer,
                           "no longer has UDP port %u open at %s. It has died, or a firewall has "
                           "begun to reject the port",
                           port_number(peer), describe_paths(peer).text);
    } else if (timeout_ns && silent_ns >= timeout_ns) {
        tern_udp_peer_fail(peer,
                           "has not answered for %u s at %s. If it may only have been stopped, "
                           "raise btl_udp_silence_timeout",
                           seconds, describe_paths(peer).text);
    } else if (peer->search.retry.due_ns == TERN_NEVER) {
        /* With one path too: the peer may have another way back. */
        tern_udp_search_start(peer, true);
    }
    if (warning_ns && silent_ns >= warning_ns && !peer->was_warned_of &&
        peer->state == TERN_UDP_OPEN) {
        peer->was_warned_of = true;
        tern_log(port->host->log, TERN_LOG_ALWAYS,
                 "udp on host %s: rank %u on host %s has not answered for %u s at %s. Still "
                 "trying, since it may only be stopped; btl_udp_silence_timeout sets a limit",
                 port->card.host, tern_name_rank(&peer->name), peer->host, seconds,
                 describe_paths(peer).text);
    }
}

void tern_udp_take_refusal(tern_udp_port_t *port, const tern_udp_refusal_t *refusal)
{
    uint64_t key = refusal->envelope.key;
    if (refusal->envelope.kind != TERN_UDP_HELLO)
        key = tern_udp_receiver_key(key, port->card.key);
    tern_udp_peer_t *peer = tern_map_get(&port->peers, key);
    if (!peer)
        return;
    for (size_t i = 0; i < peer->path_count; i++)
        peer->paths[i].is_refused |= tern_ip_equal(&peer->paths[i].target.ip, &refusal->target.ip);
    tern_list_enrol(&port->ready, &peer->ready);
}

void tern_udp_check_deaths(tern_udp_port_t *port)
{
    if (!tern_deaths_happened())
        return;
    TERN_MAP_EACH (slot, &port->peers) {
        tern_udp_peer_t *peer = slot->value;
        bool is_in_this_job = peer->name.process >> 32 == port->host->name.process >> 32;
        if (peer->state != TERN_UDP_GONE && is_in_this_job &&
            tern_deaths_include(tern_name_rank(&peer->name)))
            tern_udp_peer_fail(peer, "has died, says the launcher. Its own output may say why");
    }
}
