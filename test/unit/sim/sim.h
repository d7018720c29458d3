/* A job in one process: a lane for each rank, over the simulated transport and on its clock. The
 * same configuration and calls always give the same run. One job runs at a time. */
#ifndef TERN_SIM_H
#define TERN_SIM_H

#include "ompi/engine/fragment.h"
#include "ompi/engine/params.h"
#include "opal/runtime/clock.h"
#include "test/unit/sim/network.h"

enum {
    SIM_CONTEXTS = 3
};

/* A step lets every rank that is not away poll once. */
#define SIM_STEP_NS TERN_MICROSECOND

typedef struct sim_config {
    unsigned seed;
    unsigned ranks;
    tern_value_t settings[TERN_ENGINE_PARAM_COUNT];
    sim_conditions_t network;
} sim_config_t;

typedef struct sim_rank {
    tern_lane_t *lane;
    tern_context_t *contexts[SIM_CONTEXTS]; /* NULL while closed; the first starts open */
    bool away;                              /* nobody polls its lane */
    bool unattended;                        /* only the helper thread would */
    tern_log_t log;
    unsigned lines_logged;
    char last_line[1024];
} sim_rank_t;

typedef struct sim {
    sim_config_t config;
    sim_network_t network;
    sim_rank_t ranks[SIM_MAX_RANKS];
    uint64_t tend_ns;
    uint64_t ticks; /* counts starts and ends of operations */
    size_t sends;
    tern_link_t ops;
} sim_t;

/* The sizes in sim_defaults. */
enum {
    SIM_MESSAGE_BYTES = 1024 + 64,
    SIM_PIECE_BYTES = 256,
    SIM_EAGER_BYTES = 4096,
    SIM_LEAD_BYTES = 2048,
    SIM_RMA_MIN_BYTES = 8192
};

/* Two ranks with the engine's defaults, short queues, small messages and no get or put. */
sim_config_t sim_defaults(void);
sim_t *sim_start(sim_config_t config);
/* Checks that every operation has finished and no memory is in use, then abandons the job. */
void sim_finish(sim_t *sim);
/* Ends the job in any state, and checks that nothing leaks. */
void sim_abandon(sim_t *sim);

void sim_open(sim_t *sim, unsigned rank, unsigned context);
void sim_close(sim_t *sim, unsigned rank, unsigned context);

/* Each returns the number of events. */
int sim_poll(sim_t *sim, unsigned rank);
int sim_step(sim_t *sim);
/* Steps until nothing has happened for a while. */
void sim_settle(sim_t *sim);
/* Lets time pass quickly, settling after each round of housekeeping. */
void sim_pass(sim_t *sim, uint64_t ns);

/* Operations. The sizes and the tag of one that has finished are in `result`. */

enum {
    SIM_SYNCHRONOUS = 1,
    SIM_LAYOUT = 2,      /* the engine reaches the buffer only through a layout */
    SIM_NO_SHORTCUT = 4, /* a send always has an operation */
    SIM_CONTEXT_SHIFT = 8
};
#define SIM_CONTEXT(number) ((unsigned)(number) << SIM_CONTEXT_SHIFT)

typedef struct sim_op {
    tern_op_t op; /* overwritten when it finishes, so that any later use shows */
    tern_layout_t layout;
    size_t cursor;
    unsigned rank;
    unsigned context;
    bool sending;
    size_t capacity;
    char *buffer; /* all GUARD once the operation has finished */
    /* A send's payload, or what a receive's buffer held when it finished. */
    const char *content;
    uint64_t started_at;  /* in ticks */
    uint64_t finished_at; /* 0 while pending */
    struct {
        tern_op_state_t state;
        int source;
        int tag;
        size_t bytes;
    } result;
    tern_link_t link;
} sim_op_t;

sim_op_t *sim_send(sim_t *sim, unsigned from, unsigned to, int tag, size_t bytes, unsigned flags);
sim_op_t *sim_receive(sim_t *sim, unsigned at, int from, int tag, size_t bytes, unsigned flags);
tern_fragment_t *sim_probe(sim_t *sim, unsigned at, int from, int tag, unsigned flags);
sim_op_t *sim_receive_probed(sim_t *sim, unsigned at, tern_fragment_t *fragment, size_t bytes,
                             unsigned flags);
void sim_cancel(sim_t *sim, sim_op_t *op);

/* Steps until the operation has finished, and returns how. */
tern_op_state_t sim_wait(sim_t *sim, const sim_op_t *op);
/* Steps until the first of a message has come to the first context. */
tern_fragment_t *sim_wait_for_message(sim_t *sim, unsigned at, int from, int tag);
/* Waits for a receive, and checks that it holds as much of the send's message as fits. */
void sim_expect_received(sim_t *sim, const sim_op_t *receive, const sim_op_t *send);
/* The same, and waits for the send to succeed. */
void sim_expect_transfer(sim_t *sim, const sim_op_t *receive, const sim_op_t *send);

static inline bool sim_is_pending(const sim_op_t *op)
{
    return !op->finished_at;
}

/* For the fixture's own files: takes a lane's finished operations, and frees all operations. */
void sim_ops_reap(sim_t *sim, unsigned rank);
void sim_ops_destroy(sim_t *sim);

#endif
