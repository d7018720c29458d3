/* What udp ports exchange, around and beside their reliable channels. docs/udp.md describes the
 * protocol. */
#ifndef TERN_UDP_WIRE_H
#define TERN_UDP_WIRE_H

#include "opal/mca/btl/contract.h"
#include "opal/reliable/wire.h"

#include <netinet/in.h>

enum {
    /* What fits the 576-byte packet that every IPv4 path carries. */
    TERN_UDP_MIN_DATAGRAM = 548,
    /* The most that the kernel takes in one call, whole or to be cut. */
    TERN_UDP_MAX_DATAGRAM = 65507,
    TERN_UDP_MAX_BURST_PACKETS = 64,
    TERN_UDP_HOST_NAME_BYTES = 40,
    TERN_UDP_CARD_ADDRESSES = 47,
    TERN_UDP_HELLO_ADDRESSES = 20,
};

/* The first offset and serial of a channel: near enough to 2^32 that every job passes it. */
#define TERN_UDP_ORIGIN UINT64_C(0xffffffc0)

typedef enum tern_udp_kind {
    TERN_UDP_STREAM,        /* a packet of the reliable channel */
    TERN_UDP_HELLO,         /* tern_udp_hello_t, and perhaps padding */
    TERN_UDP_WELCOME,       /* tern_udp_welcome_t */
    TERN_UDP_FAREWELL,      /* the last acknowledgement, a uint64_t */
    TERN_UDP_FAREWELL_SEEN, /* nothing */
} tern_udp_kind_t;

/* Starts each datagram. The length also separates datagrams that GRO has joined. */
typedef struct __attribute__((packed)) tern_udp_envelope {
    uint64_t key;   /* in a hello the receiver's key, and otherwise the seal of both ports' keys */
    uint16_t bytes; /* of the whole datagram */
    uint16_t kind;
} tern_udp_envelope_t;

/* Shows at once who sends and that the sender knows the receiver's key. */
static inline uint64_t tern_udp_seal(uint64_t sender_key, uint64_t receiver_key)
{
    return sender_key - receiver_key;
}

static inline uint64_t tern_udp_sender_key(uint64_t seal, uint64_t receiver_key)
{
    return seal + receiver_key;
}

static inline uint64_t tern_udp_receiver_key(uint64_t seal, uint64_t sender_key)
{
    return sender_key - seal;
}

static inline size_t tern_udp_burst_packets(size_t datagram_bytes)
{
    return tern_min(TERN_UDP_MAX_DATAGRAM / datagram_bytes, TERN_UDP_MAX_BURST_PACKETS);
}

typedef struct tern_udp_address {
    struct in6_addr ip; /* IPv4 is mapped */
    uint16_t mtu;
    uint8_t prefix_bits; /* of the 128 */
    uint8_t is_far;      /* hwloc does not place the NIC beside the rank's cores */
} tern_udp_address_t;

/* What a port publishes. Only the addresses in use travel, best first. */
typedef struct tern_udp_card {
    uint32_t version;
    uint32_t window_bytes;
    uint64_t key;
    uint64_t network_stack; /* equal for ports that share a loopback device */
    uint16_t port;          /* in network order */
    uint16_t address_count;
    char host[TERN_UDP_HOST_NAME_BYTES];
    tern_udp_address_t addresses[TERN_UDP_CARD_ADDRESSES];
} tern_udp_card_t;

static inline size_t tern_udp_card_bytes(size_t address_count)
{
    return offsetof(tern_udp_card_t, addresses) + address_count * sizeof(tern_udp_address_t);
}

/* Says what a hello is testing. The welcome repeats it. */
typedef struct tern_udp_trial {
    uint16_t search; /* tells searches for a path apart; 0 in a trial of size */
    uint16_t path;
    uint16_t bytes;      /* of the hello */
    uint16_t is_alarmed; /* the sender has stopped hearing the receiver, which should search too */
} tern_udp_trial_t;

typedef struct tern_udp_hello {
    tern_udp_trial_t trial;
    tern_name_t name;
    tern_udp_card_t card;
} tern_udp_hello_t;

typedef tern_udp_trial_t tern_udp_welcome_t;

_Static_assert(sizeof(tern_udp_envelope_t) == 12, "wire layout");
_Static_assert(sizeof(tern_udp_address_t) == 20, "wire layout");
_Static_assert(offsetof(tern_udp_hello_t, card.addresses) == 92, "wire layout");
_Static_assert(sizeof(tern_udp_card_t) <= TERN_MAX_ADDRESS_BYTES, "a card can be published");
_Static_assert(sizeof(tern_udp_envelope_t) +
                       offsetof(tern_udp_hello_t, card.addresses[TERN_UDP_HELLO_ADDRESSES]) <=
                   TERN_UDP_MIN_DATAGRAM,
               "a hello fits any path");
_Static_assert(sizeof(tern_udp_envelope_t) + TERN_MIN_PACKET_BYTES <= TERN_UDP_MIN_DATAGRAM,
               "a receipt fits any path");

#endif
