/* Messages as records in a byte stream: a lead, the header fields that differ from the previous
 * record's, and the body. Any sequence of bytes is safe to read. */
#ifndef TERN_RELIABLE_RECORD_H
#define TERN_RELIABLE_RECORD_H

#include "opal/class/copy.h"
#include "opal/mca/btl/contract.h"
#include "opal/reliable/chunk.h"

enum {
    TERN_RECORD_HAS_WORD = 1 << 0,
    TERN_RECORD_HAS_ID = 1 << 1,
    TERN_RECORD_HAS_ALL = TERN_RECORD_HAS_WORD | TERN_RECORD_HAS_ID,
};

typedef struct tern_record_lead {
    uint16_t body_bytes;
    uint8_t handler;
    uint8_t fields;
} tern_record_lead_t;

enum {
    TERN_MAX_RECORD_PREFIX = sizeof(tern_record_lead_t) + sizeof(uint64_t) + sizeof(uint32_t),
    TERN_MAX_RECORD_BODY = TERN_MAX_CHUNK_BYTES - TERN_MAX_RECORD_PREFIX,
};

_Static_assert(TERN_MAX_RECORD_PREFIX == 16, "wire layout");

static inline size_t tern_record_prefix_bytes(tern_record_lead_t lead)
{
    return sizeof lead + (lead.fields & TERN_RECORD_HAS_WORD ? sizeof(uint64_t) : 0) +
           (lead.fields & TERN_RECORD_HAS_ID ? sizeof(uint32_t) : 0);
}

static inline tern_record_lead_t tern_record_lead_at(const char *record)
{
    tern_record_lead_t lead;
    memcpy(&lead, record, sizeof lead);
    return lead;
}

static inline size_t tern_record_bytes(tern_record_lead_t lead)
{
    return tern_record_prefix_bytes(lead) + lead.body_bytes;
}

/* Writes `fields` and any other field that has changed, and returns where the body goes. */
TERN_INLINE char *tern_record_write_prefix(char *to, tern_header_t *previous, tern_header_t header,
                                           size_t body_bytes, unsigned fields)
{
    char *next = to + sizeof(tern_record_lead_t);
    if (fields & TERN_RECORD_HAS_WORD || header.word != previous->word) {
        fields |= TERN_RECORD_HAS_WORD;
        previous->word = header.word;
        memcpy(next, &header.word, sizeof header.word);
        next += sizeof header.word;
    }
    if (fields & TERN_RECORD_HAS_ID || header.id != previous->id) {
        fields |= TERN_RECORD_HAS_ID;
        previous->id = header.id;
        memcpy(next, &header.id, sizeof header.id);
        next += sizeof header.id;
    }
    tern_record_lead_t lead = {(uint16_t)body_bytes, (uint8_t)header.handler, (uint8_t)fields};
    memcpy(to, &lead, sizeof lead);
    return next;
}

/* Where messages go, and what reading them needs. */
typedef struct tern_record_sink {
    bool (*deliver)(void *owner, tern_header_t header, const void *body, size_t bytes);
    void *owner;
    tern_chunk_pool_t *pool;
    int delivered; /* counts up */
} tern_record_sink_t;

/* A zeroed reader is at the start of a stream. */
typedef struct tern_record_reader {
    tern_header_t previous;
    tern_chunk_t *body; /* as much as has come of a body that was cut */
    char prefix[TERN_MAX_RECORD_PREFIX];
    uint32_t prefix_bytes; /* as much as has come of the prefix of a record that was cut */
    bool broken;           /* met a body that it could not hold, and ignores all that follows */
} tern_record_reader_t;

/* Takes the stream's next bytes, and delivers each message that they complete. */
void tern_record_read(tern_record_reader_t *reader, tern_record_sink_t *sink, const char *data,
                      size_t bytes);

#endif
