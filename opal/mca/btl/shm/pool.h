/* A sender's pool: memory that it lends in chunks, each until its receipt is signed.
 *
 * Chunks are cut one after another, round and round. The reader's prefetcher then runs on from each
 * into the next, and by the time a place is used again it has left both ends' own caches, which
 * makes it cheaper to write. */
#ifndef TERN_SHM_POOL_H
#define TERN_SHM_POOL_H

#include "opal/class/list.h"
#include "opal/mca/btl/shm/segment.h"

/* The entry for a chunk's first unit. */
typedef struct shm_loan {
    uint32_t ticket;
    uint16_t units;
    uint16_t next; /* the same account's next younger loan */
} shm_loan_t;

/* Chunks that one peer holds. */
typedef struct shm_account {
    tern_link_t link; /* in the pool's `debtors`, or detached */
    uint16_t oldest;
    uint16_t *end; /* the youngest loan's `next` */
    unsigned loans;
    unsigned units;
    bool in_order; /* they are signed for in the order of lending */
} shm_account_t;

typedef struct shm_pool {
    const shm_segment_t *segment;
    unsigned unit_count;
    unsigned free_units;
    unsigned unordered_units; /* lent to accounts that are not in order */
    unsigned cursor;          /* never inside a chunk that is lent */
    unsigned free_until;      /* the units from the cursor up to here are free */
    tern_link_t debtors;
    bool lent[SHM_MAX_UNITS]; /* set for a lent chunk's first unit */
    shm_loan_t loans[SHM_MAX_UNITS];
} shm_pool_t;

/* The pool starts zeroed. */
void shm_pool_init(shm_pool_t *pool, const shm_segment_t *segment);
void shm_account_init(shm_account_t *account, bool in_order);

/* Takes back the chunks that are signed for. */
void shm_pool_collect(shm_pool_t *pool, shm_account_t *account);
void shm_pool_collect_all(shm_pool_t *pool);

/* An account gets a chunk only while it holds less than is left, so receivers that have stopped
 * cannot take everything from those that have not. Fills in the reference's `unit` and `ticket`. */
bool shm_pool_lend(shm_pool_t *pool, shm_account_t *account, size_t bytes,
                   shm_chunk_reference_t *chunk);

/* For whoever is the last to read a chunk, on its owner's segment. */
static inline void shm_chunk_sign(const shm_segment_t *owner, const shm_chunk_reference_t *chunk)
{
    /* Pairs with the acquire in shm_pool_collect. */
    atomic_store_explicit(&owner->head->receipts[chunk->unit], chunk->ticket, memory_order_release);
}

/* Where a payload starts in its owner's segment. */
static inline size_t shm_chunk_offset(const shm_segment_t *owner,
                                      const shm_chunk_reference_t *chunk)
{
    return owner->geometry.pool_offset + ((size_t)chunk->unit << owner->geometry.unit_log2) +
           chunk->start;
}

#endif
