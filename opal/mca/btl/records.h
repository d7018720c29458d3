/* The optional part of the transport contract for bursts of short messages: packed records, which
 * the host writes and reads in the transport's own memory with no call for each. */
#ifndef TERN_BTL_RECORDS_H
#define TERN_BTL_RECORDS_H

#include "opal/class/copy.h"

#include <stdatomic.h>

/* A message. `control` holds, from the low end: the header's id (32 bits) and handler (8), flags
 * (8) and the size of the body (16). It is zero until the record is complete. */
typedef struct tern_record {
    _Atomic uint64_t control;
    uint64_t word;
    char body[];
} tern_record_t;

/* A plain record has this flag and no other, and at most TERN_SMALL_COPY_BYTES of body. The other
 * flags are the transport's. */
#define TERN_RECORD_PRESENT (UINT64_C(1) << 40)

enum {
    TERN_RECORD_SIZE_SHIFT = 48,
    TERN_MAX_PLAIN_RECORD_BYTES = sizeof(tern_record_t) + TERN_SMALL_COPY_BYTES,
    /* The reader's prefetcher takes the lines ahead of a writer. Taken back from this far, they
     * come just in time; from further, they would be lost again. */
    TERN_WRITE_AHEAD_BYTES = 192,
    TERN_READ_AHEAD_BYTES = 256,
};

static inline uint64_t tern_record_control(uint32_t id, uint32_t handler, uint64_t flags,
                                           size_t body_bytes)
{
    return id | (uint64_t)handler << 32 | TERN_RECORD_PRESENT | flags |
           (uint64_t)body_bytes << TERN_RECORD_SIZE_SHIFT;
}

static inline size_t tern_record_body_bytes(uint64_t control)
{
    return control >> TERN_RECORD_SIZE_SHIFT;
}

/* Where the next record of a burst starts. */
static inline char *tern_record_end(char *record, size_t body_bytes)
{
    return record + tern_round_up(sizeof(tern_record_t) + body_bytes, sizeof(uint64_t));
}

/* A record's control word, or zero while it is not there. */
static inline uint64_t tern_record_peek(char *record)
{
    return atomic_load_explicit(&((tern_record_t *)record)->control, memory_order_acquire);
}

/* Done to the next record before this one is published, so stale bytes are never taken for a
 * record. */
static inline void tern_record_clear(char *record)
{
    atomic_store_explicit(&((tern_record_t *)record)->control, 0, memory_order_relaxed);
}

static inline void tern_record_publish(char *record, uint64_t control, uint64_t word)
{
    ((tern_record_t *)record)->word = word;
    /* Pairs with the acquire in tern_record_peek. */
    atomic_store_explicit(&((tern_record_t *)record)->control, control, memory_order_release);
}

/* Memory that the peer polls. The port opens and shuts it during any call. */
typedef struct tern_window {
    char *next;
    char *last; /* a plain record may start before this; NULL when the window is shut */
    const _Atomic uint32_t *reader_asleep; /* not zero: the reader must be woken */
} tern_window_t;

static inline bool tern_window_takes(const tern_window_t *window, size_t bytes)
{
    return bytes <= TERN_SMALL_COPY_BYTES && (uintptr_t)window->next < (uintptr_t)window->last;
}

/* Sends a message that the window takes. True if the caller must then call the port's `wake`. */
TERN_INLINE bool tern_window_append(tern_window_t *window, uint32_t id, uint32_t handler,
                                    uint64_t word, const void *body, size_t bytes)
{
    char *record = window->next;
    char *end = tern_record_end(record, bytes);
    window->next = end;
    tern_prefetch_for_write(end + TERN_WRITE_AHEAD_BYTES);
    tern_copy_small(((tern_record_t *)record)->body, body, bytes);
    tern_record_clear(end);
    tern_record_publish(record, tern_record_control(id, handler, 0, bytes), word);
    /* Keeps the compiler from looking before the record is out. */
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(window->reader_asleep, memory_order_relaxed);
}

#endif
