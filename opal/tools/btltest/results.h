/* What the ranks measured, and rank 0's table of it. */
#ifndef TERN_BTLTEST_RESULTS_H
#define TERN_BTLTEST_RESULTS_H

#include "opal/tools/btltest/options.h"

enum {
    MAX_TRANSPORTS = 8
};

typedef struct tally {
    uint64_t operations;
    uint64_t segments;
    uint64_t bytes;
    uint64_t declined; /* the transport left these to the host's fallback; counted only here */
    uint64_t failed;   /* those of the declined that it had accepted first */
    uint64_t total_ns;
    uint64_t least_ns;
    uint64_t most_ns;
} tally_t;

/* Indexed as tern_transports, then as the mix. A zeroed one is empty. */
typedef struct results {
    uint64_t elapsed_ns;
    uint64_t endpoints[MAX_TRANSPORTS];
    tally_t tallies[MAX_TRANSPORTS][MAX_MIX_ENTRIES];
} results_t;

void tally_add(tally_t *sum, const tally_t *part);
void results_add(results_t *sum, const results_t *part);
/* Ends the job if an entry of the mix never worked. */
void results_print(const results_t *results, const options_t *options);

#endif
