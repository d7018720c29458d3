#include "opal/mca/btl/shm/pool.h"

void shm_pool_init(shm_pool_t *pool, shm_head_t *head, unsigned first, unsigned count,
                   size_t offset, size_t chunk_bytes)
{
    *pool = (shm_pool_t){
        .chunk_bytes = chunk_bytes,
        .offset = offset,
        .first = first,
        .count = count,
        .available = count,
        .receipts = &head->receipts[first],
    };
}

static void collect(shm_pool_t *pool)
{
    for (unsigned i = 0; i < pool->count; i++) {
        shm_loan_t *loan = &pool->loans[i];
        if (loan->borrowed &&
            atomic_load_explicit(&pool->receipts[i].ticket, memory_order_acquire) == loan->ticket) {
            --*loan->borrowed;
            loan->borrowed = NULL;
            pool->available++;
        }
    }
}

bool shm_pool_can_lend(shm_pool_t *pool, const unsigned *borrowed)
{
    if (*borrowed >= pool->available)
        collect(pool);
    return *borrowed < pool->available;
}

shm_chunk_reference_t shm_pool_lend(shm_pool_t *pool, unsigned *borrowed, size_t bytes)
{
    do
        pool->cursor = pool->cursor + 1 == pool->count ? 0 : pool->cursor + 1;
    while (pool->loans[pool->cursor].borrowed);

    shm_loan_t *loan = &pool->loans[pool->cursor];
    loan->borrowed = borrowed;
    ++*borrowed;
    pool->available--;
    return (shm_chunk_reference_t){
        .offset = (uint32_t)(pool->offset + pool->cursor * pool->chunk_bytes),
        .bytes = (uint32_t)bytes,
        .chunk = pool->first + pool->cursor,
        .ticket = ++loan->ticket,
    };
}
