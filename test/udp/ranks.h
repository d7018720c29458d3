/* Ports on loopback in one process, each with a small host of its own. */
#ifndef TEST_UDP_RANKS_H
#define TEST_UDP_RANKS_H

#include "opal/mca/btl/udp/peer.h"
#include "test/udp/messages.h"

enum {
    RANK_COUNT = 4
};

typedef struct rank {
    tern_value_t settings[TERN_UDP_PARAM_COUNT];
    tern_log_t log;
    tern_port_host_t host;
    tern_port_t *base;
    tern_udp_port_t *port;
    tern_reason_t failure; /* why it did not open, or what it told the host */
    bool is_stopped;
    unsigned alerts;
    tern_endpoint_t *endpoints[RANK_COUNT];
    series_t to[RANK_COUNT];
} rank_t;

extern rank_t ranks[RANK_COUNT];

/* A test's fixtures. The first gives each rank default settings with an MTU of 1500; the second
 * closes whatever is open. */
int ranks_prepare(void **state);
int ranks_close(void **state);
#define RANKS_TEST(test) cmocka_unit_test_setup_teardown(test, ranks_prepare, ranks_close)

bool rank_open(rank_t *rank);
void ranks_open(size_t count);
/* Closes one rank while the others go on. */
void rank_close(rank_t *rank);
/* Its socket closes, with no farewell. */
void rank_kill(rank_t *rank);
tern_udp_peer_t *rank_peer(rank_t *rank, size_t other);
/* Writes the next message of a series, without polling. False when full. */
bool rank_send(rank_t *rank, size_t other);

/* Lets each rank that is open and not stopped send what it can, and poll once. */
void ranks_step(void);
bool ranks_are_done(void);
/* Fails the test if the condition never comes true. */
#define STEP_UNTIL(condition)                                                            \
    for (uint64_t limit_ = tern_now_ns() + 60 * TERN_SECOND; !(condition); ranks_step()) \
    assert_true(tern_now_ns() < limit_)

/* What the ports have logged since the test began. */
const char *ranks_log(void);
void assert_contains(const char *text, const char *part);

#endif
