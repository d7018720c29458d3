/* The messages that two engines exchange. docs/architecture.md describes the protocol. Both ends
 * have the same byte order; a change here needs a new TERN_WIRE_VERSION. */
#ifndef TERN_WIRE_H
#define TERN_WIRE_H

#include "opal/mca/btl/contract.h"

/* What a header's `word` and `id` and the body hold for each handler. A transfer is the number that
 * a sender gives to an offer. */
typedef enum tern_handler {
    TERN_WHOLE,     /* key, context; the payload */
    TERN_OFFER,     /* key, context; an exposure or the lead's first bytes, then a tern_offer_t */
    TERN_PIECE,     /* offset, transfer; payload */
    TERN_ACCEPT,    /* how much to deliver, transfer; an exposure to put it into, or nothing */
    TERN_PLACED,    /* offset, transfer: all before it has been put */
    TERN_RELEASE,   /* -, transfer: the receiver has all of an exposed payload */
    TERN_RETRACT,   /* -, transfer: forget the offer unless it is matched */
    TERN_RETRACTED, /* -, transfer */
    TERN_CREDIT,    /* credit, - */
    TERN_FAILED,    /* the sending lane has failed and drops everything */
} tern_handler_t;

typedef enum tern_offer_kind {
    TERN_OFFER_EAGER,      /* the lead is the whole payload, and no answer is due */
    TERN_OFFER_RENDEZVOUS, /* accept it once it is matched */
    TERN_OFFER_HELD,       /* would be eager but for credit: accept it as soon as there is room */
    TERN_OFFER_EXPOSED, /* a rendezvous whose payload the receiver may get, until it releases it */
} tern_offer_kind_t;

typedef struct tern_offer {
    uint64_t total_bytes;
    uint32_t transfer;
    uint32_t lead_bytes : 30; /* how much of the payload comes without an answer */
    uint32_t kind : 2;
} tern_offer_t;

_Static_assert(sizeof(tern_offer_t) == 16, "the offer is part of the wire format");

typedef struct tern_exposure {
    tern_remote_t remote;
    char transport[8]; /* whose key it is; not terminated when full */
} tern_exposure_t;

_Static_assert(sizeof(tern_offer_t) + sizeof(tern_exposure_t) <= TERN_MIN_MESSAGE_BYTES,
               "an exposed offer is never cut");

#define TERN_MAX_LEAD_BYTES (64 * TERN_MIB)

/* What a sender may spend before it first hears from the receiver. */
#define TERN_INITIAL_CREDIT (256 * TERN_KIB)

/* The credit that an uninvited payload costs: about the most memory that it can take. */
static inline int64_t tern_charge(size_t payload_bytes)
{
    return 320 + 2 * (int64_t)payload_bytes;
}

#endif
