/* A lane: one independent instance of the engine, with its own lock, ports, peers and memory. A
 * communicator keeps one lane. Every engine function needs the lane's lock unless it says
 * otherwise. */
#ifndef TERN_LANE_H
#define TERN_LANE_H

#include "ompi/engine/op.h"
#include "opal/class/buckets.h"
#include "opal/mca/btl/contract.h"
#include "opal/runtime/lock.h"

enum {
    TERN_MAX_PORTS = 8
};

typedef struct tern_lane tern_lane_t;
typedef struct tern_context tern_context_t;

/* What a lane asks of whoever runs it. */
typedef struct tern_lane_host {
    /* The process that has a rank in the communicator that tern_context_open was given. */
    uint64_t (*process_of)(void *communicator, int rank);
    /* Connects one of the lane's ports to the process's lane for a context. NULL with the reason.
     */
    tern_endpoint_t *(*connect)(tern_lane_t *lane, uint64_t process, uint32_t context_id,
                                tern_reason_t *why);
    /* Wakes the helper thread. */
    void (*alert)(void);
    /* Wakes a sleeping application thread, to complete what the helper thread has finished. */
    void (*rouse)(void);
    const tern_log_t *log;
    struct hwloc_topology *topology;
    unsigned local_processes;
    /* What all of the process's lanes have allowed past the budget; NULL if there is one lane. */
    atomic_size_t *extra_allowances;
    const tern_value_t *settings; /* follow tern_engine_params, with the ceiling worked out */
} tern_lane_host_t;

struct tern_lane {
    tern_lock_t lock;
    /* Set by the helper thread, without the lock, when housekeeping is due. */
    atomic_bool tend_due;
    /* Read by the helper thread, without the lock, to learn whether anybody attends the lane. */
    atomic_uint polls;
    atomic_uint events;      /* that application threads have found */
    atomic_uint sleepers;    /* application threads that sleep on its ports*/
    tern_op_state_t failure; /* TERN_DONE, or the error that every operation now ends in */
    bool sweep_due;          /* it has failed, and operations are still pending */
    bool unattended;         /* the helper thread is the one inside */
    unsigned port_count;
    unsigned pieces; /* counts steps of multi-piece transfers, so that the helper sees them move */
    tern_op_t *finished;
    tern_op_t **finished_tail;
    tern_context_t *latest_context; /* the last that a message arrived for; never NULL */
    tern_link_t busy_peers;         /* those with something left to send */
    /* For the host's objects that hold operations. It sets the list up; the lane trims and destroys
     * it.
     */
    tern_free_list_t requests;
    tern_port_t *ports[TERN_MAX_PORTS];

    tern_map_t contexts; /* by id */
    tern_map_t peers;    /* by process: a chain with a peer for each of its lanes in use */
    size_t peer_count;

    tern_free_list_t fragments;
    size_t inline_bytes;
    size_t uncached_bytes; /* a receive this long would not stay in the cache anyway */
    tern_free_list_t notices;
    tern_free_list_t directs;

    /* Flow control. */
    size_t unexpected_bytes;
    size_t budget_bytes;
    size_t allowance_bytes; /* the budget, and what stalls have added to it */
    size_t earned_bytes;    /* the budget, doubled by each stall since the queue last fitted it */
    size_t ceiling_bytes;
    atomic_size_t extra_allowances; /* in use when the host has none */
    bool ceiling_reported;
    tern_link_t throttled_peers;

    uint64_t tended_ns;
    tern_lane_host_t host;
    tern_port_host_t port_host; /* what its ports are opened with */
    struct tern_loopback *loopback;
    tern_buckets_t buckets;
};

/* Creating, adding ports and destroying need no lock. NULL when out of memory. */
tern_lane_t *tern_lane_create(const tern_lane_host_t *host, const tern_name_t *name, bool biased);
/* The lane closes the port when it is destroyed. */
void tern_lane_add_port(tern_lane_t *lane, tern_port_t *port);
/* Abandons the operations that are still pending. */
void tern_lane_destroy(tern_lane_t *lane);

/* Housekeeping. */
void tern_lane_tend(tern_lane_t *lane, uint64_t now_ns);

/* A message is lost, so no order can be promised: tells the user and the peers, and ends every
 * pending and future operation in `error`. */
void tern_lane_fail(tern_lane_t *lane, tern_op_state_t error, const char *format, ...)
    TERN_PRINTF(3, 4);

/* Sends what waits for room. Returns the number of messages sent. */
int tern_lane_flush(tern_lane_t *lane);

/* Receives and sends whatever can be, in bounded time. Returns the number of events. */
TERN_INLINE int tern_lane_poll(tern_lane_t *lane)
{
    int events = 0;
    for (unsigned i = 0; i < lane->port_count; i++)
        events += tern_port_poll(lane->ports[i]);
    if (TERN_UNLIKELY(!tern_list_is_empty(&lane->busy_peers) || lane->sweep_due))
        events += tern_lane_flush(lane);
    return events;
}

void tern_lane_tend_now(tern_lane_t *lane);

/* tern_lane_poll, for application threads. */
TERN_INLINE int tern_lane_progress(tern_lane_t *lane)
{
    unsigned polls = atomic_load_explicit(&lane->polls, memory_order_relaxed);
    atomic_store_explicit(&lane->polls, polls + 1, memory_order_relaxed);
    if (TERN_UNLIKELY(atomic_load_explicit(&lane->tend_due, memory_order_relaxed)))
        tern_lane_tend_now(lane);
    const int events = tern_lane_poll(lane);
    if (events)
        atomic_store_explicit(&lane->events,
                              atomic_load_explicit(&lane->events, memory_order_relaxed) + 1,
                              memory_order_relaxed);
    return events;
}

/* Queues an operation for tern_lane_take_finished. The engine is done with it. */
static inline void tern_lane_finish(tern_lane_t *lane, tern_op_t *op, tern_op_state_t outcome)
{
    op->state = outcome;
    op->next_finished = NULL;
    *lane->finished_tail = op;
    lane->finished_tail = &op->next_finished;
}

/* The chain of finished operations, oldest first. The caller completes them after unlocking. */
static inline tern_op_t *tern_lane_take_finished(tern_lane_t *lane)
{
    tern_op_t *first = lane->finished;
    if (first) {
        lane->finished = NULL;
        lane->finished_tail = &lane->finished;
    }
    return first;
}

#endif
