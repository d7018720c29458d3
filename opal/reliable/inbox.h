/* Puts the bytes of a stream back in order, and drops those that came before. */
#ifndef TERN_RELIABLE_INBOX_H
#define TERN_RELIABLE_INBOX_H

#include "opal/reliable/record.h"
#include "opal/reliable/wire.h"

typedef struct tern_inbox {
    uint64_t next;        /* the first offset that has not arrived */
    tern_chunk_t *early;  /* bytes beyond it, in rising order and without overlap */
    tern_chunk_t *latest; /* the chunk that was added to last, if it is still held */
    tern_record_reader_t reader;
} tern_inbox_t;

/* False if every byte had arrived before. Early bytes are dropped while the pool is spent. The
 * caller has checked that they end under 4 GiB past `next`. */
bool tern_inbox_take(tern_inbox_t *inbox, tern_record_sink_t *sink, uint64_t offset,
                     const char *data, size_t bytes);
/* Lists the early bytes in up to TERN_MAX_RECEIPT_RANGES ranges. False if they do not all fit. */
bool tern_inbox_describe(const tern_inbox_t *inbox, tern_range_t *ranges, size_t *count);
void tern_inbox_clear(tern_inbox_t *inbox, tern_chunk_pool_t *pool);

#endif
