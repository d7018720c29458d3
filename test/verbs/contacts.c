/* Opening, meeting, connecting, failing and closing, on the guest's device. */
#include "test/verbs/stations.h"

#include <poll.h>
#include <pthread.h>

static void exchange(size_t a, size_t b, uint64_t count, size_t most_bytes)
{
    stations[a].to[b] = stations[b].to[a] = (series_t){.most_bytes = most_bytes, .count = count};
}

static void connect_pair(void)
{
    SET_ALL(MODE, text, "connected");
    stations_open(2);
    station_peer(0, 1);
    AWAIT(station_peer(0, 1)->stage == TERN_VERBS_OPEN &&
          station_peer(1, 0)->stage == TERN_VERBS_OPEN);
}

static void assert_refused(tern_verbs_param_t param, tern_value_t value, const char *part)
{
    stations_prepare(NULL);
    stations[0].settings[param] = value;
    assert_false(station_open(0));
    assert_failure_says(0, part);
}

static void settings_that_match_nothing_are_named(TERN_UNUSED void **state)
{
    assert_refused(TERN_VERBS_DEVICE, (tern_value_t){.text = "mlx9"}, "rxe0 is not 'mlx9'");
    assert_refused(TERN_VERBS_PORT, (tern_value_t){.integer = 2}, "btl_verbs_port");
    assert_refused(TERN_VERBS_GID_INDEX, (tern_value_t){.integer = 9}, "btl_verbs_gid_index");
    assert_refused(TERN_VERBS_PKEY, (tern_value_t){.integer = 5}, "btl_verbs_pkey");
    assert_refused(TERN_VERBS_MODE, (tern_value_t){.text = "rc"}, "auto, connected or datagram");
}

static void settings_reach_the_queue_pair(TERN_UNUSED void **state)
{
    SET_ALL(DEVICE, text, "rxe0");
    SET_ALL(PORT, integer, 1);
    SET_ALL(GID_INDEX, integer, 0);
    SET_ALL(PKEY, integer, 0x7fff);
    SET_ALL(TRAFFIC_CLASS, integer, 104);
    connect_pair();
    struct ibv_qp_attr found;
    struct ibv_qp_init_attr created;
    ibv_query_qp(station_peer(0, 1)->connection->queue.qp, &found, IBV_QP_AV, &created);
    assert_int_equal(found.ah_attr.grh.traffic_class, 104);
    assert_int_equal(found.ah_attr.grh.sgid_index, 0);
    exchange(0, 1, 10, 100);
    stations_finish();

    assert_true(station_open(2));
    stations[3].settings[TERN_VERBS_GID_INDEX].integer = -1;
    assert_true(station_open(3));
    assert_int_equal(stations[3].port->card.site.network, TERN_VERBS_ROCE_IPV4);
    assert_null(station_peer(2, 3));
    assert_failure_says(2, "different kinds of network");
}

static void both_ends_call_at_once_and_greetings_are_lost(TERN_UNUSED void **state)
{
    SET_ALL(MODE, text, "connected");
    SET_ALL(FAULT_DROP, fraction, 0.4);
    stations_open(STATION_COUNT);
    for (size_t a = 0; a < STATION_COUNT; a++)
        for (size_t b = 0; b < a; b++) {
            station_peer(a, b);
            station_peer(b, a);
            exchange(a, b, 20, 2000);
        }
    stations_finish();
    for (size_t rank = 0; rank < STATION_COUNT; rank++) {
        assert_int_equal(stations[rank].port->connections.count, STATION_COUNT - 1);
        assert_int_equal(stations[rank].port->routes.count, 1);
    }
    SET_ALL(FAULT_DROP, fraction, 0);
}

static void order_holds_while_a_busy_peer_gets_a_connection(TERN_UNUSED void **state)
{
    SET_ALL(FAULT_DROP, fraction, 0.2);
    stations_open(2);
    exchange(0, 1, 20, 8192);
    stations_finish();
    assert_int_equal(stations[0].port->connections.count, 0);
    while (stations[0].to[1].count < 200 || station_peer(0, 1)->stage != TERN_VERBS_OPEN) {
        stations[1].to[0].count = stations[0].to[1].count += 50;
        stations_finish();
    }
    station_peer(0, 1)->messages = 0;
    stations[0].to[1].count += 50;
    stations_finish();
    assert_int_equal(station_peer(0, 1)->messages, 0);
    SET_ALL(FAULT_DROP, fraction, 0);
}

static void peers_beyond_the_limit_keep_datagrams(TERN_UNUSED void **state)
{
    stations[0].settings[TERN_VERBS_MAX_CONNECTIONS].integer = 1;
    stations[3].settings[TERN_VERBS_MODE].text = "connected";
    stations_open(STATION_COUNT);
    for (size_t other = 1; other < STATION_COUNT; other++) {
        stations[other].to[0] = (series_t){.most_bytes = 500, .count = 100};
        stations_finish();
        AWAIT(station_peer(other, 0)->stage ==
              (other == 1 ? TERN_VERBS_OPEN : TERN_VERBS_DECLINED));
        assert_int_equal(stations[other].port->connections.count, other == 1);
    }
    assert_int_equal(stations[0].port->connections.count, 1);
}

static void a_stalled_peer_holds_up_nobody_and_its_backlog_shares_sends(TERN_UNUSED void **state)
{
    SET_ALL(RING_SIZE, integer, 16384);
    connect_pair();
    assert_true(station_open(2));
    stations[1].is_stopped = true;
    stations[0].to[1] = (series_t){.most_bytes = 16, .count = 5000};
    exchange(0, 2, 100, 4000);
    AWAIT(stations[0].to[2].received == 100 && stations[2].to[0].received == 100);
    assert_in_range(stations[0].to[1].sent, 500, 4999);
    stations[1].is_stopped = false;
    stations_finish();
    assert_true(stations[1].port->device.counts.receives < 5000);
}

static void ends_may_differ_in_their_sizes(TERN_UNUSED void **state)
{
    stations[0].settings[TERN_VERBS_MESSAGE_SIZE].integer = TERN_VERBS_MAX_MESSAGE_BYTES;
    stations[0].settings[TERN_VERBS_DEPTH].integer = TERN_VERBS_MAX_DEPTH;
    stations[1].settings[TERN_VERBS_RING_SIZE].integer = TERN_VERBS_MIN_RING_BYTES;
    stations[1].settings[TERN_VERBS_MESSAGE_SIZE].integer = TERN_VERBS_MIN_MESSAGE_BYTES;
    stations[1].settings[TERN_VERBS_SHARED_RECEIVES].integer = TERN_VERBS_MIN_RECEIVES;
    stations[1].settings[TERN_VERBS_INLINE_SIZE].integer = 0;
    stations[1].settings[TERN_VERBS_DEPTH].integer = 4;
    /* More than Soft-RoCE takes. */
    stations[0].settings[TERN_VERBS_INLINE_SIZE].integer = 1024;
    connect_pair();
    stations[0].to[1] = (series_t){.most_bytes = TERN_VERBS_MAX_MESSAGE_BYTES, .count = 30};
    stations[1].to[0] = (series_t){.most_bytes = TERN_VERBS_MIN_MESSAGE_BYTES, .count = 300};
    stations_finish();
}

static void a_sleeper_is_woken(TERN_UNUSED void **state)
{
    connect_pair();
    tern_port_t *sleeper = &stations[1].port->base;
    struct pollfd wakeup = {.fd = sleeper->wait_fd, .events = POLLIN};
    for (int round = 1; round <= 3; round++) {
        stations[1].is_stopped = false;
        AWAIT(sleeper->prepare_wait(sleeper, 0) == TERN_NEVER && !poll(&wakeup, 1, 20));
        stations[1].is_stopped = true;
        stations[0].to[1].count++;
        AWAIT(poll(&wakeup, 1, 0) == 1);
        assert_int_equal(sleeper->progress(sleeper), 1);
        assert_int_equal(stations[0].to[1].received, round);
    }
}

static void a_broken_connection_names_the_peer_and_the_cause(TERN_UNUSED void **state)
{
    SET_ALL(ACK_TIMEOUT, integer, 12);
    connect_pair();
    tern_verbs_modify(station_peer(1, 0)->connection->queue.qp,
                      &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    /* One unsignalled send, so only `tend` can find out. */
    stations[0].to[1].count = 1;
    AWAIT(stations[0].failure.text[0]);
    assert_failure_says(0, "rank 1 on host guest");
    assert_failure_says(0, "retry counter exceeded");
}

static void a_stopped_datagram_queue_names_its_peers(TERN_UNUSED void **state)
{
    stations_open(2);
    exchange(0, 1, 1, 8);
    stations_finish();
    tern_verbs_modify(stations[0].port->datagrams.qp,
                      &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    stations[0].to[1].count++;
    AWAIT(stations[0].failure.text[0]);
    assert_failure_says(0, "rank 1 on host guest");
    assert_failure_says(0, "can no longer be reached");
}

static void only_a_peer_that_never_answered_times_out(TERN_UNUSED void **state)
{
    SET_ALL(TIMEOUT, integer, 1);
    stations_open(3);
    exchange(0, 1, 1, 8);
    stations_finish();
    stations[1].is_stopped = stations[2].is_stopped = true;
    stations[0].to[1].count++;
    station_peer(0, 2);
    AWAIT(stations[0].failure.text[0] && station_peer(0, 1)->was_warned_of);
    assert_failure_says(0, "rank 2 on host guest (RoCE v2 GID ::ffff:192.0.2.1) did not answer");
    stations[0].failure = (tern_reason_t){0};
    stations[1].is_stopped = false;
    stations_finish();
}

static void *meet_rank_0(TERN_UNUSED void *nothing)
{
    return station_peer(1, 0);
}

static void a_host_is_probed_once_unless_verbs_was_named(TERN_UNUSED void **state)
{
    for (size_t rank = 0; rank < STATION_COUNT; rank++)
        stations[rank].host.named = false;
    SET_ALL(PROBE_TIMEOUT, integer, 60000);
    stations[2].settings[TERN_VERBS_PROBE_TIMEOUT].integer = 40;
    stations_open(STATION_COUNT);
    pthread_t other;
    void *met = NULL;
    assert_int_equal(pthread_create(&other, NULL, meet_rank_0, NULL), 0);
    assert_non_null(station_peer(0, 1));
    stations[1].is_stopped = stations[2].is_stopped = stations[3].is_stopped = true;
    AWAIT(pthread_tryjoin_np(other, &met) == 0);
    assert_non_null(met);
    assert_non_null(station_peer(0, 3));

    assert_null(station_peer(2, 3));
    assert_failure_says(2, "btl_verbs_probe_timeout");
    const uint64_t probes = stations[2].port->device.counts.datagrams;
    assert_null(station_peer(2, 1));
    assert_int_equal(stations[2].port->device.counts.datagrams, probes);
}

static void what_was_sent_arrives_though_the_sender_closes(TERN_UNUSED void **state)
{
    stations[2].settings[TERN_VERBS_FAULT_DROP].fraction = 0.2;
    connect_pair();
    stations[2].settings[TERN_VERBS_MODE].text = "datagram";
    assert_true(station_open(2));
    AWAIT(station_peer(0, 2)->stage == TERN_VERBS_DECLINED);
    stations[1].is_stopped = stations[2].is_stopped = true;
    stations[0].to[1] = stations[0].to[2] = (series_t){.most_bytes = 100, .count = 150};
    AWAIT(stations[0].to[1].sent == 150 && stations[0].to[2].sent == 150);
    stations[1].is_stopped = stations[2].is_stopped = false;
    station_close(0);
    stations_finish();

    AWAIT(station_peer(1, 0)->stage == TERN_VERBS_GONE);
    stations[1].to[0].count = 1000;
    AWAIT(stations[1].to[0].sent == 1000);
    assert_string_equal(stations[1].failure.text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STATIONS_TEST(settings_that_match_nothing_are_named),
        STATIONS_TEST(settings_reach_the_queue_pair),
        STATIONS_TEST(both_ends_call_at_once_and_greetings_are_lost),
        STATIONS_TEST(order_holds_while_a_busy_peer_gets_a_connection),
        STATIONS_TEST(peers_beyond_the_limit_keep_datagrams),
        STATIONS_TEST(a_stalled_peer_holds_up_nobody_and_its_backlog_shares_sends),
        STATIONS_TEST(ends_may_differ_in_their_sizes),
        STATIONS_TEST(a_sleeper_is_woken),
        STATIONS_TEST(a_broken_connection_names_the_peer_and_the_cause),
        STATIONS_TEST(a_stopped_datagram_queue_names_its_peers),
        STATIONS_TEST(only_a_peer_that_never_answered_times_out),
        STATIONS_TEST(a_host_is_probed_once_unless_verbs_was_named),
        STATIONS_TEST(what_was_sent_arrives_though_the_sender_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
