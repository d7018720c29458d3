/* The sending side of a queue pair: its ring, its work requests and their completions.
 *
 * Work is posted at once while the device's queue has room. What is added beyond that waits, and
 * goes in one chain when completions make room. Few requests are signalled: one that ends a remote
 * operation, and one for each quarter of the queue or of the ring. No piece of the ring is longer
 * than a quarter, so whenever either is full a completion is on its way. */
#ifndef TERN_VERBS_QUEUE_H
#define TERN_VERBS_QUEUE_H

#include "opal/class/list.h"
#include "opal/mca/btl/verbs/device.h"
#include "opal/mca/btl/verbs/ring.h"

enum {
    TERN_VERBS_WORKS = 2 * TERN_VERBS_MAX_DEPTH
};

typedef enum tern_verbs_signal {
    TERN_VERBS_SIGNAL_IF_DUE,
    TERN_VERBS_SIGNAL_ALWAYS,
    /* Work that follows at once will be signalled, so the ring is no reason. */
    TERN_VERBS_SIGNAL_LATER,
} tern_verbs_signal_t;

typedef struct tern_verbs_work {
    const char *local;
    uint32_t bytes;
    uint32_t local_key;
    union {
        uint64_t remote_address;
        struct ibv_ah *handle; /* of a datagram */
    };
    uint32_t remote; /* the remote key, or a datagram's queue pair */
    uint8_t opcode;
    uint8_t signal;
    tern_rma_t *rma;   /* the operation that this work ends, if any */
    uint64_t ring_end; /* set by the queue: its completion frees the ring up to here */
} tern_verbs_work_t;

/* What a port keeps in an operation's scratch space until it calls `done`. */
typedef struct tern_verbs_outcome {
    tern_link_t link;
    bool succeeded;
} tern_verbs_outcome_t;

typedef struct tern_verbs_queue_config {
    tern_verbs_device_t *device;
    enum ibv_qp_type type;
    struct ibv_cq *receive_cq;
    struct ibv_srq *shared_receives; /* or else the queue pair has `receives` of its own */
    size_t receives;
    size_t ring_bytes;
    size_t depth;
    size_t inline_bytes;
    void *context;         /* of the queue pair */
    tern_link_t *outcomes; /* where operations go when they have ended */
} tern_verbs_queue_config_t;

typedef struct tern_verbs_queue {
    tern_verbs_queue_config_t config; /* with what the device granted */
    struct ibv_qp *qp;
    tern_verbs_ring_t ring;
    /* Counts of works: completed <= signalled <= posted <= added. */
    uint64_t completed;
    uint64_t signalled;
    uint64_t posted;
    uint64_t added;
    uint64_t signalled_ring_end;
    const char *fault; /* why the queue has stopped for good, or NULL */
    struct ibv_mr *block;
    tern_verbs_cq_t cq;
    tern_verbs_work_t works[TERN_VERBS_WORKS];
} tern_verbs_queue_t;

/* Takes a zeroed queue, and leaves its queue pair in the reset state. False with errno set. */
bool tern_verbs_queue_open(tern_verbs_queue_t *queue, const tern_verbs_queue_config_t *config);
/* Also after a failed open. */
void tern_verbs_queue_close(tern_verbs_queue_t *queue);

/* Sends a message in two parts without using the ring. The queue has to be clear. */
void tern_verbs_queue_send_inline(tern_verbs_queue_t *queue, struct ibv_sge parts[2]);
/* Posts as much of what was added as the device's queue takes. */
void tern_verbs_queue_post(tern_verbs_queue_t *queue);
/* Takes completions and posts what they made room for. Returns their number. */
int tern_verbs_queue_advance(tern_verbs_queue_t *queue);
/* Stops the queue pair, and ends the operations that are left as failures. */
void tern_verbs_queue_abort(tern_verbs_queue_t *queue);

void tern_verbs_rma_end(tern_link_t *outcomes, tern_rma_t *rma, bool succeeded);

static inline bool tern_verbs_queue_has_backlog(const tern_verbs_queue_t *queue)
{
    return queue->posted < queue->added;
}

/* Whether the next work would be posted at once. */
static inline bool tern_verbs_queue_is_clear(const tern_verbs_queue_t *queue)
{
    return queue->added - queue->completed < queue->config.depth;
}

static inline bool tern_verbs_queue_awaits_completion(const tern_verbs_queue_t *queue)
{
    return queue->completed < queue->signalled;
}

static inline bool tern_verbs_queue_has_room(const tern_verbs_queue_t *queue, size_t works)
{
    return queue->added + works - queue->completed <= TERN_VERBS_WORKS;
}

/* The place in the ring for `bytes` that will take up to `works` works, or NULL when full. */
static inline char *tern_verbs_queue_room(tern_verbs_queue_t *queue, size_t bytes, size_t works)
{
    return tern_verbs_queue_has_room(queue, works) ? tern_verbs_ring_room(&queue->ring, bytes, 1)
                                                   : NULL;
}

static inline tern_verbs_work_t *tern_verbs_queue_work(tern_verbs_queue_t *queue, uint64_t number)
{
    return &queue->works[number % TERN_VERBS_WORKS];
}

static inline void tern_verbs_queue_add(tern_verbs_queue_t *queue, tern_verbs_work_t work)
{
    work.ring_end = queue->ring.head;
    *tern_verbs_queue_work(queue, queue->added++) = work;
}

/* Adds work whose bytes lie at the ring's head. */
static inline void tern_verbs_queue_add_from_ring(tern_verbs_queue_t *queue, tern_verbs_work_t work)
{
    work.local_key = queue->block->lkey;
    queue->ring.head += work.bytes;
    tern_verbs_queue_add(queue, work);
}

#endif
