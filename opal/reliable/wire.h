/* What a reliable channel puts in a packet. docs/udp.md describes the protocol. */
#ifndef TERN_RELIABLE_WIRE_H
#define TERN_RELIABLE_WIRE_H

#include "opal/class/compiler.h"

enum {
    TERN_PACKET_DATA = 1 << 0,       /* stream bytes follow; otherwise a receipt does */
    TERN_PACKET_ANSWER_NOW = 1 << 1, /* without data, this makes the packet a probe */
    TERN_PACKET_WHOLE = 1 << 2,      /* the acknowledgement leaves out nothing that has arrived */
    TERN_PACKET_FLAGS = (1 << 3) - 1,
};

enum {
    TERN_MAX_RECEIPT_RANGES = 56,
    /* How long an acknowledgement may wait for data that is going its way. */
    TERN_ACK_DELAY_NS = 50000,
};

typedef struct __attribute__((packed)) tern_packet_header {
    uint64_t offset;   /* of the data, in the sender's stream */
    uint64_t ack;      /* every byte of the opposite stream below this has arrived */
    uint32_t serial;   /* numbers bursts and probes in the order sent; wraps */
    uint32_t echo;     /* the serial that arrived last */
    uint16_t delay_us; /* since it arrived; UINT16_MAX for longer */
    uint16_t flags;
} tern_packet_header_t;

/* Bytes that arrived early, counted from the header's `ack`. */
typedef struct tern_range {
    uint32_t start;
    uint32_t end;
} tern_range_t;

/* Only the ranges in use are sent, in rising order. */
typedef struct tern_receipt {
    uint32_t surplus; /* how many packets so far brought nothing new; wraps */
    tern_range_t ranges[TERN_MAX_RECEIPT_RANGES];
} tern_receipt_t;

enum {
    /* The smallest packet size with which a channel works. */
    TERN_MIN_PACKET_BYTES = sizeof(tern_packet_header_t) + sizeof(tern_receipt_t)
};

_Static_assert(sizeof(tern_packet_header_t) == 28, "wire layout");
_Static_assert(TERN_MIN_PACKET_BYTES == 480, "wire layout");

static inline bool tern_serial_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

#endif
