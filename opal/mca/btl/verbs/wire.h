/* What verbs ports publish and tell each other in datagrams. docs/verbs.md has the protocol. */
#ifndef TERN_VERBS_WIRE_H
#define TERN_VERBS_WIRE_H

#include "opal/mca/btl/contract.h"

/* From the least preferred to the most. Only ports on the same kind can talk. */
typedef enum tern_verbs_network {
    TERN_VERBS_ROCE_V1,
    TERN_VERBS_ROCE_LINK_LOCAL,
    TERN_VERBS_ROCE_IPV6,
    TERN_VERBS_ROCE_IPV4,
    TERN_VERBS_INFINIBAND,
    TERN_VERBS_NETWORK_COUNT,
} tern_verbs_network_t;

enum {
    TERN_VERBS_QKEY = 0x5465726e,
    TERN_VERBS_PARTITION_BITS = 0x7fff,
    TERN_VERBS_MIN_MTU = 512,
    TERN_VERBS_MAX_MTU = 4096,
    /* The device leaves this much in front of each datagram that it receives. */
    TERN_VERBS_GRH_BYTES = 40,
};

/* Where a device's port is on the network. The ranks of a host usually share one. */
typedef struct tern_verbs_site {
    uint8_t gid[16];
    uint16_t lid;
    uint16_t pkey;
    uint16_t mtu_bytes;
    uint8_t network;
    uint8_t needs_global_header;
} tern_verbs_site_t;

typedef struct tern_verbs_card {
    uint64_t key; /* random; names the port */
    tern_verbs_site_t site;
    uint32_t datagram_qp;
    uint32_t window_bytes; /* of its reliable channels */
    uint32_t buffer_bytes; /* the longest send that its connections can receive */
    uint16_t read_depth;   /* how many reads and atomics it serves at once */
    uint16_t version;
    char host[32];
} tern_verbs_card_t;

typedef enum tern_verbs_kind {
    TERN_VERBS_STREAM,   /* a reliable channel's packet */
    TERN_VERBS_GREETING, /* these three carry a greeting */
    TERN_VERBS_PROBE,
    TERN_VERBS_PROBE_SEEN,
    TERN_VERBS_FAREWELL, /* no body */
} tern_verbs_kind_t;

/* The start of every datagram. */
typedef struct tern_verbs_envelope {
    uint64_t sender;   /* its key */
    uint32_t receiver; /* the low half of its key: queue pair numbers are reused */
    uint32_t kind;
} tern_verbs_envelope_t;

enum {
    TERN_VERBS_ASKS = 1 << 0,     /* the sender repeats this until it is greeted back */
    TERN_VERBS_OFFERS = 1 << 1,   /* `connection_qp` is for the receiver */
    TERN_VERBS_PAIRED = 1 << 2,   /* and is joined to the receiver's, which may send */
    TERN_VERBS_DECLINES = 1 << 3, /* there will never be a connection */
};

/* The sender's whole state, so that a greeting may be lost, repeated or crossed by another. */
typedef struct tern_verbs_greeting {
    tern_verbs_card_t card;
    tern_name_t name;
    uint32_t connection_qp;
    uint32_t flags;
} tern_verbs_greeting_t;

_Static_assert(sizeof(tern_verbs_site_t) == 24, "wire layout");
_Static_assert(sizeof(tern_verbs_card_t) == 80, "wire layout");
_Static_assert(sizeof(tern_verbs_envelope_t) == 16, "wire layout");
_Static_assert(sizeof(tern_verbs_greeting_t) == 104, "wire layout");

#endif
