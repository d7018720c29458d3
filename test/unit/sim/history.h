/* What a program did, judged afterwards by MPI's rules alone. Any order of arrival is allowed. */
#ifndef TERN_SIM_HISTORY_H
#define TERN_SIM_HISTORY_H

#include "test/unit/sim/sim.h"

/* A send or a receive. */
typedef struct sim_call {
    sim_op_t *op; /* NULL from a matched probe until its receive */
    unsigned rank;
    unsigned context;
    int peer;
    int tag;
    bool synchronous;
    bool cancel_asked;
    struct sim_call *partner; /* worked out by the judge */
} sim_call_t;

enum {
    SIM_MAX_CALLS = 2000
};

/* Each array is in the order of the calls; a matched probe counts as its receive. */
typedef struct sim_history {
    sim_call_t sends[SIM_MAX_CALLS];
    sim_call_t receives[SIM_MAX_CALLS];
    size_t send_count;
    size_t receive_count;
} sim_history_t;

/* Every operation has finished. A receive that is cancelled without `cancel_asked` was still posted
 * when the job had come to rest. Checks bytes, order, cancels and synchronous sends. */
void sim_judge(sim_t *sim, sim_history_t *history);

#endif
