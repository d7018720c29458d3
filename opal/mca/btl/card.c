#include "opal/mca/btl/card.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A card is a head, then an entry and an address for each port, with no padding. */
typedef struct card_head {
    uint32_t wire_version;
    uint32_t lane_count;
} card_head_t;

typedef struct card_entry {
    char transport[12];
    uint16_t lane;
    uint16_t address_bytes;
} card_entry_t;

static bool append(tern_card_t *card, const void *data, size_t bytes)
{
    char *grown = realloc(card->bytes, card->size + bytes);
    if (!grown)
        return false;
    memcpy(grown + card->size, data, bytes);
    *card = (tern_card_t){grown, card->size + bytes};
    return true;
}

bool tern_card_begin(tern_card_t *card, unsigned lane_count)
{
    const card_head_t head = {TERN_WIRE_VERSION, lane_count};
    return append(card, &head, sizeof head);
}

bool tern_card_add(tern_card_t *card, unsigned lane, const tern_port_t *port)
{
    card_entry_t entry = {.lane = (uint16_t)lane, .address_bytes = (uint16_t)port->address_bytes};
    (void)snprintf(entry.transport, sizeof entry.transport, "%s", port->transport);
    return append(card, &entry, sizeof entry) && append(card, port->address, port->address_bytes);
}

/* NULL if the card has no such port. */
static const char *find_address(const tern_card_t *card, const char *transport, unsigned lane,
                                size_t *bytes)
{
    card_entry_t entry;
    for (size_t at = sizeof(card_head_t); card->size - at >= sizeof entry;
         at += entry.address_bytes) {
        memcpy(&entry, card->bytes + at, sizeof entry);
        at += sizeof entry;
        if (entry.address_bytes > card->size - at)
            break;
        if (entry.lane == lane &&
            strncmp(entry.transport, transport, sizeof entry.transport) == 0) {
            *bytes = entry.address_bytes;
            return card->bytes + at;
        }
    }
    return NULL;
}

tern_endpoint_t *tern_card_connect(const tern_card_t *card, uint64_t process, uint32_t selector,
                                   tern_port_t *const *ports, unsigned port_count,
                                   tern_reason_t *why)
{
    card_head_t head = {0};
    memcpy(&head, card->bytes, tern_min(card->size, sizeof head));
    if (card->size < sizeof head || head.wire_version != TERN_WIRE_VERSION || !head.lane_count ||
        head.lane_count > TERN_MAX_LANES) {
        tern_reason_add(why,
                        "its Tern speaks wire version %u and this one %d; install the same release "
                        "on every host",
                        head.wire_version, TERN_WIRE_VERSION);
        return NULL;
    }
    const tern_name_t peer = {process, selector % head.lane_count, head.lane_count};
    for (unsigned i = 0; i < port_count; i++) {
        tern_reason_t refusal = {"it does not run this transport"};
        size_t bytes;
        const char *address = find_address(card, ports[i]->transport, peer.lane, &bytes);
        if (address) {
            refusal.text[0] = '\0';
            tern_endpoint_t *endpoint =
                ports[i]->connect(ports[i], &peer, address, bytes, &refusal);
            if (endpoint)
                return endpoint;
        }
        tern_reason_add(why, "%s: %s", ports[i]->transport, refusal.text);
    }
    tern_reason_add(
        why, "leave --mca btl unset, or name a transport of Tern's that joins the two ranks");
    return NULL;
}
