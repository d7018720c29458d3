/* A sender's pool of chunks of one size, lent to receivers until they sign the chunk's receipt. */
#ifndef TERN_SHM_POOL_H
#define TERN_SHM_POOL_H

#include "opal/mca/btl/shm/layout.h"

typedef struct shm_loan {
    unsigned *borrowed; /* the borrower's count of chunks from this pool; NULL when not lent */
    uint32_t ticket;
} shm_loan_t;

typedef struct shm_pool {
    size_t chunk_bytes;
    size_t offset;  /* of the first chunk in the segment */
    unsigned first; /* its number, which indexes the receipts */
    unsigned count;
    unsigned available;
    unsigned
        cursor; /* chunks are lent in turn: the oldest is the likeliest to be out of all caches */
    shm_receipt_t *receipts;
    shm_loan_t loans[SHM_MAX_LARGE_CHUNKS];
} shm_pool_t;

void shm_pool_init(shm_pool_t *pool, shm_head_t *head, unsigned first, unsigned count,
                   size_t offset, size_t chunk_bytes);

/* Whether this borrower can have a chunk now. It gets one only while it holds fewer than are left,
 * so receivers that have stopped cannot take them all from those that have not. */
bool shm_pool_can_lend(shm_pool_t *pool, const unsigned *borrowed);

/* Only after shm_pool_can_lend. */
shm_chunk_reference_t shm_pool_lend(shm_pool_t *pool, unsigned *borrowed, size_t bytes);

/* For the receiver, on the sender's segment, when it has read the chunk. */
static inline void shm_chunk_return(shm_head_t *sender, const shm_chunk_reference_t *reference)
{
    /* Pairs with the acquire in the pool's `collect`. */
    atomic_store_explicit(&sender->receipts[reference->chunk].ticket, reference->ticket,
                          memory_order_release);
}

#endif
