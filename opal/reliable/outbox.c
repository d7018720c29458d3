#include "opal/reliable/outbox.h"

bool tern_outbox_grow(tern_outbox_t *outbox, size_t record_bytes)
{
    /* The first chunk is never refused, so no peer waits for the buffers that others hold. */
    size_t queued = outbox->end - outbox->acked;
    if (outbox->last && (queued >= outbox->limit_bytes || tern_chunk_pool_is_spent(outbox->pool)))
        return false;
    /* Chunks grow with the backlog: a peer with one small message takes little. */
    tern_chunk_t *chunk = tern_chunk_get(outbox->pool, outbox->end, record_bytes + queued);
    if (!chunk)
        return false;
    *(outbox->last ? &outbox->last->next : &outbox->first) = chunk;
    outbox->last = chunk;
    return true;
}

void tern_outbox_copy(tern_outbox_cursor_t *cursor, char *to, size_t bytes)
{
    while (bytes) {
        while (cursor->offset >= tern_chunk_end(cursor->chunk))
            cursor->chunk = cursor->chunk->next;
        const tern_chunk_t *chunk = cursor->chunk;
        size_t part = tern_min(bytes, tern_chunk_end(chunk) - cursor->offset);
        tern_copy(to, chunk->data + (cursor->offset - chunk->start), part);
        cursor->offset += part;
        to += part;
        bytes -= part;
    }
}

void tern_outbox_acknowledge(tern_outbox_t *outbox, uint64_t offset)
{
    outbox->acked = offset;
    while (outbox->first && tern_chunk_end(outbox->first) <= offset)
        outbox->first = tern_chunk_put(outbox->pool, outbox->first);
    if (!outbox->first)
        outbox->last = NULL;
}

size_t tern_outbox_count_messages(const tern_outbox_t *outbox)
{
    size_t count = 0;
    for (const tern_chunk_t *chunk = outbox->first; chunk; chunk = chunk->next) {
        for (size_t at = 0; at < chunk->bytes;) {
            at += tern_record_bytes(tern_record_lead_at(chunk->data + at));
            count += chunk->start + at > outbox->acked;
        }
    }
    return count;
}
