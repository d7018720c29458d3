/* The simulated job: its lanes, its clock and its log. */
#include "test/unit/sim/sim.h"

#include <stdio.h>

enum {
    /* Longer than any delay, and than any likely run of "full" answers. */
    QUIET_STEPS = 64,
    MAX_STEPS = 1000000
};

#define TEND_INTERVAL_NS (TERN_TEND_INTERVAL_MS * TERN_MILLISECOND)

static sim_t *running;

/* The linker sends the engine's calls of these two here. */

int __wrap_clock_gettime(TERN_UNUSED clockid_t clock, struct timespec *time)
{
    *time = tern_timespec(running->network.now_ns);
    return 0;
}

void __wrap_tern_log(const tern_log_t *log, tern_log_level_t level, const char *format, ...)
{
    if (level > log->verbosity)
        return;
    sim_rank_t *rank = &running->ranks[log->rank];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(rank->last_line, sizeof rank->last_line, format, arguments);
    va_end(arguments);
    rank->lines_logged++;
}

static uint64_t process_of(TERN_UNUSED void *communicator, int rank)
{
    return (uint64_t)rank;
}

static tern_endpoint_t *connect_to(tern_lane_t *lane, uint64_t process,
                                   TERN_UNUSED uint32_t context_id, tern_reason_t *why)
{
    const tern_name_t peer = {.process = process, .lane_count = 1};
    return lane->ports[0]->connect(lane->ports[0], &peer, NULL, 0, why);
}

sim_config_t sim_defaults(void)
{
    sim_config_t config = {
        .seed = 1,
        .ranks = 2,
        .network =
            {
                .limits = {.max_message_bytes = SIM_MESSAGE_BYTES,
                           .eager_bytes = SIM_EAGER_BYTES,
                           .lead_bytes = SIM_LEAD_BYTES,
                           .piece_bytes = SIM_PIECE_BYTES},
                .queue_messages = 4,
                .max_delay_ns = 3 * SIM_STEP_NS,
                .rma_min_bytes = SIM_RMA_MIN_BYTES,
                .rma_max_bytes = 5000,
            },
    };
    tern_params_set_defaults(&tern_engine_params, config.settings);
    config.settings[TERN_PARAM_UNEXPECTED_CEILING].integer = TERN_GIB;
    return config;
}

sim_t *sim_start(sim_config_t config)
{
    tern_reason_t why = {0};
    REQUIRE(tern_params_check(&tern_engine_params, config.settings, &why), "%s", why.text);
    memory_reset();
    sim_t *sim = running = fixture_allocate(sizeof *sim);
    sim->config = config;
    tern_list_init(&sim->ops);
    sim_network_init(&sim->network, &config.network, config.seed);
    sim->network.now_ns = TERN_SECOND;

    for (unsigned i = 0; i < config.ranks; i++) {
        sim_rank_t *rank = &sim->ranks[i];
        rank->log.rank = i;
        const tern_lane_host_t host = {.process_of = process_of,
                                       .connect = connect_to,
                                       .log = &rank->log,
                                       .settings = sim->config.settings};
        rank->lane = tern_lane_create(&host, &(tern_name_t){.process = i, .lane_count = 1}, false);
        REQUIRE(rank->lane, "no lane");
        tern_lane_add_port(rank->lane, sim_port_open(&sim->network, &rank->lane->port_host));
        sim_open(sim, i, 0);
    }
    return sim;
}

void sim_open(sim_t *sim, unsigned rank, unsigned context)
{
    sim->ranks[rank].contexts[context] =
        tern_context_open(sim->ranks[rank].lane, context, (int)rank, sim);
}

void sim_close(sim_t *sim, unsigned rank, unsigned context)
{
    tern_context_close(sim->ranks[rank].contexts[context]);
    sim->ranks[rank].contexts[context] = NULL;
}

int sim_poll(sim_t *sim, unsigned rank)
{
    tern_lane_t *lane = sim->ranks[rank].lane;
    lane->unattended = sim->ranks[rank].unattended;
    const int events = lane->unattended ? tern_lane_poll(lane) : tern_lane_progress(lane);
    sim_ops_reap(sim, rank);
    return events;
}

int sim_step(sim_t *sim)
{
    sim->network.now_ns += SIM_STEP_NS;
    const bool tend = sim->network.now_ns >= sim->tend_ns;
    if (tend)
        sim->tend_ns = sim->network.now_ns + TEND_INTERVAL_NS;
    int events = 0;
    for (unsigned i = 0; i < sim->config.ranks; i++) {
        if (sim->ranks[i].away)
            continue;
        events += sim_poll(sim, i);
        if (tend)
            tern_lane_tend(sim->ranks[i].lane, sim->network.now_ns);
    }
    return events;
}

void sim_settle(sim_t *sim)
{
    for (unsigned steps = 0, quiet = 0; quiet < QUIET_STEPS; steps++) {
        REQUIRE(steps < MAX_STEPS, "the job never comes to rest");
        quiet = sim_step(sim) ? 0 : quiet + 1;
    }
}

void sim_pass(sim_t *sim, uint64_t ns)
{
    for (const uint64_t end_ns = sim->network.now_ns + ns; sim->network.now_ns < end_ns;) {
        sim->network.now_ns = tern_clamp(sim->tend_ns, sim->network.now_ns, end_ns);
        sim_settle(sim);
    }
}

tern_op_state_t sim_wait(sim_t *sim, const sim_op_t *op)
{
    for (unsigned steps = 0; sim_is_pending(op); steps++) {
        REQUIRE(steps < MAX_STEPS, "rank %u's %s of %zu bytes hangs in state %d", op->rank,
                op->sending ? "send" : "receive", op->capacity, op->op.state);
        sim_step(sim);
    }
    return op->result.state;
}

tern_fragment_t *sim_wait_for_message(sim_t *sim, unsigned at, int from, int tag)
{
    tern_fragment_t *fragment;
    for (unsigned steps = 0; !(fragment = sim_probe(sim, at, from, tag, 0)); steps++) {
        REQUIRE(steps < MAX_STEPS, "no message with tag %d comes to rank %u", tag, at);
        sim_step(sim);
    }
    return fragment;
}

static bool is_unused(tern_free_list_t *list)
{
    size_t free_items = 0;
    while (tern_free_list_pop(list))
        free_items++;
    return free_items == list->carved;
}

/* Empties the lane's free lists. */
static void check_at_rest(const sim_t *sim, unsigned rank)
{
    tern_lane_t *lane = sim->ranks[rank].lane;
    REQUIRE(!lane->failure, "rank %u has failed: %s", rank, sim->ranks[rank].last_line);
    REQUIRE(!lane->unexpected_bytes, "rank %u still counts unexpected messages", rank);
    REQUIRE(tern_list_is_empty(&lane->busy_peers), "rank %u has something left to send", rank);
    REQUIRE(tern_list_is_empty(&sim->network.ports[rank]->regions), "rank %u keeps a region", rank);
    TERN_EACH_PEER (peer, lane) {
        REQUIRE(!peer->offered.count && !peer->inbound.count, "rank %u keeps a transfer", rank);
        REQUIRE(peer->credit > 0, "rank %u has not got its credit back", rank);
    }
    bool unused = is_unused(&lane->fragments) && is_unused(&lane->notices);
    for (size_t i = 0; i < TERN_COUNT(lane->buckets.lists); i++)
        unused = unused && is_unused(&lane->buckets.lists[i]);
    REQUIRE(unused && is_unused(&lane->directs), "rank %u keeps an item of a free list", rank);
}

void sim_finish(sim_t *sim)
{
    sim_settle(sim);
    TERN_LIST_EACH (link, &sim->ops) {
        const sim_op_t *op = TERN_CONTAINER(link, sim_op_t, link);
        REQUIRE(!sim_is_pending(op), "an operation of rank %u is still pending", op->rank);
    }
    for (unsigned i = 0; i < sim->config.ranks; i++)
        check_at_rest(sim, i);
    sim_abandon(sim);
}

void sim_abandon(sim_t *sim)
{
    for (unsigned i = 0; i < sim->config.ranks; i++)
        tern_lane_destroy(sim->ranks[i].lane);
    sim_network_destroy(&sim->network);
    sim_ops_destroy(sim);
    fixture_free(sim);
    running = NULL;
    assert_no_leaks();
}
