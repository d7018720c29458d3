/* The test's two sides of one endpoint: the operations that it starts, and the peer's that it
 * serves. Any breach of the contract ends the job.
 *
 * A send is its segments as DATA messages, then CHECKED from the server. An access to memory is
 * ASK, GRANT with the server's buffer, the gets, puts or atomics, MOVED, then CHECKED. */
#ifndef TERN_BTLTEST_LINK_H
#define TERN_BTLTEST_LINK_H

#include "opal/class/list.h"
#include "opal/runtime/releases.h"
#include "opal/tools/btltest/plan.h"
#include "opal/tools/btltest/results.h"

/* These are the handler numbers, so they use all eight bits. */
typedef enum step {
    STEP_NONE,
    STEP_DATA = 1,
    STEP_ASK = 2,
    STEP_GRANT = 4,
    STEP_REFUSE = 8,
    STEP_MOVE = 16, /* no message */
    STEP_MOVED = 32,
    STEP_GAVE_UP = 128,
    STEP_CHECKED = 255,
} step_t;

typedef struct operation {
    tern_link_t queued; /* while it has a step to take */
    struct link *link;
    uint32_t number;
    plan_t plan;
    step_t next;    /* what this side does next */
    step_t awaited; /* what the other side does next */
    size_t segments_done;
    size_t segment_offset;
    uint64_t started_ns;
    uint64_t moved_ns;
    bool is_declined;
    bool has_failed; /* declined after the transport had accepted it */

    /* For access to memory. */
    char *mapping;
    size_t mapping_bytes;
    char *data;
    tern_region_t *region;
    tern_remote_t remote; /* the server's buffer */
    struct piece *pieces;
    size_t piece_count;
    size_t pieces_started;
    size_t pieces_done;
} operation_t;

typedef struct side {
    uint64_t stream;
    uint32_t due; /* how many operations there will be */
    uint32_t begun;
    uint32_t ended;
    uint64_t messages; /* sent by the starting side's process, for either side */
    tern_link_t queue;
    operation_t *slots; /* an operation's is its number modulo the depth */
} side_t;

typedef struct link {
    tern_link_t listed;
    tern_endpoint_t *endpoint;
    const options_t *options;
    tern_name_t peer;
    unsigned lane;
    side_t own;
    side_t served;
    tally_t *tallies;
    char *scratch;
} link_t;

link_t *link_create(tern_endpoint_t *endpoint, const options_t *options, const tern_name_t *self,
                    const tern_name_t *peer, tally_t *tallies);
void link_destroy(link_t *link);
/* As tern_port_host_t's `deliver`. */
bool link_deliver(void *owner, tern_header_t header, const void *body, size_t bytes);
/* Takes the steps that there is room for, and returns how many. */
int link_advance(link_t *link);
_Noreturn void operation_fail(const operation_t *operation, const char *format, ...)
    TERN_PRINTF(2, 3);

static inline bool link_is_done(const link_t *link)
{
    return link->own.ended == link->own.due && link->served.ended == link->served.due;
}

static inline void operation_queue(operation_t *operation, side_t *side, step_t next)
{
    operation->next = next;
    tern_list_append(&side->queue, &operation->queued);
}

/* access.c */

/* Only its buffers are ever exposed, so their journal needs no hook in the C library. */
extern tern_releases_t access_releases;

/* Each `begin` returns false if the transport declines the memory. */
bool access_begin_serving(operation_t *operation);
void access_end_serving(operation_t *operation);
bool access_begin(operation_t *operation);
/* Starts what is left. False when the port is full. The last completion queues the next step. */
bool access_move(operation_t *operation);
void access_free(operation_t *operation);

#endif
