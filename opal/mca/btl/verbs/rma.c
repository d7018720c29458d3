/* Access to a peer's memory: registering, reads, writes, atomics and the staged write pipeline. */
#include "opal/mca/btl/verbs/peer.h"

#include <errno.h>

static void *pin(void *context, void *base, size_t bytes, unsigned access)
{
    const tern_verbs_port_t *port = context;
    const unsigned flags = (access & TERN_PEERS_READ ? IBV_ACCESS_REMOTE_READ : 0) |
                           (access & TERN_PEERS_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
                           (access & TERN_PEERS_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
    struct ibv_pd *domain = port->device.domain;
    struct ibv_mr *region = ibv_reg_mr(domain, base, bytes, flags | IBV_ACCESS_LOCAL_WRITE);
    /* Constants and read-only files can be sent too. */
    if (!region && errno == EFAULT && access == TERN_PEERS_READ)
        region = ibv_reg_mr(domain, base, bytes, flags);
    return region;
}

static void unpin(TERN_UNUSED void *context, void *region)
{
    ibv_dereg_mr(region);
}

static const struct ibv_mr *keys_of(const tern_region_t *region)
{
    return ((const tern_registration_t *)region)->handle;
}

static bool may_pin(const tern_verbs_port_t *port)
{
    return port->device.survives_fork || port->settings[TERN_VERBS_PIN_ON_OLD_KERNEL].flag;
}

static tern_region_t *expose(tern_port_t *base, void *start, size_t bytes, unsigned access,
                             tern_remote_t *remote)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    if (!may_pin(port))
        return NULL;
    tern_region_t *region =
        (tern_region_t *)tern_registrations_acquire(&port->registrations, start, bytes, access);
    if (region)
        *remote = (tern_remote_t){(uintptr_t)start, {access ? keys_of(region)->rkey : 0}};
    else
        tern_verbs_note_shortage(port, errno, "cannot register a buffer, and copies it");
    return region;
}

static void withdraw(tern_port_t *base, tern_region_t *region)
{
    tern_registrations_release(&tern_verbs_port_of(base)->registrations,
                               (tern_registration_t *)region);
}

/* Half of the ring is the pipeline's, so messages always find room. A segment takes an eighth at
 * most, so it fits even if it has to skip the ring's end. */
static bool can_stage(const tern_verbs_queue_t *queue, size_t more_bytes)
{
    return tern_verbs_ring_used(&queue->ring) + more_bytes <= queue->ring.bytes / 2;
}

static void stage_segment(tern_verbs_connection_t *connection, size_t segment_bytes)
{
    tern_verbs_queue_t *queue = &connection->queue;
    tern_rma_t *rma = connection->staged;
    const uint64_t target = rma->remote.address + connection->staged_bytes;
    const size_t left_bytes = rma->bytes - connection->staged_bytes;
    /* The first is cut short, so that no two segments write to one cache line of the target. */
    const size_t bytes = tern_min(left_bytes, segment_bytes - target % TERN_CACHE_LINE);
    const bool rest_fits = can_stage(queue, left_bytes + segment_bytes + 2 * TERN_CACHE_LINE);

    char *segment = tern_verbs_ring_room(&queue->ring, bytes, TERN_CACHE_LINE);
    rma->fill(rma, segment, bytes);
    connection->staged_bytes += bytes;
    if (bytes == left_bytes)
        connection->staged = NULL;
    tern_verbs_queue_add_from_ring(
        queue, (tern_verbs_work_t){
                   .local = segment,
                   .bytes = (uint32_t)bytes,
                   .remote_address = target,
                   .remote = (uint32_t)rma->remote.key[0],
                   .opcode = IBV_WR_RDMA_WRITE,
                   .signal = rest_fits ? TERN_VERBS_SIGNAL_LATER : TERN_VERBS_SIGNAL_IF_DUE,
                   .rma = connection->staged ? NULL : rma,
               });
    tern_verbs_queue_post(queue);
    queue->config.device->counts.staged_segments++;
    queue->config.device->counts.copied_bytes += bytes;
}

void tern_verbs_stage(tern_verbs_connection_t *connection)
{
    const size_t segment_bytes = tern_verbs_port_for(connection->peer)->sizes.segment_bytes;
    while (connection->staged && tern_verbs_queue_is_clear(&connection->queue) &&
           can_stage(&connection->queue, 0))
        stage_segment(connection, segment_bytes);
}

static void post_direct(tern_verbs_queue_t *queue, tern_rma_t *rma)
{
    static const uint8_t OPCODES[] = {
        [TERN_GET] = IBV_WR_RDMA_READ,
        [TERN_PUT] = IBV_WR_RDMA_WRITE,
        [TERN_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
        [TERN_COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
    };
    tern_verbs_queue_add(queue, (tern_verbs_work_t){
                                    .local = rma->local,
                                    .bytes = (uint32_t)rma->bytes,
                                    .local_key = keys_of(rma->region)->lkey,
                                    .remote_address = rma->remote.address,
                                    .remote = (uint32_t)rma->remote.key[0],
                                    .opcode = OPCODES[rma->kind],
                                    .rma = rma,
                                });
    tern_verbs_queue_post(queue);
}

/* Whoever needs a peer's memory is busy with that peer. False if there will be no connection. */
static bool seek_connection(tern_verbs_peer_t *peer)
{
    if (peer->stage == TERN_VERBS_UNASKED) {
        tern_verbs_call(peer);
        tern_verbs_peer_wake(peer);
    }
    return peer->stage <= TERN_VERBS_OPEN;
}

static bool start(tern_endpoint_t *endpoint, tern_rma_t *rma)
{
    tern_verbs_peer_t *peer = tern_verbs_peer_of(endpoint);
    if (!seek_connection(peer)) {
        rma->done(rma, false);
        return true;
    }
    tern_verbs_connection_t *connection = peer->connection;
    /* Operations leave half of the send queue to messages. */
    if (peer->stage != TERN_VERBS_OPEN || connection->staged ||
        connection->queue.added - connection->queue.completed >= connection->queue.config.depth / 2)
        return false;
    if (rma->region) {
        post_direct(&connection->queue, rma);
    } else {
        connection->staged = rma;
        connection->staged_bytes = 0;
        tern_verbs_stage(connection);
    }
    tern_verbs_connection_settle(connection);
    return true;
}

/* A get that finds no connection falls back on messages. A staged put cannot, so it is asked for
 * only when the connection is certain. */
static tern_route_t route(tern_endpoint_t *endpoint, const tern_remote_t *source,
                          TERN_UNUSED const tern_remote_t *target, TERN_UNUSED size_t bytes,
                          TERN_UNUSED bool attended)
{
    tern_verbs_peer_t *peer = tern_verbs_peer_of(endpoint);
    const tern_verbs_port_t *port = tern_verbs_port_for(peer);
    if (!seek_connection(peer))
        return TERN_BY_MESSAGES;
    if (source && port->settings[TERN_VERBS_USE_READ].flag)
        return TERN_BY_GET;
    return peer->stage == TERN_VERBS_CALLING ? TERN_BY_MESSAGES : TERN_BY_PUT;
}

void tern_verbs_rma_init(tern_verbs_port_t *port)
{
    const tern_port_host_t *host = port->host;
    const bool pins = may_pin(port);
    const bool caches = pins && port->sizes.cache_bytes && host->watch_releases;
    tern_registrations_init(&port->registrations,
                            &(tern_registrations_config_t){
                                .pin = pin,
                                .unpin = unpin,
                                .context = port,
                                .releases = caches ? host->watch_releases(host->context) : NULL,
                                .idle_bytes = port->sizes.cache_bytes,
                            });
    port->rma = (tern_rma_ops_t){
        .expose = expose,
        .withdraw = withdraw,
        .start = start,
        .route = route,
        .min_bytes = tern_verbs_setting(port, TERN_VERBS_EAGER_LIMIT) + 1,
        .max_bytes = port->device.max_transfer_bytes,
        .stages = true,
        .atomics = port->device.limits.atomic_cap != IBV_ATOMIC_NONE,
    };
    port->base.rma = &port->rma;
    if (!pins && !host->name.lane)
        tern_log(host->log, TERN_LOG_SUMMARY,
                 "verbs copies long messages, because this kernel does not keep pinned pages safe "
                 "from a fork; see btl_verbs_pin_on_old_kernel");
}
