/* Receive buffers and their completions, for a queue pair or for a shared receive queue. */
#ifndef TERN_VERBS_POOL_H
#define TERN_VERBS_POOL_H

#include "opal/mca/btl/verbs/device.h"

enum {
    TERN_VERBS_RECEIVE_BATCH = 16
};

typedef struct tern_verbs_pool {
    tern_verbs_cq_t cq;
    tern_verbs_device_t *device;
    /* The owner sets one of these, and destroys it before the pool. */
    struct ibv_srq *shared;
    struct ibv_qp *qp;
    struct ibv_mr *block;
    size_t buffer_bytes;
    size_t batch;     /* buffers go back to the device this many at a time */
    bool has_stopped; /* the device refused to poll or to take buffers */
    size_t spent_count;
    char *spent[TERN_VERBS_RECEIVE_BATCH];
} tern_verbs_pool_t;

/* `data` is valid until the call returns, and only if the completion is a success. */
typedef void tern_verbs_taker_t(void *context, const struct ibv_wc *completion, const char *data);

/* False with errno set. Close it after a failure too. */
bool tern_verbs_pool_open(tern_verbs_pool_t *pool, tern_verbs_device_t *device, size_t count,
                          size_t buffer_bytes);
/* Leaves it zeroed. */
void tern_verbs_pool_close(tern_verbs_pool_t *pool);
/* Gives the device every buffer. False with errno set. */
bool tern_verbs_pool_fill(tern_verbs_pool_t *pool);
/* Hands over a batch of what has arrived, and returns how many. */
int tern_verbs_pool_drain(tern_verbs_pool_t *pool, tern_verbs_taker_t *take, void *context);

#endif
