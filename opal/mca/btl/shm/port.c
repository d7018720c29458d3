/* A port's life: opening, sleeping, housekeeping and closing. */
#include "opal/mca/btl/shm/port.h"

#include "opal/runtime/clock.h"
#include "opal/runtime/topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MIN_POOL_PIECES = 8,
    MIN_UNIT_BYTES = 1024
};

/* A sender looks at `asleep` after it publishes, with no fence between. So it may miss the flag
 * while its message is still on the way out of its core, which takes far less than this. */
#define GRACE_NS (2 * TERN_MICROSECOND)
#define MEETING_RETRY_NS TERN_MILLISECOND

void shm_wake(tern_endpoint_t *base)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    if (atomic_exchange_explicit(&endpoint->segment.head->asleep, 0, memory_order_relaxed))
        shm_bell_ring(endpoint->port->base.wait_fd, endpoint->bell);
}

static uint64_t shm_prepare_wait(tern_port_t *base, uint64_t now_ns)
{
    shm_port_t *port = shm_port_of(base);
    if (shm_answer_bell(port))
        return now_ns;
    const uint32_t reasons =
        SHM_WAKE_FOR_MESSAGES | (port->refused_epoch == port->epoch ? SHM_WAKE_FOR_ROOM : 0);
    const bool news = atomic_exchange(&port->segment.head->asleep, reasons) != reasons;
    const uint64_t grace_ends_ns = news ? tern_now_ns() + GRACE_NS : 0;
    do {
        if (shm_has_mail(port)) {
            atomic_store_explicit(&port->segment.head->asleep, 0, memory_order_relaxed);
            return now_ns;
        }
    } while (tern_now_ns() < grace_ends_ns);
    /* Room may have been made before the flag was set: the host must try once more. */
    if (news && (reasons & SHM_WAKE_FOR_ROOM))
        return now_ns;
    return tern_list_is_empty(&port->meetings) ? TERN_NEVER : now_ns + MEETING_RETRY_NS;
}

static void shm_tend(tern_port_t *base, TERN_UNUSED uint64_t now_ns)
{
    shm_port_t *port = shm_port_of(base);
    TERN_MAP_EACH (slot, &port->endpoints) {
        shm_endpoint_t *endpoint = slot->value;
        shm_sender_tend(endpoint);
        shm_chunks_tend(&endpoint->chunks);
        endpoint->pid_checked = false;
    }
    shm_pool_collect_all(&port->pool);
    shm_answer_bell(port);
}

static void shm_close(tern_port_t *base)
{
    shm_port_t *port = shm_port_of(base);
    TERN_MAP_EACH (slot, &port->endpoints) {
        shm_endpoint_t *endpoint = slot->value;
        /* A peer of another job may live on. */
        shm_give_ring_back(endpoint);
        shm_chunks_give_back(&endpoint->chunks, endpoint->chunks.parked_count);
        if (endpoint->segment.head)
            shm_segment_detach(&endpoint->segment);
        free(endpoint);
    }
    tern_map_clear(&port->endpoints);

    shm_segment_detach(&port->segment);
    tern_pages_close(&port->pages);
    close(port->address.locator.fd);
    if (base->wait_fd >= 0)
        close(base->wait_fd);
    free(port);
}

static size_t largest_piece_bytes(const tern_port_host_t *host, const tern_value_t *settings)
{
    const size_t chosen = (size_t)settings[TERN_SHM_CHUNK_SIZE].integer;
    const size_t fitting = (size_t)1 << tern_log2_ceil(tern_topology_l1_bytes(host->topology));
    return chosen ? tern_round_up(chosen, SHM_PAGE_BYTES)
                  : tern_clamp(fitting, 32 * TERN_KIB, 64 * TERN_KIB);
}

/* A stream is fastest when it cycles through more than a core's own cache. Much more would only
 * push the ranks' buffers out of the shared cache. */
static size_t preferred_pool_bytes(const tern_port_host_t *host, const tern_value_t *settings)
{
    const size_t chosen = (size_t)settings[TERN_SHM_POOL_SIZE].integer;
    const size_t share =
        tern_topology_shared_cache_bytes(host->topology) / tern_max(host->local_processes, 1);
    return chosen ? chosen
                  : tern_clamp(tern_min(share, 2 * tern_topology_l2_bytes(host->topology)),
                               2 * TERN_MIB, 4 * TERN_MIB);
}

TERN_EXPORT tern_port_open_t tern_btl_shm_open;

tern_port_t *tern_btl_shm_open(const tern_port_host_t *host, const tern_value_t *settings,
                               tern_reason_t *why)
{
    shm_port_t *port = calloc(1, sizeof *port);
    if (!port) {
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    const size_t piece_bytes = largest_piece_bytes(host, settings);
    const size_t pool_bytes =
        tern_max(preferred_pool_bytes(host, settings), MIN_POOL_PIECES * piece_bytes);
    port->segment.geometry = (shm_geometry_t){
        .unit_log2 = tern_log2_ceil(tern_max((pool_bytes - 1) / SHM_MAX_UNITS + 1, MIN_UNIT_BYTES)),
        .ring_count = (uint32_t)settings[TERN_SHM_RINGS].integer,
        .ring_bytes = 1U << tern_log2_ceil((uint64_t)settings[TERN_SHM_RING_SIZE].integer),
    };
    if (!shm_segment_create(&port->segment, &port->address, &host->name, pool_bytes, why)) {
        free(port);
        return NULL;
    }
    shm_pool_init(&port->pool, &port->segment);
    port->host = host;
    port->bell_epoch = SHM_RARE_BELL_POLLS;
    tern_list_init(&port->meetings);

    port->base = (tern_port_t){
        .progress = shm_progress,
        .tend = shm_tend,
        .prepare_wait = shm_prepare_wait,
        .wait_fd = shm_bell_open(port->address.bell),
        .waking_costs_peers = true,
        .connect = shm_connect,
        .wake = shm_wake,
        .close = shm_close,
        .limits =
            {
                /* With room for what the host adds to a piece. */
                .max_message_bytes = piece_bytes + TERN_CACHE_LINE,
                .eager_bytes = (size_t)settings[TERN_SHM_EAGER_LIMIT].integer,
                .lead_bytes = piece_bytes,
                .piece_bytes = tern_max(piece_bytes / 4, SHM_PAGE_BYTES),
            },

        .address = &port->address,
        .address_bytes = sizeof port->address,
    };
    if (port->base.wait_fd < 0) {
        tern_reason_add(why, "cannot open a local socket (%s); check ulimit -n", strerror(errno));
        shm_close(&port->base);
        return NULL;
    }
    if (settings[TERN_SHM_KERNEL_COPY].flag)
        port->base.rma = shm_kernel_copy_enable();
    return &port->base;
}
