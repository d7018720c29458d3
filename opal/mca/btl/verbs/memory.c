#include "opal/mca/btl/verbs/memory.h"

#include "opal/mca/btl/verbs/wire.h"
#include "opal/reliable/record.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MIN_DATAGRAM_RING_BYTES = 4 * TERN_VERBS_MAX_MTU,
    MAX_DATAGRAM_RING_BYTES = 32 * TERN_VERBS_MAX_MTU,
};

size_t tern_verbs_lock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    /* The kernel puts this to the same test as a registration, and touches no page for it. */
    const size_t bytes = limit.rlim_cur + TERN_MIB;
    void *trial = mmap(NULL, bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
    if (trial == MAP_FAILED)
        return limit.rlim_cur;
    munmap(trial, bytes);
    return SIZE_MAX;
}

static size_t power_of_two_within(size_t bytes, size_t least, size_t most)
{
    return (size_t)1 << tern_log2_ceil(tern_clamp(bytes, least, most) / 2 + 1);
}

/* The shares leave over half for rings, the device's own queues and the application's buffers. */
tern_verbs_sizes_t tern_verbs_plan(const tern_value_t *settings, size_t mtu_bytes,
                                   size_t lockable_bytes)
{
    tern_verbs_sizes_t sizes = {
        .datagram_ring_bytes = power_of_two_within(lockable_bytes / 32, MIN_DATAGRAM_RING_BYTES,
                                                   MAX_DATAGRAM_RING_BYTES),
        .datagram_buffer_bytes = tern_round_up(TERN_VERBS_GRH_BYTES + mtu_bytes, TERN_CACHE_LINE),
        .ring_bytes = power_of_two_within(lockable_bytes / 64, TERN_VERBS_MIN_RING_BYTES,
                                          (size_t)settings[TERN_VERBS_RING_SIZE].integer),
        .cache_bytes =
            tern_min((size_t)settings[TERN_VERBS_CACHE_SIZE].integer, lockable_bytes / 4),
    };
    sizes.datagram_receives =
        tern_clamp(lockable_bytes / 8 / sizes.datagram_buffer_bytes, TERN_VERBS_MIN_RECEIVES,
                   (size_t)settings[TERN_VERBS_DATAGRAM_RECEIVES].integer);
    sizes.message_bytes = tern_min((size_t)settings[TERN_VERBS_MESSAGE_SIZE].integer,
                                   sizes.ring_bytes / 4 - TERN_CACHE_LINE);
    sizes.buffer_bytes =
        tern_max(tern_round_up(sizes.message_bytes + TERN_MAX_RECORD_PREFIX, TERN_CACHE_LINE),
                 TERN_VERBS_MIN_MESSAGE_BYTES);
    sizes.shared_receives =
        tern_clamp(lockable_bytes / 4 / sizes.buffer_bytes, TERN_VERBS_MIN_RECEIVES,
                   (size_t)settings[TERN_VERBS_SHARED_RECEIVES].integer);
    sizes.segment_bytes =
        tern_min(tern_round_up((size_t)settings[TERN_VERBS_SEGMENT_SIZE].integer, TERN_CACHE_LINE),
                 sizes.ring_bytes / 8);
    return sizes;
}

bool tern_verbs_explain_error(int error, tern_reason_t *why)
{
    const size_t limit = error == ENOMEM || error == EPERM ? tern_verbs_lock_limit() : SIZE_MAX;
    if (limit == SIZE_MAX)
        tern_reason_add(why, "%s", strerror(error));
    else
        tern_reason_add(why,
                        "the locked-memory limit is %zu KiB; raise it with 'ulimit -l unlimited', "
                        "or memlock in /etc/security/limits.conf",
                        limit / TERN_KIB);
    return limit != SIZE_MAX;
}

struct ibv_mr *tern_verbs_block_create(struct ibv_pd *domain, size_t bytes)
{
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    /* A fork would otherwise copy every pinned page. */
    madvise(base, bytes, MADV_DONTFORK);
    struct ibv_mr *block = ibv_reg_mr(domain, base, bytes, IBV_ACCESS_LOCAL_WRITE);
    if (!block) {
        const int error = errno;
        munmap(base, bytes);
        errno = error;
    }
    return block;
}

void tern_verbs_block_destroy(struct ibv_mr *block)
{
    if (!block)
        return;
    void *base = block->addr;
    const size_t bytes = block->length;
    ibv_dereg_mr(block);
    munmap(base, bytes);
}
