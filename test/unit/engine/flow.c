/* Flow control. Rank 0 receives, and is flooded by blocking sends. */
#include "test/unit/sim/sim.h"

#define BUDGET TERN_MIB

enum {
    BYTES = 1000,
    MAX_SENDS = 40000,
    PATIENT_STEPS = 200
};

typedef struct flood {
    sim_t *sim;
    unsigned from;
    size_t bytes;
    size_t sent; /* with the one that is held */
    size_t received;
    sim_op_t *sends[MAX_SENDS];
} flood_t;

static flood_t flood;

static size_t waiting_bytes(void)
{
    return flood.sim->ranks[0].lane->unexpected_bytes;
}

static sim_op_t *last_send(void)
{
    return flood.sends[flood.sent - 1];
}

static void send_until_held(void)
{
    do {
        if (!flood.sent || !sim_is_pending(last_send())) {
            REQUIRE(flood.sent < MAX_SENDS, "the sender is never held");
            flood.sends[flood.sent++] = sim_send(flood.sim, flood.from, 0, 1, flood.bytes, 0);
        }
        for (unsigned step = 0; step < PATIENT_STEPS && sim_is_pending(last_send()); step++)
            sim_step(flood.sim);
    } while (!sim_is_pending(last_send()));
}

static sim_t *start_flood(unsigned from, size_t bytes, size_t ceiling)
{
    sim_config_t config = sim_defaults();
    config.ranks = 3;
    config.settings[TERN_PARAM_UNEXPECTED_BUDGET].integer = BUDGET;
    config.settings[TERN_PARAM_UNEXPECTED_CEILING].integer = (int64_t)ceiling;
    flood = (flood_t){.sim = sim_start(config), .from = from, .bytes = bytes};
    send_until_held();
    return flood.sim;
}

static void receive_some(size_t count)
{
    for (; count; count--)
        sim_expect_transfer(flood.sim,
                            sim_receive(flood.sim, 0, (int)flood.from, 1, flood.bytes, 0),
                            flood.sends[flood.received++]);
}

static void end_flood(void)
{
    receive_some(flood.sent - flood.received);
    sim_finish(flood.sim);
}

static void a_sender_is_held_near_the_budget(TERN_UNUSED void **state)
{
    const size_t sizes[] = {0, 129, BYTES, SIM_EAGER_BYTES};
    for (size_t i = 0; i < 2 * TERN_COUNT(sizes); i++) {
        start_flood(i % 2, sizes[i / 2], TERN_GIB);
        assert_in_range(waiting_bytes(), BUDGET, BUDGET + BUDGET / 2);
        end_flood();
    }
}

static void receiving_lets_a_held_sender_go_on(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    for (unsigned round = 0; round < 3; round++) {
        receive_some((flood.sent - flood.received) * 3 / 4);
        sim_settle(sim);
        assert_false(sim_is_pending(last_send()));
        send_until_held();
        assert_in_range(waiting_bytes(), BUDGET, BUDGET + BUDGET / 2);
    }
    end_flood();
}

static void envelopes_pass_a_full_receiver(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    const sim_op_t *late = sim_send(sim, 1, 0, 2, BYTES, 0);
    sim_settle(sim);
    assert_true(sim_is_pending(late));
    sim_expect_transfer(sim, sim_receive(sim, 0, 1, 2, BYTES / 2, 0), late);
    const sim_op_t *posted = sim_receive(sim, 0, 1, 3, BYTES, 0);
    sim_expect_transfer(sim, posted, sim_send(sim, 1, 0, 3, BYTES, 0));
    assert_true(sim_is_pending(last_send()));
    end_flood();
}

static void one_flood_does_not_hold_another_sender(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    for (unsigned i = 0; i < 1000; i++) {
        const sim_op_t *send = sim_send(sim, 2, 0, 1, BYTES, 0);
        sim_settle(sim);
        assert_false(sim_is_pending(send));
        sim_expect_transfer(sim, sim_receive(sim, 0, 2, 1, BYTES, 0), send);
    }
    end_flood();
}

static void a_held_send_can_be_cancelled(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    sim_cancel(sim, last_send());
    assert_int_equal(sim_wait(sim, last_send()), TERN_CANCELLED);
    flood.sent--;
    end_flood();
}

static void closing_the_context_lets_a_held_send_finish(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    sim_close(sim, 0, 0);
    assert_int_equal(sim_wait(sim, last_send()), TERN_DONE);
    sim_finish(sim);
}

static void a_stalled_second_doubles_the_allowance(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    for (size_t allowance = 2 * BUDGET; allowance <= 4 * BUDGET; allowance *= 2) {
        sim_pass(sim, 800 * TERN_MILLISECOND);
        assert_true(sim_is_pending(last_send()));
        sim_pass(sim, 400 * TERN_MILLISECOND);
        assert_false(sim_is_pending(last_send()));
        send_until_held();
        assert_in_range(waiting_bytes(), allowance, allowance + BUDGET / 2);
    }
    assert_int_equal(sim->ranks[0].lines_logged, 0);
    end_flood();
}

static void short_floods_share_one_allowance(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    for (unsigned round = 0; round < 3; round++) {
        sim_pass(sim, 1200 * TERN_MILLISECOND);
        receive_some(flood.sent);
        sim_pass(sim, 100 * TERN_MILLISECOND);
        flood = (flood_t){.sim = sim, .from = 2 - round % 2, .bytes = BYTES};
        send_until_held();
        assert_in_range(waiting_bytes(), 2 * BUDGET, 2 * BUDGET + BUDGET / 2);
    }
    end_flood();
}

static void a_slow_receiver_is_not_stalled(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    for (unsigned i = 0; i < 10; i++) {
        sim_pass(sim, 500 * TERN_MILLISECOND);
        receive_some(1);
    }
    assert_true(sim_is_pending(last_send()));
    end_flood();
}

static void a_receiver_outside_mpi_is_not_stalled(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, TERN_GIB);
    sim->ranks[0].unattended = true;
    sim_pass(sim, 5 * TERN_SECOND);
    assert_true(sim_is_pending(last_send()));
    sim->ranks[0].unattended = false;
    end_flood();
}

static void the_ceiling_holds_and_is_reported_once(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, BYTES, 3 * BUDGET);
    for (unsigned round = 0; round < 6; round++) {
        sim_pass(sim, 2 * TERN_SECOND);
        send_until_held();
    }
    assert_in_range(waiting_bytes(), BUDGET + 3 * BUDGET, BUDGET + 4 * BUDGET);
    assert_int_equal(sim->ranks[0].lines_logged, 1);
    assert_contains(sim->ranks[0].last_line, "pml_tern_unexpected_ceiling");
    end_flood();
}

static void memory_goes_back_after_a_burst(TERN_UNUSED void **state)
{
    sim_t *sim = start_flood(1, 200, TERN_GIB);
    const size_t peak = memory.mapped_bytes;
    receive_some(flood.sent);
    sim_pass(sim, 3 * TERN_SECOND);
    assert_in_range(memory.mapped_bytes, 0, peak - BUDGET * 3 / 4);
    assert_int_equal(sim->ranks[0].lane->fragments.capacity,
                     sim->config.settings[TERN_PARAM_FREE_LIST_NUM].integer);
    end_flood();
}

static void the_steady_state_allocates_nothing(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_NO_ROUTE;
    sim_t *sim = sim_start(config);
    const size_t sizes[] = {8, 3000, 6000, 20000};
    for (size_t i = 0; i < 400; i++) {
        if (i == 2 * TERN_COUNT(sizes))
            memory_exhaust();
        const size_t bytes = sizes[i % TERN_COUNT(sizes)];
        const sim_op_t *send = sim_send(sim, 1, 0, 1, bytes, 0);
        sim_settle(sim);
        sim_expect_transfer(sim, sim_receive(sim, 0, 1, 1, bytes, 0), send);
    }
    assert_int_equal(memory.refusals, 0);
    sim_finish(sim);
}

SUBJECT(flow, CASE(a_sender_is_held_near_the_budget), CASE(receiving_lets_a_held_sender_go_on),
        CASE(envelopes_pass_a_full_receiver), CASE(one_flood_does_not_hold_another_sender),
        CASE(a_held_send_can_be_cancelled), CASE(closing_the_context_lets_a_held_send_finish),
        CASE(a_stalled_second_doubles_the_allowance), CASE(short_floods_share_one_allowance),
        CASE(a_slow_receiver_is_not_stalled), CASE(a_receiver_outside_mpi_is_not_stalled),
        CASE(the_ceiling_holds_and_is_reported_once), CASE(memory_goes_back_after_a_burst),
        CASE(the_steady_state_allocates_nothing))
