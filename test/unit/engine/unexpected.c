/* Messages that come before their receive, or before their context. */
#include "test/unit/sim/sim.h"

static const size_t sizes[] = {0, 100, 3000, 20000};

static void messages_wait_for_their_context(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    sim_op_t *elsewhere = sim_receive(sim, 1, TERN_ANY, TERN_ANY, 20000, 0);
    sim_open(sim, 0, 1);
    const sim_op_t *sends[TERN_COUNT(sizes)];
    for (size_t i = 0; i < TERN_COUNT(sizes); i++)
        sends[i] = sim_send(sim, 0, 1, 5, sizes[i], SIM_CONTEXT(1));
    sim_pass(sim, 2 * TERN_SECOND);

    sim_open(sim, 1, 1);
    for (size_t i = 0; i < TERN_COUNT(sizes); i++)
        sim_expect_transfer(sim, sim_receive(sim, 1, 0, 5, 20000, SIM_CONTEXT(1)), sends[i]);
    sim_expect_transfer(sim, elsewhere, sim_send(sim, 0, 1, 5, 1, 0));
    sim_finish(sim);
}

static void closing_a_context_drops_its_messages(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    for (int tag = 0; tag < 50; tag++)
        sim_send(sim, 0, 1, tag, sizes[tag % 3], 0);
    sim_settle(sim);
    assert_non_null(sim_probe(sim, 1, 0, 49, 0));
    /* Of this one only the beginning has come. */
    sim_send(sim, 0, 1, 50, SIM_EAGER_BYTES, SIM_NO_SHORTCUT);
    sim_wait_for_message(sim, 1, 0, 50);
    sim_close(sim, 1, 0);
    sim_settle(sim);

    sim_open(sim, 1, 0);
    const sim_op_t *receive = sim_receive(sim, 1, TERN_ANY, TERN_ANY, 8, 0);
    sim_expect_transfer(sim, receive, sim_send(sim, 0, 1, 99, 8, 0));
    sim_finish(sim);
}

static void a_job_may_end_with_messages_unreceived(TERN_UNUSED void **state)
{
    sim_config_t config = sim_defaults();
    config.network.routing = SIM_NO_ROUTE;
    config.settings[TERN_PARAM_FREE_LIST_MAX].integer = 2;
    sim_t *sim = sim_start(config);
    for (size_t i = 0; i < 2 * TERN_COUNT(sizes); i++)
        sim_send(sim, 0, i % 2, 5, sizes[i / 2], 0);
    sim_receive(sim, 1, 0, 6, 8, 0);
    sim_settle(sim);
    assert_true(sim->ranks[1].lane->unexpected_bytes);
    sim_abandon(sim);
}

static void check_where_the_payload_goes(size_t limit, size_t bytes)
{
    sim_config_t config = sim_defaults();
    config.settings[TERN_PARAM_UNEXPECTED_LIMIT].integer = (int64_t)limit;
    sim_t *sim = sim_start(config);
    const tern_lane_t *lane = sim->ranks[1].lane;
    const sim_op_t *send = sim_send(sim, 0, 1, 1, bytes, 0);
    sim_settle(sim);

    const tern_fragment_t *fragment = sim_probe(sim, 1, 0, 1, 0);
    REQUIRE(fragment, "the message has not come");
    assert_int_equal(fragment->payload == fragment->inline_payload, bytes <= limit);
    assert_memory_equal(fragment->payload, send->content, bytes);
    size_t buffers = 0;
    for (size_t i = 0; i < TERN_COUNT(lane->buckets.lists); i++)
        buffers += lane->buckets.lists[i].carved;
    assert_int_equal(buffers, bytes > limit);
    assert_int_equal(lane->unexpected_bytes,
                     lane->fragments.stride_bytes + (buffers ? tern_buckets_footprint(bytes) : 0));
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, bytes, 0), send);
    sim_finish(sim);
}

static void a_payload_is_inline_up_to_the_limit(TERN_UNUSED void **state)
{
    assert_int_equal(sim_defaults().settings[TERN_PARAM_UNEXPECTED_LIMIT].integer, 128);
    const size_t limits[] = {0, 1, 128, 3001};
    for (size_t i = 0; i < TERN_COUNT(limits); i++)
        for (size_t bytes = limits[i] ? limits[i] - 1 : 0; bytes <= limits[i] + 1; bytes++)
            check_where_the_payload_goes(limits[i], bytes);
}

static void the_last_message_gets_past_a_full_free_list(TERN_UNUSED void **state)
{
    for (size_t maximum = 0; maximum <= 10; maximum += 10) {
        sim_config_t config = sim_defaults();
        config.settings[TERN_PARAM_FREE_LIST_NUM].integer = 2;
        config.settings[TERN_PARAM_FREE_LIST_INC].integer = 3;
        config.settings[TERN_PARAM_FREE_LIST_MAX].integer = (int64_t)maximum;
        sim_t *sim = sim_start(config);
        const sim_op_t *sends[60];
        for (size_t i = 0; i < TERN_COUNT(sends); i++)
            sends[i] = sim_send(sim, 0, 1, (int)i, sizes[i % TERN_COUNT(sizes)], 0);
        for (size_t i = TERN_COUNT(sends); i--;)
            sim_expect_transfer(sim, sim_receive(sim, 1, 0, (int)i, 20000, 0), sends[i]);
        assert_int_equal(sim->ranks[1].lane->fragments.capacity, maximum);
        sim_finish(sim);
    }
}

static void a_matched_probe_hides_its_message(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    for (size_t i = 0; i < TERN_COUNT(sizes); i++) {
        const sim_op_t *first = sim_send(sim, 0, 1, 1, sizes[i], 0);
        tern_fragment_t *fragment = sim_wait_for_message(sim, 1, TERN_ANY, 1);
        assert_int_equal(fragment->inbound.total_bytes, sizes[i]);
        tern_fragment_dequeue(fragment);
        const sim_op_t *receive = sim_receive(sim, 1, 0, 1, 8, 0);
        sim_expect_transfer(sim, receive, sim_send(sim, 0, 1, 1, 8, 0));
        sim_expect_transfer(sim, sim_receive_probed(sim, 1, fragment, sizes[i], 0), first);
    }
    sim_finish(sim);
}

SUBJECT(unexpected, CASE(messages_wait_for_their_context),
        CASE(closing_a_context_drops_its_messages), CASE(a_job_may_end_with_messages_unreceived),
        CASE(a_payload_is_inline_up_to_the_limit),
        CASE(the_last_message_gets_past_a_full_free_list), CASE(a_matched_probe_hides_its_message))
