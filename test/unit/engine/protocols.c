/* Every protocol carries its bytes: to a peer and to the own rank, early and late, whole and cut.
 */
#include "test/unit/sim/sim.h"

static const size_t sizes[] = {0,
                               1,
                               64,
                               65,
                               SIM_PIECE_BYTES,
                               SIM_PIECE_BYTES + 1,
                               1024,
                               1025,
                               SIM_EAGER_BYTES,
                               SIM_EAGER_BYTES + 1,
                               SIM_RMA_MIN_BYTES,
                               70001};

/* One message in each order of send and receive, in each mode, with and without layouts. */
static void transfer_every_way(sim_t *sim, unsigned to, size_t bytes, size_t room)
{
    for (unsigned flags = 0; flags <= (SIM_SYNCHRONOUS | SIM_LAYOUT | SIM_NO_SHORTCUT); flags++) {
        for (unsigned way = 0; way < 6; way++) {
            const unsigned layout = way % 2 ? SIM_LAYOUT : 0;
            const sim_op_t *receive = way < 2 ? sim_receive(sim, to, 0, 7, room, layout) : NULL;
            const sim_op_t *send = sim_send(sim, 0, to, 7, bytes, flags);
            /* The receive comes while the message arrives, or after. */
            if (way == 2 || way == 3)
                sim_wait_for_message(sim, to, 0, 7);
            if (way >= 4)
                sim_settle(sim);
            if (!receive)
                receive = sim_receive(sim, to, TERN_ANY, TERN_ANY, room, layout);
            sim_expect_transfer(sim, receive, send);
        }
    }
}

static void transfer_every_size(sim_config_t config, unsigned to)
{
    sim_t *sim = sim_start(config);
    for (size_t i = 0; i < TERN_COUNT(sizes); i++)
        transfer_every_way(sim, to, sizes[i], sizes[i] + i % 2);
    sim_finish(sim);
}

static void every_size_reaches_a_peer(TERN_UNUSED void **state)
{
    transfer_every_size(sim_defaults(), 1);
}

static void every_size_reaches_the_own_rank(TERN_UNUSED void **state)
{
    transfer_every_size(sim_defaults(), 0);
}

static void the_smallest_messages_suffice(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.limits = (tern_port_limits_t){.max_message_bytes = TERN_MIN_MESSAGE_BYTES};
    config.network.queue_messages = 16;
    transfer_every_size(config, 1);
}

static void short_grants_cut_layouts_at_odd_places(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.short_grant_percent = 100;
    config.network.full_percent = 30;
    transfer_every_size(config, 1);
}

static void truncation_stops_at_the_buffer(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_ANY_ROUTE;
    for (size_t i = 1; i < TERN_COUNT(sizes); i++) {
        sim_t *sim = sim_start(config);
        for (unsigned to = 0; to < 2; to++) {
            transfer_every_way(sim, to, sizes[i], 0);
            transfer_every_way(sim, to, sizes[i], sizes[i] / 3);
            transfer_every_way(sim, to, sizes[i], sizes[i] - 1);
        }
        sim_finish(sim);
    }
}

static void a_long_message_to_the_own_rank_avoids_the_network(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    const sim_op_t *send = sim_send(sim, 0, 0, 1, MAX_PAYLOAD_BYTES, 0);
    sim_expect_transfer(sim, sim_receive(sim, 0, 0, 1, MAX_PAYLOAD_BYTES, 0), send);
    assert_int_equal(sim->network.counters.messages[TERN_OFFER], 0);
    sim_finish(sim);
}

static void a_receive_too_long_for_the_cache_is_right(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.short_grant_percent = 50;
    sim_t *sim = sim_start(config);
    sim->ranks[1].lane->uncached_bytes = 10000;
    transfer_every_way(sim, 1, 10001, 10001);
    transfer_every_way(sim, 1, 10001, 10000);
    sim_finish(sim);
}

static void only_a_short_standard_send_finishes_unmatched(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    const sim_op_t *sends[] = {
        sim_send(sim, 0, 1, 1, SIM_EAGER_BYTES, 0),
        sim_send(sim, 0, 1, 1, SIM_EAGER_BYTES + 1, 0),
        sim_send(sim, 0, 1, 1, 0, SIM_SYNCHRONOUS),
        sim_send(sim, 0, 1, 1, SIM_EAGER_BYTES, SIM_SYNCHRONOUS),
    };
    for (size_t i = 0; i < TERN_COUNT(sends); i++) {
        sim_pass(sim, 2 * TERN_SECOND);
        assert_int_equal(sim_is_pending(sends[i]), i > 0);
        sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, 2 * (size_t)SIM_EAGER_BYTES, 0),
                            sends[i]);
    }
    sim_finish(sim);
}

static void a_short_send_does_not_overtake_one_that_waits_for_room(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    const sim_op_t *sends[40];
    for (size_t i = 0; i < TERN_COUNT(sends); i++) {
        sends[i] = sim_send(sim, 0, 1, 1, i % 3 ? 8 : 3000, 0);
        /* This makes room, of which the sender has not heard. */
        if (i % 8 == 7) {
            sim->network.now_ns += TERN_MILLISECOND;
            sim_poll(sim, 1);
        }
    }
    assert_true(sim->network.counters.fulls);
    for (size_t i = 0; i < TERN_COUNT(sends); i++)
        sim_expect_transfer(sim, sim_receive(sim, 1, 0, TERN_ANY, 3000, 0), sends[i]);
    sim_finish(sim);
}

static void a_burst_travels_as_records(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.records = true;
    config.network.queue_messages = 1000;
    sim_t *sim = sim_start(config);
    const sim_op_t *receives[200];
    const sim_op_t *sends[TERN_COUNT(receives)];
    for (size_t i = 0; i < TERN_COUNT(receives); i++)
        receives[i] = sim_receive(sim, 1, i % 2 ? 0 : TERN_ANY, i % 3 ? (int)i : TERN_ANY, 60,
                                  i % 17 ? 0 : SIM_LAYOUT);
    for (size_t i = 0; i < TERN_COUNT(sends); i++)
        sends[i] = sim_send(sim, 0, 1, (int)i, i % 70, 0);
    for (size_t i = 0; i < TERN_COUNT(sends); i++)
        sim_expect_transfer(sim, receives[i], sends[i]);
    assert_true(sim->network.counters.records_written && sim->network.counters.runs_taken);
    sim_finish(sim);
}

static void deep_queues_are_matched_out_of_order(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.records = true;
    config.network.queue_messages = 1000;
    sim_t *sim = sim_start(config);
    enum {
        DEPTH = 1000,
        STRIDE = 387 /* has no factor in common with the depth */
    };
    const sim_op_t *receives[DEPTH];
    const sim_op_t *sends[DEPTH];
    for (unsigned round = 0; round < 4; round++) {
        const bool early = round % 2;
        for (int half = 0; half < 2; half++) {
            for (int i = 0; i < DEPTH; i++) {
                const int tag = half ? i * STRIDE % DEPTH : i;
                if (early == !half)
                    sends[tag] = sim_send(sim, 0, 1, tag, (size_t)tag % 70, 0);
                else
                    receives[tag] = sim_receive(sim, 1, tag % 3 ? 0 : TERN_ANY, tag, 60, 0);
            }
            sim_settle(sim);
        }
        for (int tag = 0; tag < DEPTH; tag++)
            sim_expect_transfer(sim, receives[tag], sends[tag]);
    }
    sim_finish(sim);
}

static void no_wildcard_matches_a_negative_tag(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.records = true;
    sim_t *sim = sim_start(config);
    sim_op_t *wildcard = sim_receive(sim, 1, TERN_ANY, TERN_ANY, 8, 0);
    const sim_op_t *first = sim_send(sim, 0, 1, -2, 8, 0);
    const sim_op_t *second = sim_send(sim, 0, 1, INT32_MIN, 8, 0);
    sim_settle(sim);
    assert_null(sim_probe(sim, 1, 0, TERN_ANY, 0));
    sim_expect_transfer(sim, sim_receive(sim, 1, TERN_ANY, INT32_MIN, 8, 0), second);
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, -2, 8, 0), first);
    sim_expect_transfer(sim, wildcard, sim_send(sim, 0, 1, INT32_MAX, 8, 0));
    sim_finish(sim);
}

SUBJECT(protocols, CASE(every_size_reaches_a_peer), CASE(every_size_reaches_the_own_rank),
        CASE(the_smallest_messages_suffice), CASE(short_grants_cut_layouts_at_odd_places),
        CASE(truncation_stops_at_the_buffer),
        CASE(a_long_message_to_the_own_rank_avoids_the_network),
        CASE(a_receive_too_long_for_the_cache_is_right),
        CASE(only_a_short_standard_send_finishes_unmatched),
        CASE(a_short_send_does_not_overtake_one_that_waits_for_room),
        CASE(a_burst_travels_as_records), CASE(deep_queues_are_matched_out_of_order),
        CASE(no_wildcard_matches_a_negative_tag))
