/* What lies in shared memory. Each port owns one segment: its inbox and its fast rings, which peers
 * write and it reads, and its chunks, which it writes and peers read. A fresh segment is all zeros
 * but for its head, so pages that are never used are never allocated. */
#ifndef TERN_SHM_LAYOUT_H
#define TERN_SHM_LAYOUT_H

#include "opal/mca/btl/contract.h"

#include <stdalign.h>

_Static_assert(ATOMIC_LONG_LOCK_FREE == 2, "atomics in shared memory must not need a lock");

/* A message. `control` holds, from the low end: the header's id (32 bits) and handler (8), flags
 * (8), and the size of the body (16). In a ring it is zero until the record is complete. */
typedef struct shm_record {
    _Atomic uint64_t control;
    uint64_t word;
    char body[];
} shm_record_t;

#define SHM_PRESENT (UINT64_C(1) << 40)
/* The body is a shm_chunk_reference_t. */
#define SHM_IN_CHUNK (UINT64_C(1) << 41)
/* Not part of a burst: the ring's next record starts on a new cache line. */
#define SHM_LONE (UINT64_C(1) << 42)
/* Inbox only: the sender's later messages are in the ring numbered by the id, ... */
#define SHM_RING_OPENED (UINT64_C(1) << 43)
/* ... or in the inbox again. */
#define SHM_RING_CLOSED (UINT64_C(1) << 44)

static inline uint64_t shm_control(tern_header_t header, uint64_t flags, size_t body_bytes)
{
    return header.id | (uint64_t)header.handler << 32 | SHM_PRESENT | flags |
           (uint64_t)body_bytes << 48;
}

static inline tern_header_t shm_header(uint64_t control, uint64_t word)
{
    return (tern_header_t){word, (uint32_t)control, (uint8_t)(control >> 32)};
}

static inline size_t shm_body_bytes(uint64_t control)
{
    return control >> 48;
}

/* A payload in the sender's segment. The receiver gives the chunk back by storing `ticket` in the
 * chunk's receipt. */
typedef struct shm_chunk_reference {
    uint32_t offset;
    uint32_t bytes;
    uint32_t chunk;
    uint32_t ticket;
} shm_chunk_reference_t;

typedef struct shm_receipt {
    alignas(TERN_CACHE_LINE) _Atomic uint32_t ticket;
} shm_receipt_t;

/* How to open a segment, and how to know that it is the right one. */
typedef struct shm_locator {
    uint64_t token;
    int32_t pid;
    int32_t fd;
} shm_locator_t;

enum {
    SHM_INBOX_SLOTS = 1024,
    SHM_SLOT_BYTES = 128,
    SHM_SLOT_RECORD_OFFSET = 24,
    SHM_SLOT_BODY_BYTES = SHM_SLOT_BYTES - SHM_SLOT_RECORD_OFFSET - sizeof(shm_record_t),
    SHM_RING_BODY_BYTES = 2048 + 16, /* a power of two of payload behind a small header */
    /* A record that begins in a ring may end in this much room behind it, so none is ever split. */
    SHM_RING_SLACK_BYTES = 4096,
};

_Static_assert((int)SHM_SLOT_BODY_BYTES >= (int)TERN_MIN_MESSAGE_BYTES, "the contract's minimum");

typedef struct shm_slot {
    _Atomic uint64_t stamp; /* its position in the inbox plus one, once it is complete */
    shm_locator_t sender;
    char record[SHM_SLOT_BYTES - SHM_SLOT_RECORD_OFFSET];
} shm_slot_t;

_Static_assert(sizeof(shm_slot_t) == SHM_SLOT_BYTES, "a slot is two cache lines");

typedef struct shm_inbox {
    alignas(TERN_CACHE_PAIR) _Atomic uint64_t claimed;  /* slots that senders have taken */
    alignas(TERN_CACHE_PAIR) _Atomic uint64_t consumed; /* slots that the owner is done with */
    alignas(TERN_CACHE_PAIR) shm_slot_t slots[SHM_INBOX_SLOTS];
} shm_inbox_t;

typedef struct shm_ring_control {
    alignas(TERN_CACHE_PAIR) _Atomic uint64_t
        consumed; /* the owner is done with all before this position */
} shm_ring_control_t;

/* Sizes may differ from rank to rank, so each segment states its own. */
typedef struct shm_geometry {
    uint64_t segment_bytes;
    uint64_t rings_offset;
    uint64_t chunks_offset;
    uint32_t ring_count;
    uint32_t ring_bytes; /* a power of two, without the slack */
} shm_geometry_t;

enum {
    SHM_SMALL_CHUNKS = 64,
    SHM_MAX_LARGE_CHUNKS = 256,
    SHM_MAX_CHUNKS = SHM_SMALL_CHUNKS + SHM_MAX_LARGE_CHUNKS
};

/* The start of a segment; the rings and the chunks follow. */
typedef struct shm_head {
    /* Written once, before the address is published. */
    uint64_t token;
    uint32_t wire_version;
    tern_name_t name;
    shm_geometry_t geometry;

    /* A bit for each ring that is lent. The borrower sets it, and the owner clears it. */
    alignas(TERN_CACHE_PAIR) _Atomic uint64_t lent_rings;
    shm_ring_control_t rings[64];
    shm_receipt_t receipts[SHM_MAX_CHUNKS];
    shm_inbox_t inbox;
} shm_head_t;

#endif
