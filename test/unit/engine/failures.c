/* Lost peers and lack of memory: every operation ends, with its bytes or with an error. */
#include "test/unit/sim/sim.h"

static const size_t sizes[] = {8, 500, 3000, 6000, 30000};

enum {
    PAIRS = 4 * TERN_COUNT(sizes)
};

/* Messages of every protocol in both directions, half of them with their receives posted. */
typedef struct traffic {
    sim_t *sim;
    const sim_op_t *sends[PAIRS];
    const sim_op_t *receives[PAIRS];
} traffic_t;

static traffic_t connect_ranks(unsigned seed)
{
    sim_config_t config = sim_defaults();
    config.seed = seed;
    config.network.routing = SIM_ANY_ROUTE;
    config.network.stages = true;
    config.network.records = seed % 2;
    config.settings[TERN_PARAM_FREE_LIST_NUM].integer = 1;
    config.settings[TERN_PARAM_FREE_LIST_INC].integer = 1;
    sim_t *sim = sim_start(config);
    const sim_op_t *receive = sim_receive(sim, 1, 0, 0, 0, 0);
    sim_expect_transfer(sim, receive, sim_send(sim, 0, 1, 0, 0, 0));
    return (traffic_t){.sim = sim};
}

static void post_receives(traffic_t *traffic, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        traffic->receives[i] = sim_receive(traffic->sim, !(i % 2), TERN_ANY, (int)i, 30000, 0);
}

static void start_traffic(traffic_t *traffic)
{
    post_receives(traffic, 0, PAIRS / 2);
    for (size_t i = 0; i < PAIRS; i++)
        traffic->sends[i] = sim_send(traffic->sim, i % 2, !(i % 2), (int)i,
                                     sizes[i % TERN_COUNT(sizes)], i % 3 ? 0 : SIM_LAYOUT);
}

static bool is_error(tern_op_state_t state)
{
    return state == TERN_NO_MEMORY || state == TERN_UNREACHABLE;
}

/* Returns the number of operations that failed. */
static size_t end_traffic(traffic_t *traffic)
{
    sim_t *sim = traffic->sim;
    sim_settle(sim);
    post_receives(traffic, PAIRS / 2, PAIRS);
    size_t errors = 0;
    for (size_t i = 0; i < PAIRS; i++) {
        if (is_error(sim_wait(sim, traffic->receives[i])))
            errors++;
        else
            sim_expect_received(sim, traffic->receives[i], traffic->sends[i]);
        errors += is_error(sim_wait(sim, traffic->sends[i]));
    }
    sim_settle(sim);
    for (unsigned rank = 0; rank < 2; rank++) {
        REQUIRE(tern_list_is_empty(&sim->network.ports[rank]->regions), "a region is kept");
        assert_int_equal(sim->ranks[rank].lines_logged, sim->ranks[rank].lane->failure != 0);
    }
    return errors;
}

static void lose_the_peer(unsigned steps)
{
    traffic_t traffic = connect_ranks(steps);
    sim_t *sim = traffic.sim;
    start_traffic(&traffic);
    for (unsigned step = 1; step < steps % 150; step++)
        sim_step(sim);
    const tern_port_host_t *host = sim->network.ports[0]->host;
    host->fail(host->context, "rank 1 is gone");
    host->fail(host->context, "and so is rank 2");
    assert_true(end_traffic(&traffic));

    assert_string_equal(sim->ranks[0].last_line, "rank 1 is gone");
    assert_contains(sim->ranks[1].last_line, "rank 0");
    for (unsigned rank = 0; rank < 2; rank++) {
        assert_int_equal(sim_wait(sim, sim_send(sim, rank, !rank, 99, 8, 0)), TERN_UNREACHABLE);
        assert_int_equal(sim_wait(sim, sim_receive(sim, rank, !rank, 99, 8, 0)), TERN_UNREACHABLE);
    }
    sim_abandon(sim);
}

static void a_lost_peer_ends_every_operation_at_any_time(TERN_UNUSED void **state)
{
    for_each_seed(150, lose_the_peer);
}

/* Refuses each allocation in turn: it alone with an odd seed, and otherwise all that follow too. */
static void run_out_of_memory(unsigned seed)
{
    size_t failed_runs = 0;
    for (size_t granted = 0, refusals = 1; refusals; granted++) {
        traffic_t traffic = connect_ranks(seed);
        sim_rank_t *ranks = traffic.sim->ranks;
        memory_refuse(granted, seed % 2 ? 1 : UINT32_MAX);
        start_traffic(&traffic);
        if (end_traffic(&traffic)) {
            const sim_rank_t *first = &ranks[ranks[0].lane->failure != TERN_NO_MEMORY];
            assert_int_equal(first->lane->failure, TERN_NO_MEMORY);
            assert_contains(first->last_line, "out of memory");
            failed_runs++;
        }
        refusals = memory.refusals;
        sim_abandon(traffic.sim);
    }
    assert_true(failed_runs);
}

static void any_allocation_may_fail(TERN_UNUSED void **state)
{
    for_each_seed(6, run_out_of_memory);
}

static void first_contact_without_memory_is_an_error(TERN_UNUSED void **state)
{
    for (unsigned to = 0; to < 2; to++) {
        sim_t *sim = sim_start(sim_defaults());
        memory_exhaust();
        assert_true(is_error(sim_wait(sim, sim_send(sim, 0, to, 1, 8, 0))));
        assert_contains(sim->ranks[0].last_line, "out of memory");
        sim_abandon(sim);
    }
}

static void an_unreachable_rank_fails_only_the_send_to_it(TERN_UNUSED void **state)
{
    sim_t *sim = sim_start(sim_defaults());
    assert_int_equal(sim_wait(sim, sim_send(sim, 0, 5, 1, 8, 0)), TERN_UNREACHABLE);
    assert_string_equal(sim->ranks[0].last_line, "cannot reach rank 5: it has no port");
    const sim_op_t *send = sim_send(sim, 0, 1, 1, 8, 0);
    sim_expect_transfer(sim, sim_receive(sim, 1, 0, 1, 8, 0), send);
    sim_finish(sim);
}

SUBJECT(failures, CASE(a_lost_peer_ends_every_operation_at_any_time), CASE(any_allocation_may_fail),
        CASE(first_contact_without_memory_is_an_error),
        CASE(an_unreachable_rank_fails_only_the_send_to_it))
