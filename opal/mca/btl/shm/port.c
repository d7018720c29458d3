/* Opening and closing a port, and its endpoints. */
#include "opal/mca/btl/shm/port.h"

#include "opal/runtime/topology.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MIN_POOL_PIECES = 8,
    MIN_UNIT_BYTES = 1024
};

static void destroy_endpoint(shm_endpoint_t *endpoint)
{
    shm_segment_detach(&endpoint->segment);
    free(endpoint);
}

shm_endpoint_t *shm_endpoint_find(shm_port_t *port, const shm_locator_t *locator,
                                  tern_reason_t *why)
{
    shm_endpoint_t *endpoint = tern_map_get(&port->endpoints, locator->token);
    if (endpoint)
        return endpoint;
    endpoint = tern_map_reserve(&port->endpoints) ? calloc(1, sizeof *endpoint) : NULL;
    if (!endpoint) {
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    if (!shm_segment_attach(&endpoint->segment, locator, why)) {
        free(endpoint);
        return NULL;
    }
    endpoint->port = port;
    endpoint->locator = *locator;
    endpoint->base.port = &port->base;
    shm_sender_init(endpoint);
    shm_chunks_init(&endpoint->chunks, &port->pool, &endpoint->segment);
    const tern_name_t name = endpoint->segment.head->name;
    if (!port->host->admit(port->host->context, &endpoint->base, &name)) {
        tern_reason_add(why, "out of memory");
        destroy_endpoint(endpoint);
        return NULL;
    }
    tern_map_put(&port->endpoints, locator->token, endpoint);
    return endpoint;
}

static tern_endpoint_t *shm_connect(tern_port_t *base, TERN_UNUSED const tern_name_t *peer,
                                    const void *address, size_t address_bytes, tern_reason_t *why)
{
    shm_port_t *port = shm_port_of(base);
    shm_address_t other;
    if (address_bytes != sizeof other) {
        tern_reason_add(why, "its address is malformed");
        return NULL;
    }
    memcpy(&other, address, sizeof other);
    if (!shm_circles_meet(&port->address.circle, &other.circle, why))
        return NULL;
    shm_endpoint_t *endpoint = shm_endpoint_find(port, &other.locator, why);
    return endpoint ? &endpoint->base : NULL;
}

static void shm_tend(tern_port_t *base, TERN_UNUSED uint64_t now_ns)
{
    shm_port_t *port = shm_port_of(base);
    TERN_MAP_EACH (slot, &port->endpoints) {
        shm_endpoint_t *endpoint = slot->value;
        shm_sender_tend(endpoint);
        shm_chunks_tend(&endpoint->chunks);
    }
    shm_pool_collect_all(&port->pool);
}

static void shm_close(tern_port_t *base)
{
    shm_port_t *port = shm_port_of(base);
    TERN_MAP_EACH (slot, &port->endpoints)
        destroy_endpoint(slot->value);
    tern_map_clear(&port->endpoints);

    shm_segment_detach(&port->segment);
    close(port->address.locator.fd);
    free(port);
}

static size_t largest_piece_bytes(const tern_port_host_t *host, const tern_value_t *settings)
{
    const size_t chosen = (size_t)settings[TERN_SHM_CHUNK_SIZE].integer;
    const size_t fitting = (size_t)1 << tern_log2_ceil(tern_topology_l1_bytes(host->topology));
    return chosen ? tern_round_up(chosen, SHM_PAGE_BYTES)
                  : tern_clamp(fitting, 32 * TERN_KIB, 64 * TERN_KIB);
}

/* A stream is fastest when it cycles through several times a core's own cache, as long as the
 * shared caches have room for that beside every rank's data. */
static size_t preferred_pool_bytes(const tern_port_host_t *host, const tern_value_t *settings)
{
    const size_t chosen = (size_t)settings[TERN_SHM_POOL_SIZE].integer;
    const size_t share = tern_topology_shared_cache_bytes(host->topology) /
                         tern_max(host->local_processes, 1) / host->name.lane_count;
    return chosen ? chosen
                  : tern_clamp(tern_min(share / 2, 8 * tern_topology_l2_bytes(host->topology)),
                               2 * TERN_MIB, 8 * TERN_MIB);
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

    port->base = (tern_port_t){
        .progress = shm_progress,
        .tend = shm_tend,
        .wait_fd = -1,
        .connect = shm_connect,
        .close = shm_close,
        .limits =
            {
                /* With room for what the host adds to a piece. */
                .max_message_bytes = piece_bytes + TERN_CACHE_LINE,
                .eager_bytes = (size_t)settings[TERN_SHM_EAGER_LIMIT].integer,
                .lead_bytes = piece_bytes,
                .piece_bytes = tern_max(piece_bytes / 4, SHM_PAGE_BYTES),
            },
        .rma = settings[TERN_SHM_KERNEL_COPY].flag ? shm_kernel_copy_enable() : NULL,
        .address = &port->address,
        .address_bytes = sizeof port->address,
    };
    return &port->base;
}
