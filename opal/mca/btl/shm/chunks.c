#include "opal/mca/btl/shm/chunks.h"

#include <string.h>

/* A longer message no longer fits a core's own cache beside its two buffers. */
#define MAX_SHUTTLE_BYTES (512 * TERN_KIB)
/* Room for what the host adds to a round amount of payload, and for the gaps between pieces. */
#define SHUTTLE_MARGIN_BYTES (2 * TERN_KIB)

void shm_chunks_init(shm_chunks_t *chunks, shm_pool_t *pool, const shm_segment_t *peer)
{
    *chunks = (shm_chunks_t){.pool = pool, .peer = peer};
    shm_account_init(&chunks->plain, true);
    shm_account_init(&chunks->shuttles, false);
}

static size_t capacity_of(const shm_chunk_reference_t *shuttle)
{
    return ((size_t)1 << shuttle->size_log2) + SHUTTLE_MARGIN_BYTES;
}

static const shm_segment_t *owner_of_incoming(const shm_chunks_t *chunks,
                                              const shm_chunk_reference_t *chunk)
{
    return chunk->flags & SHM_CHUNK_RECEIVERS ? chunks->pool->segment : chunks->peer;
}

void shm_chunks_give_back(shm_chunks_t *chunks, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        shm_chunk_sign(chunks->parked[i].flags & SHM_CHUNK_RECEIVERS ? chunks->peer
                                                                     : chunks->pool->segment,
                       &chunks->parked[i]);
    chunks->parked_count -= count;
    chunks->stale_count -= tern_min(chunks->stale_count, count);
    memmove(chunks->parked, chunks->parked + count,
            chunks->parked_count * sizeof chunks->parked[0]);
}

static void park(shm_chunks_t *chunks, shm_chunk_reference_t shuttle)
{
    if (chunks->parked_count == TERN_COUNT(chunks->parked))
        shm_chunks_give_back(chunks, 1);
    shuttle.start = 0;
    shuttle.flags &= ~SHM_CHUNK_UNFINISHED;
    chunks->parked[chunks->parked_count++] = shuttle;
}

/* About half of the pool stays free of shuttles, which may be away for long. */
static bool launch(shm_chunks_t *chunks, size_t bytes)
{
    shm_pool_t *pool = chunks->pool;
    shm_chunk_reference_t shuttle = {
        .flags = SHM_CHUNK_SHUTTLE,
        .size_log2 = (uint8_t)tern_log2_ceil(bytes - tern_min(bytes / 2, SHUTTLE_MARGIN_BYTES)),
    };
    if (chunks->parked_count) {
        shm_chunks_give_back(chunks, chunks->parked_count);
        shm_pool_collect(pool, &chunks->shuttles);
    }
    if (chunks->shuttles.loans >= SHM_SHUTTLES_PER_PEER ||
        2 * pool->unordered_units >= pool->unit_count ||
        !shm_pool_lend(pool, &chunks->shuttles, capacity_of(&shuttle), &shuttle))
        return false;
    chunks->open = shuttle;
    return true;
}

static bool open_shuttle(shm_chunks_t *chunks, size_t bytes, size_t following)
{
    const shm_pool_t *pool = chunks->pool;
    const size_t largest = tern_min(
        MAX_SHUTTLE_BYTES, ((size_t)pool->unit_count << pool->segment->geometry.unit_log2) / 8);
    const size_t wanted = tern_max(tern_min(bytes + following, largest), bytes);
    if (!chunks->parked_count || capacity_of(&chunks->parked[chunks->parked_count - 1]) < wanted)
        return launch(chunks, wanted);
    chunks->open = chunks->parked[--chunks->parked_count];
    chunks->stale_count = tern_min(chunks->stale_count, chunks->parked_count);
    return true;
}

bool shm_chunks_take_shuttle(shm_chunks_t *chunks, size_t bytes, size_t following,
                             shm_chunk_reference_t *chunk)
{
    shm_chunk_reference_t *open = &chunks->open;
    if (open->flags ? open->start + bytes > capacity_of(open)
                    : !open_shuttle(chunks, bytes, following))
        return false;
    *chunk = *open;

    open->start += (uint32_t)tern_round_up(bytes, TERN_CACHE_LINE);
    /* The next piece is taken to be no longer than this one. */
    if (following && open->start + tern_min(following, bytes) <= capacity_of(open))
        chunk->flags |= SHM_CHUNK_UNFINISHED;
    else
        open->flags = 0;
    return true;
}

bool shm_chunks_take_plain(shm_chunks_t *chunks, size_t bytes, shm_chunk_reference_t *chunk)
{
    *chunk = (shm_chunk_reference_t){0};
    return shm_pool_lend(chunks->pool, &chunks->plain, bytes, chunk);
}

const char *shm_chunks_incoming(const shm_chunks_t *chunks, const shm_chunk_reference_t *chunk)
{
    const shm_segment_t *owner = owner_of_incoming(chunks, chunk);
    const size_t offset = shm_chunk_offset(owner, chunk);
    const bool shuttle = chunk->flags & SHM_CHUNK_SHUTTLE;
    if (chunk->unit >= SHM_MAX_UNITS || offset + chunk->bytes > owner->geometry.segment_bytes ||
        (shuttle && (chunk->size_log2 >= 32 ||
                     offset - chunk->start + capacity_of(chunk) > owner->geometry.segment_bytes)))
        return NULL;
    return shm_segment_at(owner, offset);
}

void shm_chunks_finish(shm_chunks_t *chunks, const shm_chunk_reference_t *chunk)
{
    if (!(chunk->flags & SHM_CHUNK_SHUTTLE)) {
        shm_chunk_sign(owner_of_incoming(chunks, chunk), chunk);
    } else if (!(chunk->flags & SHM_CHUNK_UNFINISHED)) {
        shm_chunk_reference_t shuttle = *chunk;
        shuttle.flags ^= SHM_CHUNK_RECEIVERS;
        park(chunks, shuttle);
    }
}

void shm_chunks_close_open(shm_chunks_t *chunks)
{
    if (chunks->open.flags)
        park(chunks, chunks->open);
    chunks->open.flags = 0;
}

void shm_chunks_tend(shm_chunks_t *chunks)
{
    shm_chunks_give_back(chunks, chunks->stale_count);
    chunks->stale_count = chunks->parked_count;
}
