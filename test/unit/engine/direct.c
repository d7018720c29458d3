/* Long payloads by get and put, and what happens when those fail. */
#include "test/unit/sim/sim.h"

enum {
    BYTES = 100001
};

static const tern_route_t routes[] = {TERN_BY_GET, TERN_BY_PUT, TERN_BY_BOTH, TERN_BY_MESSAGES};

/* Without a lead, so that every byte takes the route. */
static sim_config_t routed(tern_route_t route)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_FIXED_ROUTE;
    config.network.route = route;
    config.network.limits.lead_bytes = 0;
    config.network.full_percent = 10;
    config.network.at_once_percent = 50;
    return config;
}

/* Returns what the network did for one message. */
static sim_counters_t transfer(sim_config_t config, size_t bytes, unsigned send_flags,
                               unsigned receive_flags)
{
    sim_t *sim = sim_start(config);
    const sim_op_t *send = sim_send(sim, 0, 1, 1, bytes, send_flags);
    if (config.seed % 2)
        sim_settle(sim);
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, bytes, receive_flags), send);
    const sim_counters_t counters = sim->network.counters;
    sim_finish(sim);
    return counters;
}

static void each_route_is_taken(TERN_UNUSED void **state)
{
    assert_int_equal(transfer(routed(TERN_BY_GET), BYTES, 0, 0).got_bytes, BYTES);
    assert_int_equal(transfer(routed(TERN_BY_PUT), BYTES, 0, 0).put_bytes, BYTES);
    assert_int_equal(transfer(routed(TERN_BY_MESSAGES), BYTES, 0, 0).body_bytes[TERN_PIECE], BYTES);
    const sim_counters_t both = transfer(routed(TERN_BY_BOTH), BYTES, 0, 0);
    assert_int_equal(both.got_bytes + both.put_bytes, BYTES);
    assert_in_range(both.got_bytes, BYTES * 2 / 5, BYTES * 3 / 5);
}

static void a_port_without_routes_gets_or_else_puts(TERN_UNUSED void **state)
{
    sim_config_t config = routed(TERN_BY_GET);
    config.network.routing = SIM_NO_ROUTE;
    config.network.stages = true;
    assert_int_equal(transfer(config, BYTES, 0, 0).got_bytes, BYTES);
    assert_int_equal(transfer(config, BYTES, SIM_LAYOUT, 0).staged_bytes, BYTES);
    config.network.expose_failure_percent[0] = 100;
    assert_int_equal(transfer(config, BYTES, 0, 0).staged_bytes, BYTES);
}

static void a_payload_below_the_minimum_goes_in_pieces(TERN_UNUSED void **state)
{
    assert_int_equal(transfer(routed(TERN_BY_GET), SIM_RMA_MIN_BYTES - 1, 0, 0).got_bytes, 0);
    assert_int_equal(transfer(routed(TERN_BY_GET), SIM_RMA_MIN_BYTES, 0, 0).got_bytes,
                     SIM_RMA_MIN_BYTES);
}

static void memory_that_is_not_exposed_goes_in_pieces(TERN_UNUSED void **state)
{
    for (size_t i = 0; i < TERN_COUNT(routes); i++) {
        sim_config_t config = routed(routes[i]);
        assert_int_equal(transfer(config, BYTES, SIM_LAYOUT, 0).body_bytes[TERN_PIECE], BYTES);
        assert_int_equal(transfer(config, BYTES, 0, SIM_LAYOUT).body_bytes[TERN_PIECE], BYTES);
        for (unsigned rank = 0; rank < 2; rank++) {
            config.network.expose_failure_percent[rank] = 100;
            config.network.expose_failure_percent[!rank] = 0;
            assert_int_equal(transfer(config, BYTES, 0, 0).body_bytes[TERN_PIECE], BYTES);
        }
    }
}

static void failed_gets_and_puts_fall_back_on_pieces(TERN_UNUSED void **state)
{
    size_t failed_midway = 0;
    for (unsigned seed = 0; seed < 160; seed++) {
        sim_config_t config = routed(routes[seed / 2 % TERN_COUNT(routes)]);
        config.seed = seed;
        config.network.limits.lead_bytes = seed % 3 * 30000;
        config.network.get_failure_percent = config.network.put_failure_percent =
            seed < 8 ? 100 : 15;
        const sim_counters_t counters = transfer(config, BYTES, 0, 0);
        failed_midway += counters.rma_failures && counters.got_bytes + counters.put_bytes;
    }
    assert_true(failed_midway);
}

static void a_failed_put_of_a_layout_fails_both_ends(TERN_UNUSED void **state)
{
    sim_config_t config = routed(TERN_BY_PUT);
    config.network.stages = true;
    config.network.put_failure_percent = 100;
    sim_t *sim = sim_start(config);
    const sim_op_t *receive = sim_receive(sim, 1, 0, 1, BYTES, 0);
    assert_int_equal(sim_wait(sim, sim_send(sim, 0, 1, 1, BYTES, SIM_LAYOUT)), TERN_UNREACHABLE);
    assert_int_equal(sim_wait(sim, receive), TERN_UNREACHABLE);
    assert_contains(sim->ranks[0].last_line, "could not write to rank 1");
    sim_abandon(sim);
}

static void receives_finish_while_their_sender_is_away(TERN_UNUSED void **state)
{
    for (unsigned steps = 0; steps < 60; steps += 5) {
        sim_t *sim = sim_start(routed(TERN_BY_MESSAGES));
        const sim_op_t *sends[3];
        const sim_op_t *receives[TERN_COUNT(sends)];
        for (size_t i = 0; i < TERN_COUNT(sends); i++)
            sends[i] = sim_send(sim, 0, 1, 1, BYTES, 0);
        sim_settle(sim);
        for (size_t i = 0; i < TERN_COUNT(sends); i++)
            receives[i] = sim_receive(sim, 1, 0, 1, BYTES, 0);
        for (unsigned step = 0; step < steps; step++)
            sim_step(sim);

        sim->network.conditions.queue_messages = 100;
        sim->ranks[0].away = true;
        for (size_t i = 0; i < TERN_COUNT(sends); i++)
            sim_expect_received(sim, receives[i], sends[i]);
        sim->ranks[0].away = false;
        sim_finish(sim);
    }
}

static void a_receive_outlasts_a_get_that_pieces_overtake(TERN_UNUSED void **state)
{
    sim_config_t config = routed(TERN_BY_MESSAGES);
    config.network.at_once_percent = 0;
    config.network.full_percent = 0;
    sim_t *sim = sim_start(config);
    const sim_op_t *send = sim_send(sim, 0, 1, 1, BYTES, 0);
    sim_settle(sim);
    sim->ranks[0].away = true;
    const sim_op_t *receive = sim_receive(sim, 1, 0, 1, BYTES, 0);
    sim->network.conditions.max_delay_ns = TERN_SECOND;
    for (unsigned steps = 0; tern_list_is_empty(&sim->network.ports[1]->transfers); steps++) {
        REQUIRE(steps < 100000, "no get starts");
        sim_step(sim);
    }

    sim->network.conditions.max_delay_ns = 0;
    sim->ranks[0].away = false;
    sim_settle(sim);
    assert_int_equal(sim->network.counters.body_bytes[TERN_PIECE], BYTES);
    assert_true(sim_is_pending(receive));
    sim_pass(sim, TERN_SECOND);
    sim_expect_transfer(sim, receive, send);
    sim_finish(sim);
}

static void a_receive_that_cannot_get_waits_for_its_sender(TERN_UNUSED void **state)
{
    sim_config_t config = routed(TERN_BY_MESSAGES);
    config.network.get_failure_percent = 100;
    sim_t *sim = sim_start(config);
    const sim_op_t *send = sim_send(sim, 0, 1, 1, BYTES, 0);
    sim_settle(sim);
    sim->ranks[0].away = true;
    const sim_op_t *receive = sim_receive(sim, 1, 0, 1, BYTES, 0);
    sim_pass(sim, 2 * TERN_SECOND);
    assert_int_equal(sim->network.counters.rma_failures, 1);
    sim->ranks[0].away = false;
    sim_expect_transfer(sim, receive, send);
    sim_finish(sim);
}

SUBJECT(direct, CASE(each_route_is_taken), CASE(a_port_without_routes_gets_or_else_puts),
        CASE(a_payload_below_the_minimum_goes_in_pieces),
        CASE(memory_that_is_not_exposed_goes_in_pieces),
        CASE(failed_gets_and_puts_fall_back_on_pieces),
        CASE(a_failed_put_of_a_layout_fails_both_ends),
        CASE(receives_finish_while_their_sender_is_away),
        CASE(a_receive_outlasts_a_get_that_pieces_overtake),
        CASE(a_receive_that_cannot_get_waits_for_its_sender))
