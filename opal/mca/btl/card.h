/* A card holds the addresses of all of a process's ports. Reading a peer's card is how a transport
 * is chosen for it. */
#ifndef TERN_BTL_CARD_H
#define TERN_BTL_CARD_H

#include "opal/mca/btl/contract.h"

/* A zeroed card is blank. Its owner frees `bytes`. */
typedef struct tern_card {
    char *bytes;
    size_t size;
} tern_card_t;

/* Each returns false when out of memory. Begin first. */
bool tern_card_begin(tern_card_t *card, unsigned lane_count);
bool tern_card_add(tern_card_t *card, unsigned lane, const tern_port_t *port);

/* Connects the first of `ports` that reaches the card's owner, `process`, on its lane number
 * `selector` modulo its lane count. NULL with each port's reason. */
tern_endpoint_t *tern_card_connect(const tern_card_t *card, uint64_t process, uint32_t selector,
                                   tern_port_t *const *ports, unsigned port_count,
                                   tern_reason_t *why);

#endif
