/* Reliable-connected queue pairs, and the receive queue that they share. */
#include "opal/mca/btl/verbs/peer.h"

#include <errno.h>
#include <stdlib.h>

enum {
    /* Not the most that the field holds, which Soft-RoCE takes for no limit. */
    RETRIES = 6,
    /* A receiver that is computing or stopped has no buffers, and that is no failure. */
    RETRY_FOR_EVER = 7,
    /* The code for 0.12 ms between those retries. */
    NOT_READY_PAUSE = 7,
    SEQUENCE_BITS = 0xffffff,
};

void tern_verbs_shared_pool_close(tern_verbs_port_t *port)
{
    if (port->shared_pool.shared)
        ibv_destroy_srq(port->shared_pool.shared);
    tern_verbs_pool_close(&port->shared_pool);
}

static bool open_shared_pool(tern_verbs_port_t *port)
{
    tern_verbs_pool_t *pool = &port->shared_pool;
    const size_t count =
        tern_min(port->sizes.shared_receives, (size_t)port->device.limits.max_srq_wr);
    struct ibv_srq_init_attr wanted = {.attr = {.max_wr = (uint32_t)count, .max_sge = 1}};
    if (tern_verbs_pool_open(pool, &port->device, count, port->sizes.buffer_bytes))
        pool->shared = ibv_create_srq(port->device.domain, &wanted);
    if (pool->shared && tern_verbs_pool_fill(pool))
        return true;
    const int error = errno;
    tern_verbs_shared_pool_close(port);
    errno = error;
    return false;
}

static bool open_queue(tern_verbs_connection_t *connection, tern_verbs_port_t *port)
{
    const tern_verbs_outlet_t *outlet = &port->device.outlet;
    tern_verbs_queue_config_t config = tern_verbs_queue_defaults(port);
    config.type = IBV_QPT_RC;
    config.receive_cq = port->shared_pool.cq.handle;
    config.shared_receives = port->shared_pool.shared;
    config.ring_bytes = port->sizes.ring_bytes;
    config.context = connection->peer;
    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                           (port->rma.atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
        .pkey_index = outlet->pkey_index,
        .port_num = outlet->port,
    };
    return tern_verbs_queue_open(&connection->queue, &config) &&
           tern_verbs_modify(connection->queue.qp, &init,
                             IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static bool create(tern_verbs_peer_t *peer, tern_verbs_port_t *port)
{
    if (!port->shared_pool.shared && !open_shared_pool(port))
        return false;
    tern_verbs_connection_t *connection = peer->connection = calloc(1, sizeof *connection);
    if (!connection)
        return false;
    connection->peer = peer;
    tern_list_init(&connection->active);
    if (open_queue(connection, port) &&
        tern_map_put(&port->connections, connection->queue.qp->qp_num, connection))
        return true;
    const int error = errno;
    tern_verbs_connection_destroy(peer);
    errno = error;
    return false;
}

bool tern_verbs_connection_create(tern_verbs_peer_t *peer)
{
    tern_verbs_port_t *port = tern_verbs_port_for(peer);
    return create(peer, port) ||
           (tern_registrations_evict_idle(&port->registrations) && create(peer, port));
}

bool tern_verbs_connection_pair(tern_verbs_connection_t *connection, uint32_t remote_qp)
{
    const tern_verbs_card_t *card = &connection->peer->card;
    const tern_verbs_port_t *port = tern_verbs_port_for(connection->peer);
    const size_t mtu_bytes = tern_verbs_path_mtu(&port->card.site, &card->site);
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = tern_verbs_path(&port->device.outlet, &card->site),
        .path_mtu = (enum ibv_mtu)(IBV_MTU_256 + tern_log2_ceil(mtu_bytes / 256)),
        .dest_qp_num = remote_qp,
        .rq_psn = card->key & SEQUENCE_BITS,
        .max_dest_rd_atomic = (uint8_t)port->card.read_depth,
        .min_rnr_timer = NOT_READY_PAUSE,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = port->card.key & SEQUENCE_BITS,
        .max_rd_atomic = (uint8_t)tern_min(card->read_depth, port->card.read_depth),
        .timeout = (uint8_t)tern_verbs_setting(port, TERN_VERBS_ACK_TIMEOUT),
        .retry_cnt = RETRIES,
        .rnr_retry = RETRY_FOR_EVER,
    };
    connection->is_paired =
        tern_verbs_modify(connection->queue.qp, &receiving,
                          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
        tern_verbs_modify(connection->queue.qp, &sending,
                          IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                              IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
    return connection->is_paired;
}

void tern_verbs_connection_destroy(tern_verbs_peer_t *peer)
{
    tern_verbs_connection_t *connection = peer->connection;
    if (!connection)
        return;
    if (connection->queue.qp)
        tern_map_remove(&tern_verbs_port_for(peer)->connections, connection->queue.qp->qp_num);
    tern_list_remove(&connection->active);
    tern_verbs_queue_close(&connection->queue);
    free(connection);
    peer->connection = NULL;
}

void tern_verbs_connection_settle(tern_verbs_connection_t *connection)
{
    const tern_verbs_queue_t *queue = &connection->queue;
    tern_verbs_port_t *port = tern_verbs_port_for(connection->peer);
    if (TERN_UNLIKELY(queue->fault))
        tern_verbs_connection_fail(connection->peer, queue->fault);
    if (tern_verbs_queue_awaits_completion(queue) || connection->staged)
        tern_list_enrol(&port->active, &connection->active);
    else
        tern_list_detach(&connection->active);
    if (TERN_UNLIKELY(tern_verbs_queue_has_backlog(queue) || connection->staged))
        tern_verbs_want_help(port);
}

int tern_verbs_connection_advance(tern_verbs_connection_t *connection)
{
    const int completions = tern_verbs_queue_advance(&connection->queue);
    if (connection->staged)
        tern_verbs_stage(connection);
    tern_verbs_connection_settle(connection);
    return completions;
}
