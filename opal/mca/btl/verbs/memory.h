/* A port's own registered memory, and fitting it into the locked-memory limit. */
#ifndef TERN_VERBS_MEMORY_H
#define TERN_VERBS_MEMORY_H

#include "opal/mca/btl/verbs/params.h"

#include <infiniband/verbs.h>

typedef struct tern_verbs_sizes {
    size_t datagram_ring_bytes;
    size_t datagram_buffer_bytes;
    size_t datagram_receives;
    size_t ring_bytes;
    size_t message_bytes;
    size_t buffer_bytes; /* holds a message and its header */
    size_t shared_receives;
    size_t segment_bytes;
    size_t cache_bytes;
} tern_verbs_sizes_t;

/* SIZE_MAX if there is no limit, or this process is exempt. */
size_t tern_verbs_lock_limit(void);
/* What the settings ask for, scaled down to `lockable_bytes` as far as the transport can go. */
tern_verbs_sizes_t tern_verbs_plan(const tern_value_t *settings, size_t mtu_bytes,
                                   size_t lockable_bytes);
/* Adds what an errno says, with the limit and its remedy if that can be the cause. True if so. */
bool tern_verbs_explain_error(int error, tern_reason_t *why);

/* New pages that no peer can address. NULL with errno set. */
struct ibv_mr *tern_verbs_block_create(struct ibv_pd *domain, size_t bytes);
void tern_verbs_block_destroy(struct ibv_mr *block);

#endif
