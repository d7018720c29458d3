/* Cards, and meeting peers. */
#include "opal/mca/btl/fabric/port.h"

#include <errno.h>
#include <rdma/fi_cm.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    PROBES_PER_TIMEOUT = 10
};

/* The values of a port's `hosts`. */
static char answered;
static char was_silent;

bool fabric_write_card(fabric_port_t *port, tern_reason_t *why)
{
    fabric_card_t *card = &port->card;
    if (getentropy(&card->token, sizeof card->token)) {
        tern_reason_add(why, "cannot draw a random token (%s)", strerror(errno));
        return false;
    }
    size_t address_bytes = sizeof card->address - 1;
    const int result = fi_getname(&port->endpoint->fid, card->address, &address_bytes);
    if (result) {
        tern_reason_add(why, "cannot learn its address (%s)", fi_strerror(-result));
        return false;
    }
    card->version = TERN_WIRE_VERSION;
    card->packet_bytes = (uint32_t)port->packet_bytes;
    card->name = port->host->name;
    card->address_format = port->info->addr_format;
    card->is_host_bound = fabric_is_host_bound(port->info);
    gethostname(card->host, sizeof card->host - 1);
    port->base.address = card;
    port->base.address_bytes = offsetof(fabric_card_t, address) + address_bytes;
    return true;
}

static bool read_card(const void *data, size_t bytes, fabric_card_t *card)
{
    *card = (fabric_card_t){0};
    if (bytes <= offsetof(fabric_card_t, address) || bytes >= sizeof *card)
        return false;
    memcpy(card, data, bytes);
    return card->version == TERN_WIRE_VERSION && !card->provider[sizeof card->provider - 1] &&
           !card->host[sizeof card->host - 1] && card->name.lane < card->name.lane_count &&
           card->name.lane_count <= TERN_MAX_LANES;
}

static bool cards_fit(const fabric_card_t *own, const fabric_card_t *other, tern_reason_t *why)
{
    if (strcmp(own->provider, other->provider) != 0)
        tern_reason_add(why,
                        "it uses provider %s and this rank %s; give every rank the same "
                        "btl_fabric_provider_include",
                        other->provider, own->provider);
    else if (own->address_format != other->address_format)
        tern_reason_add(why, "its address is of another family; set btl_fabric_domain");
    else if (own->packet_bytes != other->packet_bytes)
        tern_reason_add(why, "its btl_fabric_packet_size is %u and this rank's %u; make them equal",
                        other->packet_bytes, own->packet_bytes);
    else if ((own->is_host_bound || other->is_host_bound) && strcmp(own->host, other->host) != 0)
        tern_reason_add(why,
                        "it is on host %s, and this endpoint of provider %s does not leave its "
                        "host; set btl_fabric_provider_include or btl_fabric_domain",
                        other->host, own->provider);
    else
        return true;
    return false;
}

static fabric_peer_t *find_or_create(fabric_port_t *port, const fabric_card_t *card,
                                     tern_reason_t *why)
{
    fabric_peer_t *peer = tern_map_get(&port->peers, card->token);
    if (peer || !cards_fit(&port->card, card, why))
        return peer;
    peer = tern_map_reserve(&port->peers) ? calloc(1, sizeof *peer) : NULL;
    if (!peer) {
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    peer->card = *card;
    const int inserted =
        fi_av_insert(port->addresses, peer->card.address, 1, &peer->address, 0, NULL);
    if (inserted != 1) {
        tern_reason_add(why, "provider %s refuses its address after %zu others (%s)",
                        card->provider, port->peers.count,
                        fi_strerror(inserted < 0 ? -inserted : FI_EINVAL));
        free(peer);
        return NULL;
    }
    fabric_endpoint_init(peer, port);
    tern_map_put(&port->peers, card->token, peer);
    port->base.calls_to_skip = 0;
    return peer;
}

/* Sends the card, and tells the host. */
static bool open_peer(fabric_peer_t *peer, tern_reason_t *why)
{
    fabric_port_t *port = fabric_port_for(peer);
    if (peer->state != FABRIC_KNOWN)
        return true;
    peer->state = FABRIC_OPEN;
    if (!fabric_packet_begin(peer) ||
        !port->host->admit(port->host->context, &peer->endpoint, &peer->card.name)) {
        tern_reason_add(why, "out of memory, or of locked memory (ulimit -l)");
        fabric_peer_silence(peer, FABRIC_KNOWN);
        return false;
    }
    memcpy(peer->cursor, &port->card, port->base.address_bytes);
    /* No record may follow it. */
    peer->end = peer->cursor += port->base.address_bytes;
    fabric_peer_flush(peer);
    return true;
}

/* A probe that is given up on completes in `progress`, if ever. */
static void take_back(fabric_port_t *port, const fabric_completion_t *late)
{
    fabric_packet_return(port, late->entry.op_context);
}

/* Whether a packet reaches the peer's provider in time. */
static bool probe(fabric_peer_t *peer)
{
    fabric_port_t *port = fabric_port_for(peer);
    fabric_packet_t *packet = fabric_packet_borrow(port);
    if (!packet)
        return false;
    packet->work.complete = take_back;
    const fabric_head_t head = {port->card.token, (uint32_t)peer->card.token, 0};
    memcpy(packet->data, &head, sizeof head);
    packet->bytes = sizeof head;

    const uint64_t end_ns = tern_now_ns() + TERN_SECOND / PROBES_PER_TIMEOUT *
                                                port->settings[TERN_FABRIC_CONNECT_TIMEOUT].integer;
    ssize_t posted = -FI_EAGAIN;
    int error = -1;
    while (error < 0 && tern_now_ns() < end_ns) {
        if (posted)
            posted = fabric_packet_transmit(peer, packet);
        error = posted && posted != -FI_EAGAIN ? (int)-posted : fabric_await(port, &packet->work);
        sched_yield();
    }
    if (posted || error >= 0) {
        fabric_packet_return(port, packet);
    } else {
        tern_list_remove(&packet->link);
        tern_list_append(&port->abandoned_packets, &packet->link);
    }
    return !error;
}

/* Hardware that nobody asked for may not be cabled to the peer's host. */
static bool is_reachable(fabric_peer_t *peer, tern_reason_t *why)
{
    fabric_port_t *port = fabric_port_for(peer);
    if (port->host->named || peer->state != FABRIC_KNOWN)
        return true;
    uint64_t host = 0;
    for (const char *letter = peer->card.host; *letter; letter++)
        host = host * UINT64_C(1000000007) + (unsigned char)*letter;
    void *verdict = tern_map_get(&port->hosts, host);
    if (!verdict) {
        verdict = probe(peer) ? &answered : &was_silent;
        tern_map_put(&port->hosts, host, verdict);
        if (verdict == &was_silent)
            tern_log(port->host->log, TERN_LOG_SUMMARY,
                     "host %s does not answer over libfabric's provider %s", peer->card.host,
                     peer->card.provider);
    }
    if (verdict == &was_silent)
        tern_reason_add(why, "host %s does not answer over provider %s", peer->card.host,
                        peer->card.provider);
    return verdict == &answered;
}

tern_endpoint_t *fabric_connect(tern_port_t *base, TERN_UNUSED const tern_name_t *name,
                                const void *address, size_t address_bytes, tern_reason_t *why)
{
    fabric_port_t *port = fabric_port_of(base);
    fabric_card_t card;
    if (!read_card(address, address_bytes, &card)) {
        tern_reason_add(why, "its address is malformed");
        return NULL;
    }
    fabric_peer_t *peer = find_or_create(port, &card, why);
    if (!peer || !is_reachable(peer, why) || !open_peer(peer, why))
        return NULL;
    if (!peer->packets_taken)
        tern_list_enrol(&port->watched, &peer->watched);
    return &peer->endpoint;
}

fabric_peer_t *fabric_take_card(fabric_port_t *port, uint64_t token, const void *data, size_t bytes)
{
    fabric_card_t card;
    if (port->is_closing || !read_card(data, bytes, &card) || card.token != token)
        return NULL;
    tern_reason_t refusal = {0};
    fabric_peer_t *peer = find_or_create(port, &card, &refusal);
    if (peer && open_peer(peer, &refusal))
        return peer;
    tern_reason_t cause = {0};
    tern_reason_add(&cause, "fabric cannot answer rank %u: %s", tern_name_rank(&card.name),
                    refusal.text);
    port->host->fail(port->host->context, cause.text);
    return NULL;
}
