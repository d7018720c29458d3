/* What lies in shared memory. Each port owns one segment: its inbox and its fast rings, which peers
 * write and it reads, and its pool of chunks, which it writes and peers read. A fresh segment is
 * all zeros but for its head, so pages that are never used are never allocated. */
#ifndef TERN_SHM_LAYOUT_H
#define TERN_SHM_LAYOUT_H

#include "opal/mca/btl/contract.h"

#include <stdalign.h>

_Static_assert(ATOMIC_LONG_LOCK_FREE == 2, "atomics in shared memory must not need a lock");

/* A record's flags. */
/* The body is a shm_chunk_reference_t. */
#define SHM_IN_CHUNK (UINT64_C(1) << 41)
/* Not part of a burst: the ring's next record starts on a new pair of cache lines. */
#define SHM_LONE (UINT64_C(1) << 42)
/* Inbox only: the sender's later messages are in the ring numbered by the id, ... */
#define SHM_RING_OPENED (UINT64_C(1) << 43)
/* ... or in the inbox again. */
#define SHM_RING_CLOSED (UINT64_C(1) << 44)

static inline uint64_t shm_control(tern_header_t header, uint64_t flags, size_t body_bytes)
{
    return tern_record_control(header.id, header.handler, flags, body_bytes);
}

static inline tern_header_t shm_header(uint64_t control, uint64_t word)
{
    return (tern_header_t){word, (uint32_t)control, (uint8_t)(control >> 32)};
}

/* A payload in a chunk, which is a run of a pool's units. The chunk's last reader gives it back by
 * storing `ticket` in the receipt of its first unit. */
typedef struct shm_chunk_reference {
    uint32_t start; /* within the chunk */
    uint32_t bytes;
    uint32_t ticket;
    uint16_t unit;
    uint8_t flags;
    uint8_t size_log2; /* a shuttle's */
} shm_chunk_reference_t;

enum {
    SHM_CHUNK_SHUTTLE = 1,    /* the receiver may keep it, and send it back */
    SHM_CHUNK_RECEIVERS = 2,  /* it lies in the receiver's segment, not the sender's */
    SHM_CHUNK_UNFINISHED = 4, /* the sender keeps it, for more pieces */
};

/* How to open a segment, and how to know that it is the right one. */
typedef struct shm_locator {
    uint64_t token;
    int32_t pid;
    int32_t fd;
} shm_locator_t;

enum {
    SHM_PAGE_BYTES = 4096,
    SHM_INBOX_SLOTS = 1024,
    SHM_SLOT_BYTES = 128,
    SHM_SLOT_RECORD_OFFSET = 24,
    SHM_SLOT_BODY_BYTES = SHM_SLOT_BYTES - SHM_SLOT_RECORD_OFFSET - sizeof(tern_record_t),
    /* Above this a chunk is faster. */
    SHM_RING_BODY_BYTES = 512 + 32,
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
    uint64_t pool_offset;
    uint32_t unit_log2;
    uint32_t ring_count;
    uint32_t ring_bytes; /* a power of two, without the slack */
} shm_geometry_t;

enum {
    SHM_MAX_UNITS = 8192
};

enum {
    SHM_WAKE_FOR_MESSAGES = 1,
    SHM_WAKE_FOR_ROOM = 2
};

/* The start of a segment; the rings and the pool follow. */
typedef struct shm_head {
    /* Written once, before the address is published. */
    uint64_t token;
    uint64_t bell;
    uint32_t wire_version;
    tern_name_t name;
    shm_geometry_t geometry;

    /* What the owner wants to be woken for. It sets this, and whoever rings its bell clears it. */
    alignas(TERN_CACHE_PAIR) _Atomic uint32_t asleep;
    /* A bit for each ring that is lent. The borrower sets it, and the owner clears it. */
    alignas(TERN_CACHE_PAIR) _Atomic uint64_t lent_rings;
    shm_ring_control_t rings[64];
    _Atomic uint32_t receipts[SHM_MAX_UNITS];
    shm_inbox_t inbox;
} shm_head_t;

#endif
