#include "opal/mca/btl/verbs/pool.h"

#include "opal/mca/btl/verbs/memory.h"

#include <errno.h>

bool tern_verbs_pool_open(tern_verbs_pool_t *pool, tern_verbs_device_t *device, size_t count,
                          size_t buffer_bytes)
{
    *pool = (tern_verbs_pool_t){
        .device = device,
        .block = tern_verbs_block_create(device->domain, count * buffer_bytes),
        .buffer_bytes = buffer_bytes,
        .batch = tern_clamp(count / 4, 1, TERN_VERBS_RECEIVE_BATCH),
    };
    return pool->block && tern_verbs_cq_open(&pool->cq, device, count);
}

void tern_verbs_pool_close(tern_verbs_pool_t *pool)
{
    tern_verbs_cq_close(&pool->cq);
    tern_verbs_block_destroy(pool->block);
    *pool = (tern_verbs_pool_t){0};
}

static void post_spent(tern_verbs_pool_t *pool)
{
    struct ibv_recv_wr chain[TERN_VERBS_RECEIVE_BATCH];
    struct ibv_sge parts[TERN_VERBS_RECEIVE_BATCH];
    for (size_t i = 0; i < pool->spent_count; i++) {
        const uintptr_t buffer = (uintptr_t)pool->spent[i];
        parts[i] = (struct ibv_sge){buffer, (uint32_t)pool->buffer_bytes, pool->block->lkey};
        chain[i] = (struct ibv_recv_wr){
            .wr_id = buffer,
            .next = i + 1 < pool->spent_count ? &chain[i + 1] : NULL,
            .sg_list = &parts[i],
            .num_sge = 1,
        };
    }
    struct ibv_recv_wr *refused;
    const int error = pool->shared ? ibv_post_srq_recv(pool->shared, chain, &refused)
                                   : ibv_post_recv(pool->qp, chain, &refused);
    if (TERN_UNLIKELY(error)) {
        pool->has_stopped = true;
        errno = error;
    }
    pool->spent_count = 0;
}

/* True if that completed a batch. */
static bool give_back(tern_verbs_pool_t *pool, char *buffer)
{
    pool->spent[pool->spent_count++] = buffer;
    if (pool->spent_count < pool->batch)
        return false;
    post_spent(pool);
    return true;
}

bool tern_verbs_pool_fill(tern_verbs_pool_t *pool)
{
    for (size_t at = 0; at < pool->block->length; at += pool->buffer_bytes)
        give_back(pool, (char *)pool->block->addr + at);
    return !pool->has_stopped;
}

int tern_verbs_pool_drain(tern_verbs_pool_t *pool, tern_verbs_taker_t *take, void *context)
{
    struct ibv_wc completions[TERN_VERBS_RECEIVE_BATCH];
    const int count = ibv_poll_cq(pool->cq.handle, TERN_VERBS_RECEIVE_BATCH, completions);
    if (TERN_UNLIKELY(count < 0)) {
        pool->has_stopped = true;
        return 0;
    }
    tern_verbs_counts_t *counts = &pool->device->counts;
    for (int i = 0; i < count; i++) {
        char *buffer = (char *)(uintptr_t)completions[i].wr_id;
        take(context, &completions[i], buffer);
        counts->receives++;
        counts->received_bytes +=
            completions[i].status == IBV_WC_SUCCESS ? completions[i].byte_len : 0;
        counts->receive_doorbells += give_back(pool, buffer);
    }
    return count;
}
