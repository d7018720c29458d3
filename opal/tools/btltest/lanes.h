/* tern-btltest as the host of the transports: its ports, and a link for each endpoint. */
#ifndef TERN_BTLTEST_LANES_H
#define TERN_BTLTEST_LANES_H

#include "opal/tools/btltest/results.h"

/* Opens the ports and publishes their addresses. Both arguments outlive the lanes. */
void lanes_open(const options_t *chosen, results_t *measured);
/* Connects to the ranks that this one starts operations on; the others call by themselves. */
void lanes_connect(void);
/* Returns when every operation of this rank's, or aimed at it, has ended. */
void lanes_run(void);
/* Lets the ports finish what other ranks still wait for. */
void lanes_serve(void);
/* Logs each port's statistics first. */
void lanes_close(void);

#endif
