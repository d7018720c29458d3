/* Greetings: first contact, and agreeing on a connection. Both ends run the same steps, and each
 * makes one queue pair for the other at most, so it does not matter who began or whether both did.
 */
#include "opal/mca/btl/verbs/peer.h"

#include <errno.h>

static const uint64_t FIRST_WAIT_NS = 2 * TERN_MILLISECOND;
static const uint64_t LONGEST_WAIT_NS = 200 * TERN_MILLISECOND;

static bool awaits_answer(const tern_verbs_peer_t *peer)
{
    return peer->stage == TERN_VERBS_CALLING ||
           (!peer->was_heard && peer->stage != TERN_VERBS_GONE);
}

uint64_t tern_verbs_greeting_deadline(const tern_verbs_peer_t *peer)
{
    return awaits_answer(peer) ? peer->greet_ns : TERN_NEVER;
}

static bool greet(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    const tern_verbs_connection_t *connection = peer->connection;
    const tern_verbs_greeting_t greeting = {
        .card = port->card,
        .name = port->host->name,
        .connection_qp = connection ? connection->queue.qp->qp_num : 0,
        .flags = (awaits_answer(peer) ? TERN_VERBS_ASKS : 0) |
                 (connection ? TERN_VERBS_OFFERS : 0) |
                 (connection && connection->is_paired ? TERN_VERBS_PAIRED : 0) |
                 (peer->stage == TERN_VERBS_DECLINED ? TERN_VERBS_DECLINES : 0),
    };
    return tern_verbs_send_notice(port, peer->route, &peer->card, TERN_VERBS_GREETING, &greeting,
                                  0);
}

bool tern_verbs_greet_if_due(tern_verbs_peer_t *peer)
{
    const uint64_t now_ns = tern_verbs_port_for(peer)->now_ns;
    const bool is_due = now_ns >= tern_verbs_greeting_deadline(peer);
    if (TERN_LIKELY(!is_due && !peer->owes_greeting))
        return true;
    if (!greet(peer))
        return false;
    peer->owes_greeting = false;
    if (is_due) {
        /* Waits are added up, so time for which this process was stopped does not count. */
        const uint64_t wait_ns = tern_clamp(peer->waited_ns, FIRST_WAIT_NS, LONGEST_WAIT_NS);
        peer->waited_ns += wait_ns;
        peer->greet_ns = now_ns + wait_ns;
    }
    return true;
}

/* Neither end has sent on the connection: that takes the other's word that it is paired. */
static void decline(tern_verbs_peer_t *peer)
{
    tern_verbs_connection_destroy(peer);
    peer->stage = TERN_VERBS_DECLINED;
    tern_verbs_port_for(peer)->events++;
}

static void give_up(tern_verbs_peer_t *peer)
{
    tern_verbs_note_shortage(tern_verbs_port_for(peer), errno,
                             "cannot make a connection, and uses datagrams");
    decline(peer);
}

static bool may_connect(const tern_verbs_port_t *port)
{
    if (port->mode == TERN_VERBS_DATAGRAM || port->is_closing)
        return false;
    return port->mode == TERN_VERBS_CONNECTED ||
           port->connections.count < tern_verbs_setting(port, TERN_VERBS_MAX_CONNECTIONS);
}

void tern_verbs_call(tern_verbs_peer_t *peer)
{
    if (peer->stage != TERN_VERBS_UNASKED)
        return;
    if (!may_connect(tern_verbs_port_for(peer))) {
        decline(peer);
    } else if (tern_verbs_connection_create(peer)) {
        peer->stage = TERN_VERBS_CALLING;
        peer->greet_ns = 0;
    } else {
        give_up(peer);
    }
}

/* A quarter of the limit is kept for long messages, which gain most from a connection. */
void tern_verbs_count_message(tern_verbs_peer_t *peer)
{
    const tern_verbs_port_t *port = tern_verbs_port_for(peer);
    const size_t limit = tern_verbs_setting(port, TERN_VERBS_MAX_CONNECTIONS);
    if (++peer->messages >= tern_verbs_setting(port, TERN_VERBS_CONNECT_AFTER) &&
        port->connections.count < limit - limit / 4)
        tern_verbs_call(peer);
}

void tern_verbs_halve_message_counts(tern_verbs_port_t *port)
{
    TERN_MAP_EACH (slot, &port->peers) {
        tern_verbs_peer_t *peer = slot->value;
        peer->messages /= 2;
    }
}

void tern_verbs_peer_is_paired(tern_verbs_peer_t *peer)
{
    if (peer->stage != TERN_VERBS_CALLING || !peer->connection->is_paired)
        return;
    peer->stage = TERN_VERBS_DRAINING;
    peer->waited_ns = 0;
    tern_verbs_peer_wake(peer);
}

static void take_offer(tern_verbs_peer_t *peer, const tern_verbs_greeting_t *greeting)
{
    tern_verbs_call(peer);
    if (peer->stage == TERN_VERBS_CALLING && !peer->connection->is_paired &&
        !tern_verbs_connection_pair(peer->connection, greeting->connection_qp))
        give_up(peer);
    if (greeting->flags & TERN_VERBS_PAIRED)
        tern_verbs_peer_is_paired(peer);
}

void tern_verbs_take_greeting(tern_verbs_port_t *port, const tern_verbs_greeting_t *greeting)
{
    if (port->is_closing && !tern_map_get(&port->peers, greeting->card.key))
        return;
    tern_reason_t why = {0};
    tern_verbs_peer_t *peer = tern_verbs_peer_meet(port, &greeting->name, &greeting->card, &why);
    if (!peer) {
        tern_log(port->host->log, TERN_LOG_DETAIL, "verbs cannot answer rank %u: %s",
                 tern_name_rank(&greeting->name), why.text);
        return;
    }
    peer->was_heard = true;
    peer->waited_ns = 0;
    if (greeting->flags & TERN_VERBS_DECLINES && peer->stage <= TERN_VERBS_CALLING)
        decline(peer);
    else if (greeting->flags & TERN_VERBS_OFFERS)
        take_offer(peer, greeting);
    peer->owes_greeting |= (greeting->flags & TERN_VERBS_ASKS) != 0;
    tern_verbs_peer_wake(peer);
}
