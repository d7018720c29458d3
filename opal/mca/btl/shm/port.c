/* Opening and closing a port, and its endpoints. */
#include "opal/mca/btl/shm/port.h"

#include "opal/runtime/topology.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALL_CHUNK_BYTES = 4096,
    MIN_LARGE_CHUNKS = 4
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
    TERN_MAP_EACH (slot, &shm_port_of(base)->endpoints)
        shm_sender_tend(slot->value);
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

static size_t large_chunk_bytes(const tern_port_host_t *host, const tern_value_t *settings)
{
    size_t bytes = (size_t)settings[TERN_SHM_CHUNK_SIZE].integer;
    if (!bytes)
        bytes = tern_clamp((size_t)1
                               << (tern_log2_ceil(tern_topology_l1_bytes(host->topology) + 1) - 1),
                           16 * TERN_KIB, 64 * TERN_KIB);
    return tern_round_up(bytes, SMALL_CHUNK_BYTES);
}

static unsigned large_chunk_count(const tern_port_host_t *host, const tern_value_t *settings,
                                  size_t chunk_bytes)
{
    size_t bytes = (size_t)settings[TERN_SHM_POOL_SIZE].integer;
    if (!bytes)
        bytes = tern_clamp(tern_topology_l2_bytes(host->topology), 512 * TERN_KIB, 2 * TERN_MIB);
    return (unsigned)tern_clamp(bytes / chunk_bytes, MIN_LARGE_CHUNKS, SHM_MAX_LARGE_CHUNKS);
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
    const size_t chunk_bytes = large_chunk_bytes(host, settings);
    const unsigned chunk_count = large_chunk_count(host, settings, chunk_bytes);
    const size_t large_bytes = chunk_count * chunk_bytes;
    if (!shm_segment_create(
            &port->segment, &port->address, &host->name, (unsigned)settings[TERN_SHM_RINGS].integer,
            (size_t)1 << tern_log2_ceil((uint64_t)settings[TERN_SHM_RING_SIZE].integer),
            large_bytes + (size_t)SHM_SMALL_CHUNKS * SMALL_CHUNK_BYTES, why)) {
        free(port);
        return NULL;
    }
    const size_t offset = port->segment.geometry.chunks_offset;
    shm_pool_init(&port->pools[SHM_LARGE], port->segment.head, SHM_SMALL_CHUNKS, chunk_count,
                  offset, chunk_bytes);
    shm_pool_init(&port->pools[SHM_SMALL], port->segment.head, 0, SHM_SMALL_CHUNKS,
                  offset + large_bytes, SMALL_CHUNK_BYTES);
    port->host = host;
    port->deliver = host->deliver;
    port->base = (tern_port_t){
        .progress = shm_progress,
        .tend = shm_tend,
        .wait_fd = -1,
        .connect = shm_connect,
        .close = shm_close,
        .limits =
            {
                .max_message_bytes = chunk_bytes,
                .eager_bytes = (size_t)settings[TERN_SHM_EAGER_LIMIT].integer,
                .lead_bytes = chunk_bytes,
                .piece_bytes = 8 * TERN_KIB,
            },
        .rma = settings[TERN_SHM_KERNEL_COPY].flag ? shm_kernel_copy_enable() : NULL,
        .address = &port->address,
        .address_bytes = sizeof port->address,
    };
    return &port->base;
}
