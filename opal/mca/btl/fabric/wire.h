/* What two fabric ports exchange.
 *
 * A packet is one libfabric message: a head, then records with their bodies, with no padding. Each
 * direction numbers its packets, because providers complete receives in any order. Packet 0 holds
 * the sender's card instead of records, and the other side answers with its own. A head alone is a
 * probe, and means nothing. */
#ifndef TERN_FABRIC_WIRE_H
#define TERN_FABRIC_WIRE_H

#include "opal/mca/btl/contract.h"

typedef struct fabric_head {
    uint64_t sender;   /* its token */
    uint32_t receiver; /* the low half of its token, which only the job knows */
    uint32_t number;
} fabric_head_t;

typedef struct fabric_record {
    uint64_t word;
    uint32_t id;
    uint32_t size_and_handler; /* the handler is the low byte */
} fabric_record_t;

enum {
    FABRIC_HANDLER_BITS = 8,
    /* As a record's size: the sender is closing, so errors on the way to it mean nothing. */
    FABRIC_FAREWELL = (1 << 24) - 1,
    FABRIC_MIN_PACKET_BYTES = 1024,
};

/* Sent only as far as `address` is filled. */
typedef struct fabric_card {
    uint32_t version;
    uint32_t packet_bytes;
    uint64_t token; /* random */
    tern_name_t name;
    uint32_t address_format;
    uint32_t is_host_bound; /* its endpoint cannot be reached from another host */
    char provider[40];
    char host[72];
    char address[256];
} fabric_card_t;

_Static_assert(sizeof(fabric_head_t) == 16 && sizeof(fabric_record_t) == 16 &&
                   sizeof(fabric_card_t) == 408,
               "the wire format has no padding");

#endif
