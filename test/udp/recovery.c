/* Reliable channels on a simulated network: every message arrives once and in order, and what that
 * costs. */
#include "test/udp/network.h"

static series_t mixed(uint64_t count)
{
    return (series_t){.most_bytes = TERN_MAX_RECORD_BODY, .count = count};
}

static series_t small(uint64_t count)
{
    return (series_t){.least_bytes = 8, .most_bytes = 8, .count = count};
}

/* A channel that has measured its round trip. Its ends' packets are numbered from 0 again. */
static network_t *warm(conditions_t conditions)
{
    network_t *network = network_create(conditions);
    network->near->outgoing = small(1);
    network_finish(network);
    network->near->packets = 0;
    network->far->packets = 0;
    network->group.stats = (tern_reliable_stats_t){0};
    return network;
}

static void clean_link_retransmits_nothing(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){0});
    network->near->outgoing = mixed(3000);
    network->far->outgoing = mixed(3000);
    network_finish(network);
    const tern_reliable_stats_t *stats = &network->group.stats;
    assert_int_equal(stats->retransmissions + stats->probes + stats->duplicates, 0);
    assert_in_range(stats->round_trip_min_ns, 20000, 21000);
    assert_in_range(stats->round_trip_max_ns, 20000, 21000);
    network_destroy(network);
}

static void reply_carries_the_acknowledgement(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){0});
    end_t *ends[] = {network->near, network->far};
    ends[0]->outgoing = ends[1]->outgoing = small(0);
    for (int turn = 0; turn < 200; turn++) {
        ends[turn % 2]->outgoing.count++;
        network_run(network, network->conditions.delay_ns);
    }
    assert_int_equal(ends[1]->outgoing.received, 100);
    assert_int_equal(ends[0]->packets + ends[1]->packets, 200);
    network_destroy(network);
}

static void lost_last_packet_is_found_by_a_probe(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){0});
    uint64_t start_ns = network->now_ns;
    network->near->drop_mask = 1;
    network->near->outgoing.count++;
    network_finish(network);
    assert_int_equal(network->group.stats.probes, 1);
    assert_int_equal(network->group.stats.retransmissions, 1);
    assert_in_range(network->near->finished_ns - start_ns, 0, 150 * TERN_MICROSECOND);
    network_destroy(network);
}

static void timeout_follows_the_round_trip(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){.delay_ns = 20 * TERN_MILLISECOND});
    network->near->outgoing.count++;
    network_finish(network);
    network->group.stats.probes = 0;
    network->near->outgoing.count++;
    network_finish(network);
    assert_int_equal(network->group.stats.probes, 0);
    assert_int_equal(network->group.stats.retransmissions, 0);
    network_destroy(network);
}

static void lost_acknowledgement_resends_no_data(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){0});
    network->far->drop_mask = 0x7;
    network->near->outgoing.count++;
    network_finish(network);
    assert_int_equal(network->group.stats.probes, 3);
    assert_int_equal(network->group.stats.retransmissions, 0);
    network_destroy(network);
}

static void only_the_missing_packets_are_resent(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){0});
    network->near->outgoing = (series_t){.least_bytes = 40000, .most_bytes = 40000, .count = 1};
    network->near->drop_mask = 1 << 0 | 1 << 7 | 1 << 8 | 1 << 20;
    network_finish(network);
    assert_int_equal(network->group.stats.retransmissions, 4);
    assert_int_equal(network->group.stats.needless_retransmissions, 0);
    assert_int_equal(network->group.stats.probes, 0);
    network_destroy(network);
}

static void copies_made_by_the_network_are_not_blamed_on_the_sender(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){.duplicate = 0.5, .drop = 0.02});
    network->near->outgoing = mixed(500);
    network_finish(network);
    assert_true(network->group.stats.duplicates > 100);
    assert_true(network->group.stats.retransmissions > 10);
    assert_int_equal(network->group.stats.needless_retransmissions, 0);
    network_destroy(network);
}

static void reordering_is_learnt(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){.reorder = 0.1, .reorder_ns = 40000});
    const tern_reliable_stats_t *stats = &network->group.stats;
    network->near->outgoing = mixed(5000);
    network_finish(network);
    /* Nothing is lost, so all of them are needless. */
    assert_in_range(stats->retransmissions, 1, network->near->packets / 100);
    assert_in_range(stats->needless_retransmissions, stats->retransmissions * 9 / 10,
                    stats->retransmissions);
    network_destroy(network);
}

static void any_mix_of_faults_is_survived(TERN_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t random = seed;
        network_t *network = network_create((conditions_t){
            .seed = seed,
            /* The serial wraps, and the offset passes 2^32, within the first hundred bursts. */
            .origin = UINT32_MAX - tern_random(&random) % 100,
            .flows = 1 + seed % 3,
            .depth = 2U << tern_random(&random) % 9,
            .pool_bytes = (size_t)1 << tern_random(&random) % 26,
            .drop = 0.01 * (double)(tern_random(&random) % 40),
            .duplicate = 0.01 * (double)(tern_random(&random) % 30),
            .reorder = 0.01 * (double)(tern_random(&random) % 50),
            .reorder_ns = TERN_MICROSECOND << tern_random(&random) % 14,
        });
        for (size_t i = 0; i < network->conditions.flows; i++) {
            network->near[i].outgoing = mixed(100);
            network->far[i].outgoing = seed % 2 ? mixed(50) : small(1000);
        }
        network_run(network, TERN_MILLISECOND);
        tern_channel_set_packet_bytes(&network->near->channel, TERN_MIN_PACKET_BYTES + seed);
        network_finish(network);
        assert_in_range(network->most_in_flight, 1, network->conditions.depth * 4);
        network_destroy(network);
    }
}

static void packet_from_long_ago_is_a_duplicate(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){.origin = UINT32_MAX - 10});
    conditions_t *conditions = &network->conditions;
    conditions->reorder = 1;
    conditions->reorder_ns = 500 * TERN_SECOND;
    network->near->outgoing.count++;
    network_run(network, 1);
    conditions->reorder = 0;
    for (int i = 0; i < 70000; i++) {
        network->near->outgoing.count++;
        network_run(network, 30 * TERN_MICROSECOND);
    }
    assert_int_equal(network->group.stats.duplicates, 0);
    network_finish(network);
    assert_int_equal(network->group.stats.duplicates, 1);
    assert_int_equal(network->group.stats.needless_retransmissions, 1);
    network_destroy(network);
}

static void depth_bounds_packets_and_memory(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){.depth = 20, .drop = 0.01});
    network->near->outgoing = mixed(2000);
    while (!network_run(network, 100 * TERN_MICROSECOND))
        assert_in_range(network->group.outgoing.used_bytes, 0, 20 * PAYLOAD_BYTES + 3 * 65536);
    assert_int_equal(network->most_in_flight, 20);
    network_finish(network);
    network_destroy(network);
}

static void paused_peer_is_probed_gently_and_for_ever(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){0});
    const tern_sender_t *sender = &network->near->channel.sender;
    network->conditions.drop = 1;
    network->near->outgoing.count += 100000;
    network_run(network, 3600 * TERN_SECOND);
    assert_in_range(sender->silent_ns, 3599 * TERN_SECOND, 3600 * TERN_SECOND);
    assert_in_range(network->group.stats.probes, 3600, 3 * 3600);
    assert_int_equal(network->group.stats.retransmissions, 0);

    /* An hour for which this end was stopped too is not added. */
    network->now_ns += 3600 * TERN_SECOND;
    network_run(network, 1);
    assert_in_range(sender->silent_ns, 3599 * TERN_SECOND, 3601 * TERN_SECOND);
    network->conditions.drop = 0;
    network_finish(network);
    assert_int_equal(sender->silent_ns, 0);
    network_destroy(network);
}

static void path_that_drops_large_packets_is_suspected(TERN_UNUSED void **state)
{
    network_t *network = network_create((conditions_t){.largest_packet = 1000});
    tern_channel_t *channel = &network->near->channel;
    network->near->outgoing = mixed(300);
    network_run(network, 20 * TERN_MILLISECOND);
    assert_true(channel->sender.suspects_size);
    tern_channel_set_packet_bytes(channel, 1000);
    network_finish(network);
    network_destroy(network);
}

static void abandoning_counts_what_was_not_acknowledged(TERN_UNUSED void **state)
{
    network_t *network = warm((conditions_t){0});
    network->conditions.drop = 1;
    network->near->outgoing.count += 700;
    network_run(network, TERN_MILLISECOND);
    tern_channel_abandon(&network->near->channel);
    assert_int_equal(network->group.stats.undeliverable_messages, 700);
    assert_int_equal(network->group.outgoing.used_bytes, 0);
    assert_true(network_run(network, TERN_SECOND));
    network_destroy(network);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clean_link_retransmits_nothing),
        cmocka_unit_test(reply_carries_the_acknowledgement),
        cmocka_unit_test(lost_last_packet_is_found_by_a_probe),
        cmocka_unit_test(timeout_follows_the_round_trip),
        cmocka_unit_test(lost_acknowledgement_resends_no_data),
        cmocka_unit_test(only_the_missing_packets_are_resent),
        cmocka_unit_test(copies_made_by_the_network_are_not_blamed_on_the_sender),
        cmocka_unit_test(reordering_is_learnt),
        cmocka_unit_test(any_mix_of_faults_is_survived),
        cmocka_unit_test(packet_from_long_ago_is_a_duplicate),
        cmocka_unit_test(depth_bounds_packets_and_memory),
        cmocka_unit_test(paused_peer_is_probed_gently_and_for_ever),
        cmocka_unit_test(path_that_drops_large_packets_is_suspected),
        cmocka_unit_test(abandoning_counts_what_was_not_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
