/* The bytes of a stream from the time they are written until they are acknowledged. */
#ifndef TERN_RELIABLE_OUTBOX_H
#define TERN_RELIABLE_OUTBOX_H

#include "opal/reliable/record.h"

/* No record spans two chunks, and an empty outbox holds none. */
typedef struct tern_outbox {
    tern_chunk_t *last;
    uint64_t end; /* the offset after the last byte written */
    tern_header_t previous;
    tern_chunk_t *first;
    uint64_t acked;
    size_t limit_bytes; /* no chunk is added while this much is unacknowledged */
    tern_chunk_pool_t *pool;
} tern_outbox_t;

/* A place in an outbox from which to copy. */
typedef struct tern_outbox_cursor {
    const tern_chunk_t *chunk;
    uint64_t offset;
} tern_outbox_cursor_t;

bool tern_outbox_grow(tern_outbox_t *outbox, size_t record_bytes);

static inline bool tern_outbox_has_room(const tern_outbox_t *outbox, size_t body_bytes)
{
    return outbox->last && tern_chunk_room(outbox->last) >= TERN_MAX_RECORD_PREFIX + body_bytes;
}

/* False when full. A body has at most TERN_MAX_RECORD_BODY bytes. */
static inline bool tern_outbox_make_room(tern_outbox_t *outbox, size_t body_bytes)
{
    return tern_outbox_has_room(outbox, body_bytes) ||
           tern_outbox_grow(outbox, TERN_MAX_RECORD_PREFIX + body_bytes);
}

/* Adds a record for which there is room, and returns the place of its body. */
TERN_INLINE char *tern_outbox_add(tern_outbox_t *outbox, tern_header_t header, size_t body_bytes,
                                  unsigned fields)
{
    tern_chunk_t *chunk = outbox->last;
    char *record = chunk->data + chunk->bytes;
    char *body = tern_record_write_prefix(record, &outbox->previous, header, body_bytes, fields);
    size_t bytes = (size_t)(body - record) + body_bytes;
    chunk->bytes += (uint32_t)bytes;
    outbox->end += bytes;
    return body;
}

TERN_INLINE void tern_outbox_append(tern_outbox_t *outbox, tern_header_t header, const void *body,
                                    size_t bytes)
{
    tern_copy(tern_outbox_add(outbox, header, bytes, 0), body, bytes);
}

/* Room for a body whose header is not known yet, or NULL when full. */
static inline void *tern_outbox_reserve(tern_outbox_t *outbox, size_t bytes)
{
    if (!tern_outbox_make_room(outbox, bytes))
        return NULL;
    return outbox->last->data + outbox->last->bytes + TERN_MAX_RECORD_PREFIX;
}

static inline void tern_outbox_commit(tern_outbox_t *outbox, tern_header_t header, size_t bytes)
{
    tern_outbox_add(outbox, header, bytes, TERN_RECORD_HAS_ALL);
}

/* Copies bytes that the outbox holds, and moves the cursor past them. A cursor may start at any
 * earlier chunk. */
void tern_outbox_copy(tern_outbox_cursor_t *cursor, char *to, size_t bytes);
/* Forgets everything below `offset`, which lies between `acked` and `end`. */
void tern_outbox_acknowledge(tern_outbox_t *outbox, uint64_t offset);
/* The messages that are not wholly acknowledged. */
size_t tern_outbox_count_messages(const tern_outbox_t *outbox);

#endif
