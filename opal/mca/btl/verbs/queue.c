#include "opal/mca/btl/verbs/queue.h"

#include "opal/mca/btl/verbs/memory.h"

enum {
    CHAIN_LENGTH = 32,
    COMPLETIONS_PER_POLL = 16,
};

_Static_assert(sizeof(tern_verbs_outcome_t) <= sizeof((tern_rma_t){0}.scratch), "scratch space");

/* No call tells how much a device takes inline, so ever less is tried. */
static bool create_qp(tern_verbs_queue_t *queue)
{
    tern_verbs_queue_config_t *config = &queue->config;
    for (;; config->inline_bytes /= 2) {
        struct ibv_qp_init_attr wanted = {
            .qp_context = config->context,
            .send_cq = queue->cq.handle,
            .recv_cq = config->receive_cq,
            .srq = config->shared_receives,
            .cap = {.max_send_wr = (uint32_t)config->depth,
                    .max_recv_wr = (uint32_t)config->receives,
                    .max_send_sge = 2,
                    .max_recv_sge = config->receives ? 1 : 0,
                    .max_inline_data = (uint32_t)config->inline_bytes},
            .qp_type = config->type,
        };
        queue->qp = ibv_create_qp(config->device->domain, &wanted);
        if (queue->qp || !config->inline_bytes)
            return queue->qp != NULL;
    }
}

bool tern_verbs_queue_open(tern_verbs_queue_t *queue, const tern_verbs_queue_config_t *config)
{
    queue->config = *config;
    queue->block = tern_verbs_block_create(config->device->domain, config->ring_bytes);
    if (!queue->block)
        return false;
    queue->ring = (tern_verbs_ring_t){.base = queue->block->addr, .bytes = config->ring_bytes};
    return tern_verbs_cq_open(&queue->cq, config->device, config->depth) && create_qp(queue);
}

void tern_verbs_queue_close(tern_verbs_queue_t *queue)
{
    if (queue->qp)
        ibv_destroy_qp(queue->qp);
    tern_verbs_cq_close(&queue->cq);
    tern_verbs_block_destroy(queue->block);
}

static bool needs_signal(const tern_verbs_queue_t *queue, const tern_verbs_work_t *work)
{
    return work->rma || work->signal == TERN_VERBS_SIGNAL_ALWAYS ||
           queue->posted - queue->signalled >= queue->config.depth / 4 ||
           (work->signal == TERN_VERBS_SIGNAL_IF_DUE &&
            work->ring_end - queue->signalled_ring_end >= queue->ring.bytes / 4);
}

static void describe_target(tern_verbs_queue_t *queue, const tern_verbs_work_t *work,
                            struct ibv_send_wr *request)
{
    tern_verbs_counts_t *counts = &queue->config.device->counts;
    if (queue->config.type == IBV_QPT_UD) {
        request->wr.ud.ah = work->handle;
        request->wr.ud.remote_qpn = work->remote;
        request->wr.ud.remote_qkey = TERN_VERBS_QKEY;
        counts->datagrams++;
    } else if (work->opcode == IBV_WR_RDMA_READ || work->opcode == IBV_WR_RDMA_WRITE) {
        request->wr.rdma.remote_addr = work->remote_address;
        request->wr.rdma.rkey = work->remote;
        ++*(work->opcode == IBV_WR_RDMA_READ ? &counts->reads : &counts->writes);
    } else if (work->rma) {
        const bool adds = work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
        request->wr.atomic.remote_addr = work->remote_address;
        request->wr.atomic.rkey = work->remote;
        request->wr.atomic.compare_add = adds ? work->rma->operand : work->rma->expected;
        request->wr.atomic.swap = work->rma->operand;
    }
}

/* Turns the next work into a request, and counts it as posted. */
static void describe_next(tern_verbs_queue_t *queue, struct ibv_send_wr *request,
                          struct ibv_sge *part)
{
    const tern_verbs_work_t *work = tern_verbs_queue_work(queue, queue->posted++);
    *part = (struct ibv_sge){(uintptr_t)work->local, work->bytes, work->local_key};
    *request = (struct ibv_send_wr){
        .wr_id = queue->posted,
        .sg_list = part,
        /* Some devices take a part of no bytes for one of 2 GiB. */
        .num_sge = work->bytes ? 1 : 0,
        .opcode = work->opcode,
    };
    describe_target(queue, work, request);
    if ((work->opcode == IBV_WR_SEND || work->opcode == IBV_WR_RDMA_WRITE) && work->bytes &&
        work->bytes <= queue->config.inline_bytes) {
        request->send_flags |= IBV_SEND_INLINE;
        queue->config.device->counts.copied_bytes += work->bytes;
    }
    if (needs_signal(queue, work)) {
        request->send_flags |= IBV_SEND_SIGNALED;
        queue->signalled = queue->posted;
        queue->signalled_ring_end = work->ring_end;
    }
}

static void ring_doorbell(tern_verbs_queue_t *queue, struct ibv_send_wr *chain, size_t length)
{
    struct ibv_send_wr *refused;
    const int error = queue->fault ? 0 : ibv_post_send(queue->qp, chain, &refused);
    if (TERN_UNLIKELY(error))
        queue->fault = "the device refused a work request";
    queue->config.device->counts.work_requests += length;
    queue->config.device->counts.doorbells++;
}

void tern_verbs_queue_send_inline(tern_verbs_queue_t *queue, struct ibv_sge parts[2])
{
    tern_verbs_queue_add(queue, (tern_verbs_work_t){.opcode = IBV_WR_SEND,
                                                    .bytes = parts[0].length + parts[1].length});
    struct ibv_send_wr request;
    struct ibv_sge whole;
    describe_next(queue, &request, &whole);
    request.sg_list = parts;
    request.num_sge = parts[1].length ? 2 : 1;
    ring_doorbell(queue, &request, 1);
}

void tern_verbs_queue_post(tern_verbs_queue_t *queue)
{
    const uint64_t end = tern_min(queue->added, queue->completed + queue->config.depth);
    while (queue->posted < end) {
        struct ibv_send_wr chain[CHAIN_LENGTH];
        struct ibv_sge parts[CHAIN_LENGTH];
        const size_t length = tern_min(end - queue->posted, CHAIN_LENGTH);
        for (size_t i = 0; i < length; i++) {
            describe_next(queue, &chain[i], &parts[i]);
            chain[i].next = i + 1 < length ? &chain[i + 1] : NULL;
        }
        ring_doorbell(queue, chain, length);
    }
}

void tern_verbs_rma_end(tern_link_t *outcomes, tern_rma_t *rma, bool succeeded)
{
    tern_verbs_outcome_t *outcome = (tern_verbs_outcome_t *)rma->scratch;
    outcome->succeeded = succeeded;
    tern_list_append(outcomes, &outcome->link);
}

static void complete_up_to(tern_verbs_queue_t *queue, uint64_t count, bool succeeded)
{
    while (queue->completed < count) {
        const tern_verbs_work_t *work = tern_verbs_queue_work(queue, queue->completed++);
        queue->ring.tail = work->ring_end;
        if (work->rma)
            tern_verbs_rma_end(queue->config.outcomes, work->rma, succeeded);
    }
}

int tern_verbs_queue_advance(tern_verbs_queue_t *queue)
{
    if (TERN_UNLIKELY(queue->fault))
        return 0;
    struct ibv_wc completions[COMPLETIONS_PER_POLL];
    const int count = ibv_poll_cq(queue->cq.handle, COMPLETIONS_PER_POLL, completions);
    if (count <= 0) {
        queue->fault = count ? "the device cannot poll for completions" : NULL;
        return 0;
    }
    for (int i = 0; i < count && !queue->fault; i++) {
        if (completions[i].status == IBV_WC_SUCCESS)
            complete_up_to(queue, completions[i].wr_id, true);
        else
            queue->fault = ibv_wc_status_str(completions[i].status);
    }
    queue->config.device->counts.completions += (uint64_t)count;
    tern_verbs_queue_post(queue);
    return count;
}

void tern_verbs_queue_abort(tern_verbs_queue_t *queue)
{
    while (tern_verbs_queue_advance(queue))
        continue;
    tern_verbs_modify(queue->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    queue->fault = "the queue pair was stopped";
    complete_up_to(queue, queue->added, false);
    queue->signalled = queue->posted = queue->added;
}
