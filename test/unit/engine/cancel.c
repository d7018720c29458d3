/* Cancelling receives and sends. */
#include "test/unit/sim/sim.h"

enum {
    LONG_BYTES = 20000
};

static void a_cancelled_receive_leaves_the_message_to_the_next(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    sim_op_t *receives[100];
    for (size_t i = 0; i < TERN_COUNT(receives); i++)
        receives[i] = sim_receive(sim, 1, i % 3 ? 0 : TERN_ANY, 1, 8, 0);
    /* Searching past them all changes how they are kept. */
    const sim_op_t *other = sim_receive(sim, 1, 0, 2, 8, 0);
    sim_expect_transfer(sim, other, sim_send(sim, 0, 1, 2, 8, 0));
    for (size_t i = 0; i < TERN_COUNT(receives); i += 2) {
        sim_cancel(sim, receives[i]);
        assert_int_equal(receives[i]->result.state, TERN_CANCELLED);
        sim_expect_transfer(sim, receives[i + 1], sim_send(sim, 0, 1, 1, 8, 0));
    }
    sim_finish(sim);
}

static void a_matched_receive_is_not_cancelled(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    const sim_op_t *send = sim_send(sim, 0, 1, 1, LONG_BYTES, 0);
    sim_settle(sim);
    sim_op_t *receive = sim_receive(sim, 1, 0, 1, LONG_BYTES, 0);
    sim_cancel(sim, receive);
    sim_expect_transfer(sim, receive, send);
    sim_finish(sim);
}

static void a_send_that_waits_for_room_is_cancelled_at_once(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    sim->network.conditions.full_percent = 100;
    sim_op_t *cancelled = sim_send(sim, 0, 1, 1, 8, 0);
    const sim_op_t *next = sim_send(sim, 0, 1, 1, 8, 0);
    sim_cancel(sim, cancelled);
    assert_int_equal(cancelled->result.state, TERN_CANCELLED);
    sim->network.conditions.full_percent = 0;
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, 8, 0), next);
    sim_finish(sim);
}

static void an_unmatched_offer_is_cancelled_at_any_time(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_NO_ROUTE;
    sim_t *sim = sim_start(config);
    const size_t sizes[] = {0, 3000, 6000, 100000};
    for (size_t i = 0; i < 2 * TERN_COUNT(sizes); i++) {
        for (unsigned steps = 0; steps < 20; steps++) {
            sim_op_t *send = sim_send(sim, 0, i % 2, 1, sizes[i / 2], SIM_SYNCHRONOUS);
            for (unsigned step = 0; step < steps; step++)
                sim_step(sim);
            sim_cancel(sim, send);
            sim_cancel(sim, send);
            assert_int_equal(sim_wait(sim, send), TERN_CANCELLED);
            assert_null(sim_probe(sim, i % 2, TERN_ANY, TERN_ANY, 0));
        }
    }
    sim_finish(sim);
}

/* Returns whether the cancel won. */
static bool race(sim_t *sim, unsigned cancel_at, unsigned receive_at)
{
    sim_op_t *send = sim_send(sim, 0, 1, 1, LONG_BYTES, 0);
    sim_op_t *receive = NULL;
    for (unsigned step = 0; !receive || step <= cancel_at; step++) {
        if (step == cancel_at)
            sim_cancel(sim, send);
        if (step == receive_at)
            receive = sim_receive(sim, 1, 0, 1, LONG_BYTES, 0);
        sim_step(sim);
    }
    const bool cancelled = sim_wait(sim, send) == TERN_CANCELLED;
    sim_expect_transfer(sim, receive, cancelled ? sim_send(sim, 0, 1, 1, 8, 0) : send);
    return cancelled;
}

static void a_send_is_either_cancelled_or_received(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_ANY_ROUTE;
    sim_t *sim = sim_start(config);
    unsigned cancelled = 0;
    for (unsigned i = 0; i < 20 * 20; i++)
        cancelled += race(sim, i / 20, i % 20);
    assert_in_range(cancelled, 1, 20 * 20 - 1);
    sim_finish(sim);
}

static void a_send_that_a_probe_has_matched_is_not_cancelled(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    sim_op_t *send = sim_send(sim, 0, 1, 1, LONG_BYTES, 0);
    sim_settle(sim);
    tern_fragment_t *fragment = sim_probe(sim, 1, 0, 1, 0);
    tern_fragment_dequeue(fragment);
    sim_cancel(sim, send);
    sim_settle(sim);
    sim_expect_transfer(sim, sim_receive_probed(sim, 1, fragment, LONG_BYTES, 0), send);
    sim_finish(sim);
}

static void an_eager_send_that_has_begun_is_not_cancelled(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.queue_messages = 1;
    sim_t *sim = sim_start(config);
    sim_op_t *send = sim_send(sim, 0, 1, 1, SIM_EAGER_BYTES, 0);
    assert_true(sim_is_pending(send));
    sim_cancel(sim, send);
    sim_settle(sim);
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, SIM_EAGER_BYTES, 0), send);
    sim_finish(sim);
}

static void a_send_is_cancelled_after_its_receiver_has_closed(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    sim_op_t *send = sim_send(sim, 0, 1, 1, 8, SIM_SYNCHRONOUS);
    sim_settle(sim);
    sim_close(sim, 1, 0);
    sim_settle(sim);
    sim_cancel(sim, send);
    assert_int_equal(sim_wait(sim, send), TERN_CANCELLED);
    sim_finish(sim);
}

SUBJECT(cancel, CASE(a_cancelled_receive_leaves_the_message_to_the_next),
        CASE(a_matched_receive_is_not_cancelled),
        CASE(a_send_that_waits_for_room_is_cancelled_at_once),
        CASE(an_unmatched_offer_is_cancelled_at_any_time),
        CASE(a_send_is_either_cancelled_or_received),
        CASE(a_send_that_a_probe_has_matched_is_not_cancelled),
        CASE(an_eager_send_that_has_begun_is_not_cancelled),
        CASE(a_send_is_cancelled_after_its_receiver_has_closed))
