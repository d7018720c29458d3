#include "opal/reliable/inbox.h"

/* Reads whatever lies at or beyond `next` in bytes that start no later than it. */
static void advance(tern_inbox_t *inbox, tern_record_sink_t *sink, uint64_t offset,
                    const char *data, size_t bytes)
{
    size_t known = inbox->next - offset;
    if (known >= bytes)
        return;
    inbox->next = offset + bytes;
    tern_record_read(&inbox->reader, sink, data + known, bytes - known);
}

static void drain(tern_inbox_t *inbox, tern_record_sink_t *sink)
{
    while (inbox->early && inbox->early->start <= inbox->next) {
        tern_chunk_t *chunk = inbox->early;
        advance(inbox, sink, chunk->start, chunk->data, chunk->bytes);
        if (inbox->latest == chunk)
            inbox->latest = NULL;
        inbox->early = tern_chunk_put(sink->pool, chunk);
    }
}

/* The last chunk that starts at or before `offset`, or NULL. */
static tern_chunk_t *find_before(const tern_inbox_t *inbox, uint64_t offset)
{
    tern_chunk_t *before = inbox->latest && inbox->latest->start <= offset ? inbox->latest : NULL;
    for (tern_chunk_t *chunk = before ? before->next : inbox->early;
         chunk && chunk->start <= offset; chunk = chunk->next)
        before = chunk;
    return before;
}

/* Stores the first of the bytes, which no chunk holds. Returns how many, or 0 without memory. */
static size_t store(tern_inbox_t *inbox, tern_chunk_pool_t *pool, tern_chunk_t *before,
                    uint64_t offset, const char *data, size_t bytes)
{
    tern_chunk_t **place = before ? &before->next : &inbox->early;
    if (*place)
        bytes = tern_min(bytes, (*place)->start - offset);

    bool continues = before && tern_chunk_end(before) == offset;
    tern_chunk_t *chunk = before;
    if (!continues || !tern_chunk_room(before)) {
        if (tern_chunk_pool_is_spent(pool))
            return 0;
        /* An unbroken run takes ever larger chunks, which keeps the list short. */
        chunk = tern_chunk_get(pool, offset, bytes + (continues ? 2 * (size_t)before->bytes : 0));
        if (!chunk)
            return 0;
        chunk->next = *place;
        *place = chunk;
    }
    bytes = tern_min(bytes, tern_chunk_room(chunk));
    tern_copy(chunk->data + chunk->bytes, data, bytes);
    chunk->bytes += (uint32_t)bytes;
    inbox->latest = chunk;
    return bytes;
}

static bool hold(tern_inbox_t *inbox, tern_chunk_pool_t *pool, uint64_t offset, const char *data,
                 size_t bytes)
{
    bool is_new = false;
    for (size_t done = 0; done < bytes;) {
        tern_chunk_t *before = find_before(inbox, offset + done);
        if (before && tern_chunk_end(before) > offset + done) {
            done = tern_chunk_end(before) - offset;
            continue;
        }
        is_new = true;
        size_t stored = store(inbox, pool, before, offset + done, data + done, bytes - done);
        if (!stored)
            break;
        done += stored;
    }
    return is_new;
}

bool tern_inbox_take(tern_inbox_t *inbox, tern_record_sink_t *sink, uint64_t offset,
                     const char *data, size_t bytes)
{
    if (TERN_UNLIKELY(offset > inbox->next))
        return hold(inbox, sink->pool, offset, data, bytes);
    bool is_new = offset + bytes > inbox->next;
    advance(inbox, sink, offset, data, bytes);
    drain(inbox, sink);
    return is_new;
}

bool tern_inbox_describe(const tern_inbox_t *inbox, tern_range_t *ranges, size_t *count)
{
    *count = 0;
    for (const tern_chunk_t *chunk = inbox->early; chunk; chunk = chunk->next) {
        uint32_t start = (uint32_t)(chunk->start - inbox->next);
        if (!*count || ranges[*count - 1].end != start) {
            if (*count == TERN_MAX_RECEIPT_RANGES)
                return false;
            ranges[(*count)++].start = start;
        }
        ranges[*count - 1].end = start + chunk->bytes;
    }
    return true;
}

void tern_inbox_clear(tern_inbox_t *inbox, tern_chunk_pool_t *pool)
{
    tern_chunk_put_all(pool, inbox->early);
    tern_chunk_put_all(pool, inbox->reader.body);
    *inbox = (tern_inbox_t){.next = inbox->next};
}
