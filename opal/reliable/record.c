#include "opal/reliable/record.h"

TERN_INLINE void deliver(tern_record_reader_t *reader, tern_record_sink_t *sink, const char *prefix,
                         const char *body)
{
    tern_record_lead_t lead = tern_record_lead_at(prefix);
    const char *field = prefix + sizeof lead;
    if (lead.fields & TERN_RECORD_HAS_WORD) {
        memcpy(&reader->previous.word, field, sizeof reader->previous.word);
        field += sizeof reader->previous.word;
    }
    if (lead.fields & TERN_RECORD_HAS_ID)
        memcpy(&reader->previous.id, field, sizeof reader->previous.id);
    tern_header_t header = {reader->previous.word, reader->previous.id, lead.handler};
    sink->delivered++;
    sink->deliver(sink->owner, header, body, lead.body_bytes);
}

/* Adds to the cut prefix until it has `wanted` bytes, and returns how many it took. */
static size_t gather_prefix(tern_record_reader_t *reader, size_t wanted, const char *data,
                            size_t bytes)
{
    size_t taken = reader->prefix_bytes < wanted ? wanted - reader->prefix_bytes : 0;
    taken = tern_min(taken, bytes);
    memcpy(reader->prefix + reader->prefix_bytes, data, taken);
    reader->prefix_bytes += (uint32_t)taken;
    return taken;
}

/* Collects a record that spans packets. Returns how many of the bytes belong to it. */
static size_t gather(tern_record_reader_t *reader, tern_record_sink_t *sink, const char *data,
                     size_t bytes)
{
    size_t taken = 0;
    if (!reader->body) {
        taken = gather_prefix(reader, sizeof(tern_record_lead_t), data, bytes);
        tern_record_lead_t lead = tern_record_lead_at(reader->prefix);
        taken += gather_prefix(reader, tern_record_prefix_bytes(lead), data + taken, bytes - taken);
        if (reader->prefix_bytes < tern_record_prefix_bytes(lead))
            return taken;
        if (lead.body_bytes <= TERN_MAX_RECORD_BODY)
            reader->body = tern_chunk_get(sink->pool, 0, lead.body_bytes);
        reader->broken = !reader->body;
        if (reader->broken)
            return bytes;
    }

    tern_chunk_t *body = reader->body;
    size_t missing = tern_record_lead_at(reader->prefix).body_bytes - body->bytes;
    size_t part = tern_min(missing, bytes - taken);
    tern_copy(body->data + body->bytes, data + taken, part);
    body->bytes += (uint32_t)part;
    if (part == missing) {
        deliver(reader, sink, reader->prefix, body->data);
        reader->body = tern_chunk_put(sink->pool, body);
        reader->prefix_bytes = 0;
    }
    return taken + part;
}

void tern_record_read(tern_record_reader_t *reader, tern_record_sink_t *sink, const char *data,
                      size_t bytes)
{
    const char *end = data + bytes;
    if (reader->prefix_bytes && !reader->broken)
        data += gather(reader, sink, data, bytes);
    if (TERN_UNLIKELY(reader->broken))
        return;
    while ((size_t)(end - data) >= sizeof(tern_record_lead_t)) {
        tern_record_lead_t lead = tern_record_lead_at(data);
        if (tern_record_bytes(lead) > (size_t)(end - data))
            break;
        deliver(reader, sink, data, data + tern_record_prefix_bytes(lead));
        data += tern_record_bytes(lead);
    }
    if (data < end)
        gather(reader, sink, data, (size_t)(end - data));
}
