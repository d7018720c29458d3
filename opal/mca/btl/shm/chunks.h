/* The chunks that pass between a port and one peer.
 *
 * Writing to memory that the peer has just read costs a round of cache invalidations; writing to
 * memory that this rank has just read does not. So a few chunks, the shuttles, stay with whoever
 * read them last, and carry that rank's next message back. */
#ifndef TERN_SHM_CHUNKS_H
#define TERN_SHM_CHUNKS_H

#include "opal/mca/btl/shm/pool.h"

enum {
    SHM_SHUTTLES_PER_PEER = 4
};

typedef struct shm_chunks {
    shm_pool_t *pool;
    const shm_segment_t *peer;
    shm_account_t plain;
    shm_account_t shuttles;
    /* The shuttle that is being filled with a message's pieces, if its flags are not zero; `start`
     * is where the next goes. */
    shm_chunk_reference_t open;
    unsigned parked_count;
    unsigned stale_count; /* so many of the first have not moved since the last tend */
    /* Shuttles that wait here, the latest last, with their flags as they will be sent. */
    shm_chunk_reference_t parked[2 * SHM_SHUTTLES_PER_PEER];
} shm_chunks_t;

void shm_chunks_init(shm_chunks_t *chunks, shm_pool_t *pool, const shm_segment_t *peer);

static inline bool shm_chunks_may_have_shuttle(const shm_chunks_t *chunks)
{
    return chunks->open.flags || chunks->parked_count ||
           chunks->shuttles.loans < SHM_SHUTTLES_PER_PEER;
}

/* Each of these makes `chunk` refer to room for `bytes`, and leaves its own `bytes` to the caller,
 * who must then send it. `following` is how much more of the same message will come. */
bool shm_chunks_take_shuttle(shm_chunks_t *chunks, size_t bytes, size_t following,
                             shm_chunk_reference_t *chunk);
bool shm_chunks_take_plain(shm_chunks_t *chunks, size_t bytes, shm_chunk_reference_t *chunk);

/* The room for a chunk that is about to be sent. */
static inline char *shm_chunks_outgoing(const shm_chunks_t *chunks,
                                        const shm_chunk_reference_t *chunk)
{
    const shm_segment_t *owner =
        chunk->flags & SHM_CHUNK_RECEIVERS ? chunks->peer : chunks->pool->segment;
    return shm_segment_at(owner, shm_chunk_offset(owner, chunk));
}

/* The payload of a chunk that has come, or NULL if the reference is out of bounds. */
const char *shm_chunks_incoming(const shm_chunks_t *chunks, const shm_chunk_reference_t *chunk);
/* When that payload has been read. */
void shm_chunks_finish(shm_chunks_t *chunks, const shm_chunk_reference_t *chunk);

/* Parks a shuttle whose message has ended early. The peer must have read all that was sent. */
void shm_chunks_close_open(shm_chunks_t *chunks);
/* Gives back the oldest parked shuttles. */
void shm_chunks_give_back(shm_chunks_t *chunks, unsigned count);
/* Gives back the shuttles that wait here in vain. */
void shm_chunks_tend(shm_chunks_t *chunks);

#endif
