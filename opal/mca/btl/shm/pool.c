#include "opal/mca/btl/shm/pool.h"

#include <string.h>

enum {
    NO_LOAN = UINT16_MAX
};

void shm_pool_init(shm_pool_t *pool, const shm_segment_t *segment)
{
    const shm_geometry_t *geometry = &segment->geometry;
    pool->segment = segment;
    pool->unit_count =
        (unsigned)((geometry->segment_bytes - geometry->pool_offset) >> geometry->unit_log2);
    pool->free_units = pool->unit_count;
    tern_list_init(&pool->debtors);
}

void shm_account_init(shm_account_t *account, bool in_order)
{
    *account = (shm_account_t){.oldest = NO_LOAN, .end = &account->oldest, .in_order = in_order};
    tern_list_init(&account->link);
}

void shm_pool_collect(shm_pool_t *pool, shm_account_t *account)
{
    uint16_t *place = &account->oldest;
    for (unsigned unit; (unit = *place) != NO_LOAN;) {
        shm_loan_t *loan = &pool->loans[unit];
        if (atomic_load_explicit(&pool->segment->head->receipts[unit], memory_order_acquire) ==
            loan->ticket) {
            *place = loan->next;
            pool->lent[unit] = false;
            account->loans--;
            account->units -= loan->units;
            pool->free_units += loan->units;
            pool->unordered_units -= account->in_order ? 0 : loan->units;
        } else if (account->in_order) {
            return;
        } else {
            place = &loan->next;
        }
    }
    account->end = place;
    if (!account->loans)
        tern_list_detach(&account->link);
}

void shm_pool_collect_all(shm_pool_t *pool)
{
    TERN_LIST_EACH (link, &pool->debtors)
        shm_pool_collect(pool, TERN_CONTAINER(link, shm_account_t, link));
}

/* Moves the cursor to the next free run of units, looking at most once round the pool. */
static TERN_NOINLINE bool find_run(shm_pool_t *pool, unsigned units)
{
    for (unsigned at = pool->cursor, laps = 0; laps < 2;) {
        const bool *obstacle = memchr(&pool->lent[at], true, pool->unit_count - at);
        const unsigned end = obstacle ? (unsigned)(obstacle - pool->lent) : pool->unit_count;
        if (end - at >= units) {
            pool->cursor = at;
            pool->free_until = end;
            return true;
        }
        at = obstacle ? end + pool->loans[end].units : 0;
        laps += !obstacle;
    }
    return false;
}

static bool can_lend(shm_pool_t *pool, const shm_account_t *account, unsigned units)
{
    return account->units + units <= pool->free_units &&
           (pool->cursor + units <= pool->free_until || find_run(pool, units));
}

bool shm_pool_lend(shm_pool_t *pool, shm_account_t *account, size_t bytes,
                   shm_chunk_reference_t *chunk)
{
    const unsigned units = (unsigned)((bytes - 1) >> pool->segment->geometry.unit_log2) + 1;
    if (TERN_UNLIKELY(!can_lend(pool, account, units))) {
        shm_pool_collect_all(pool);
        if (!can_lend(pool, account, units))
            return false;
    }
    const uint16_t unit = (uint16_t)pool->cursor;
    shm_loan_t *loan = &pool->loans[unit];
    *loan = (shm_loan_t){.ticket = loan->ticket + 1, .units = (uint16_t)units, .next = NO_LOAN};
    pool->lent[unit] = true;
    pool->cursor += units;
    pool->free_units -= units;
    pool->unordered_units += account->in_order ? 0 : units;

    *account->end = unit;
    account->end = &loan->next;
    account->loans++;
    account->units += units;
    tern_list_enrol(&pool->debtors, &account->link);
    chunk->unit = unit;
    chunk->ticket = loan->ticket;
    return true;
}
