/* Ports on the guest's device in one process, each with a small host of its own. */
#ifndef TEST_VERBS_STATIONS_H
#define TEST_VERBS_STATIONS_H

#include "opal/mca/btl/verbs/peer.h"
#include "test/udp/messages.h"

enum {
    STATION_COUNT = 4
};

typedef struct station {
    tern_value_t settings[TERN_VERBS_PARAM_COUNT];
    tern_log_t log;
    tern_port_host_t host;
    tern_verbs_port_t *port;
    tern_reason_t failure; /* why it did not open or connect, or what it told the host */
    bool is_stopped;
    tern_endpoint_t *endpoints[STATION_COUNT];
    series_t to[STATION_COUNT];
} station_t;

/* Their indexes are their ranks. */
extern station_t stations[STATION_COUNT];
extern tern_releases_t station_releases;

int stations_prepare(void **state);
int stations_close(void **state);
#define STATIONS_TEST(test) cmocka_unit_test_setup_teardown(test, stations_prepare, stations_close)

/* Gives every station a setting, before they open. */
#define SET_ALL(param, member, value)             \
    for (size_t i_ = 0; i_ < STATION_COUNT; i_++) \
    stations[i_].settings[TERN_VERBS_##param].member = (value)

bool station_open(size_t rank);
void stations_open(size_t count);
/* The others go on meanwhile. */
void station_close(size_t rank);
/* Connects if need be. NULL if that is refused. */
tern_verbs_peer_t *station_peer(size_t rank, size_t other);
/* Lets every station that is not stopped send what it can of its series, and poll once. */
void stations_step(void);
/* Steps until every series has arrived, with no failure. */
void stations_finish(void);

/* Fails the test if the condition never comes true. */
#define AWAIT(condition)                                                                        \
    for (const uint64_t end_ = tern_now_ns() + 90 * TERN_SECOND; !(condition); stations_step()) \
    assert_true(tern_now_ns() < end_)

void assert_failure_says(size_t rank, const char *part);

#endif
