/* Seeded random programs, on random parameters and networks. */
#include "test/unit/sim/history.h"

enum {
    ACTIONS = 600,
    MAX_BYTES = 40000
};

#define PICK(dice, ...) DICE_PICK((dice), ((const unsigned[]){__VA_ARGS__}))

typedef struct program {
    sim_t *sim;
    dice_t dice;
    unsigned contexts;
    unsigned tags;
    unsigned short_percent;
    sim_history_t history;
    tern_fragment_t *probed[SIM_MAX_CALLS]; /* by receive */
} program_t;

static void choose_network(dice_t *dice, sim_conditions_t *network)
{
    network->limits.max_message_bytes = PICK(dice, 64, 200, 1088, 8256, 50000);
    network->limits.eager_bytes = PICK(dice, 0, 100, 4096, 30000, 30000);
    network->limits.lead_bytes = PICK(dice, 0, 100, 2048, 20000);
    network->limits.piece_bytes = PICK(dice, 0, 64, 256, 4096);
    network->queue_messages = PICK(dice, 1, 3, 16, 1000);
    network->max_delay_ns = PICK(dice, 0, 2, 20) * SIM_STEP_NS;
    network->full_percent = PICK(dice, 0, 0, 30);
    network->short_grant_percent = PICK(dice, 0, 50);
    network->records = dice_percent(dice, 50);
    network->routing = PICK(dice, SIM_NO_RMA, SIM_NO_ROUTE, SIM_ANY_ROUTE, SIM_ANY_ROUTE);
    network->rma_min_bytes = PICK(dice, 1, 5000);
    network->rma_max_bytes = PICK(dice, 999, 4096, 100000);
    network->stages = dice_percent(dice, 50);
    network->at_once_percent = PICK(dice, 0, 50, 100);
    network->get_failure_percent = PICK(dice, 0, 20);
    /* A staged put of a layout has nothing to fall back on. */
    network->put_failure_percent = network->stages ? 0 : PICK(dice, 0, 20);
    for (size_t i = 0; i < SIM_MAX_RANKS; i++)
        network->expose_failure_percent[i] = PICK(dice, 0, 0, 30);
}

static sim_config_t choose_config(dice_t *dice, unsigned seed)
{
    sim_config_t config = sim_defaults();
    config.seed = seed;
    config.ranks = PICK(dice, 1, 2, 2, 2, 3, 5);
    tern_value_t *settings = config.settings;
    settings[TERN_PARAM_UNEXPECTED_LIMIT].integer = PICK(dice, 0, 128, 5000);
    settings[TERN_PARAM_FREE_LIST_NUM].integer = PICK(dice, 0, 4, 256);
    settings[TERN_PARAM_FREE_LIST_INC].integer = PICK(dice, 1, 64);
    settings[TERN_PARAM_FREE_LIST_MAX].integer = (int64_t)PICK(dice, 0, 1, 9) - 1;
    settings[TERN_PARAM_UNEXPECTED_BUDGET].integer = PICK(dice, 0, 0, 300000, 24000000);
    settings[TERN_PARAM_UNEXPECTED_CEILING].integer = PICK(dice, 1, 1000000000);
    choose_network(dice, &config.network);
    return config;
}

static size_t choose_bytes(program_t *program)
{
    dice_t *dice = &program->dice;
    if (dice_percent(dice, program->short_percent))
        return dice_below(dice, 70);
    const sim_config_t *config = &program->sim->config;
    const size_t thresholds[] = {
        config->network.limits.max_message_bytes,
        config->network.limits.eager_bytes,
        config->network.limits.eager_bytes,
        config->network.limits.lead_bytes,
        config->network.limits.piece_bytes,
        config->network.rma_min_bytes,
        (size_t)config->settings[TERN_PARAM_UNEXPECTED_LIMIT].integer,
        dice_below(dice, MAX_BYTES),
    };
    const size_t threshold = DICE_PICK(dice, thresholds);
    return tern_clamp(threshold + PICK(dice, 0, 1, 16, 17, 18), 17, MAX_BYTES) - 17;
}

static sim_call_t choose_call(program_t *program, unsigned wildcard_percent)
{
    dice_t *dice = &program->dice;
    const unsigned ranks = program->sim->config.ranks;
    sim_call_t call = {0};
    call.rank = (unsigned)dice_below(dice, ranks);
    call.context = (unsigned)dice_below(dice, program->contexts);
    call.peer = dice_percent(dice, wildcard_percent) ? TERN_ANY : (int)dice_below(dice, ranks);
    call.tag = dice_percent(dice, wildcard_percent) ? TERN_ANY
               : dice_percent(dice, 5)              ? -7
                                                    : (int)dice_below(dice, program->tags);
    if (!program->sim->ranks[call.rank].contexts[call.context])
        sim_open(program->sim, call.rank, call.context);
    return call;
}

static unsigned choose_flags(program_t *program, const sim_call_t *call)
{
    return SIM_CONTEXT(call->context) | (dice_percent(&program->dice, 20) ? SIM_LAYOUT : 0);
}

static void send_one(program_t *program)
{
    sim_call_t call = choose_call(program, 0);
    const unsigned mode = PICK(&program->dice, 0, 0, 0, 0, SIM_NO_SHORTCUT, SIM_SYNCHRONOUS);
    const size_t bytes = choose_bytes(program);
    call.synchronous = mode == SIM_SYNCHRONOUS;
    call.op = sim_send(program->sim, call.rank, (unsigned)call.peer, call.tag, bytes,
                       mode | choose_flags(program, &call));
    program->history.sends[program->history.send_count++] = call;
}

static sim_op_t *post(program_t *program, sim_call_t call, size_t bytes)
{
    call.op = sim_receive(program->sim, call.rank, call.peer, call.tag, bytes,
                          choose_flags(program, &call));
    program->history.receives[program->history.receive_count++] = call;
    return call.op;
}

static void receive_one(program_t *program)
{
    const sim_call_t call = choose_call(program, 30);
    post(program, call, dice_percent(&program->dice, 15) ? choose_bytes(program) : MAX_BYTES);
}

/* Receives exactly as much as the probe announces, now or later. False if it finds nothing. */
static bool probe(program_t *program, sim_call_t call, bool later)
{
    tern_fragment_t *fragment =
        sim_probe(program->sim, call.rank, call.peer, call.tag, SIM_CONTEXT(call.context));
    if (fragment && later) {
        tern_fragment_dequeue(fragment);
        program->probed[program->history.receive_count] = fragment;
        program->history.receives[program->history.receive_count++] = call;
    } else if (fragment) {
        const uint64_t key = fragment->early.key;
        const sim_op_t *op = post(program, call, fragment->inbound.total_bytes);
        REQUIRE(sim_is_pending(op)
                    ? op->op.state != TERN_POSTED && op->op.match.key == key
                    : op->result.state == TERN_DONE && op->result.bytes == op->capacity &&
                          tern_key(op->result.source, op->result.tag) == key,
                "a receive does not get what its probe found");
    }
    return fragment;
}

static void receive_probed(program_t *program)
{
    for (size_t i = 0; i < program->history.receive_count; i++) {
        sim_call_t *call = &program->history.receives[i];
        if (!call->op)
            call->op = sim_receive_probed(program->sim, call->rank, program->probed[i],
                                          program->probed[i]->inbound.total_bytes,
                                          choose_flags(program, call));
    }
}

static void cancel_recent(program_t *program, sim_call_t *calls, size_t count)
{
    sim_call_t *call =
        count ? &calls[count - 1 - dice_below(&program->dice, tern_min(count, 10))] : NULL;
    if (call && call->op) {
        call->cancel_asked = true;
        sim_cancel(program->sim, call->op);
    }
}

static void let_time_pass(program_t *program)
{
    dice_t *dice = &program->dice;
    sim_t *sim = program->sim;
    if (dice_percent(dice, 10))
        sim->ranks[dice_below(dice, sim->config.ranks)].away ^= true;
    if (dice_percent(dice, 3))
        sim->network.now_ns += 600 * TERN_MILLISECOND;
    for (unsigned steps = PICK(dice, 1, 1, 1, 2, 5, 20, 20, 400); steps; steps--)
        sim_step(sim);
}

static void act(program_t *program, unsigned send_percent)
{
    dice_t *dice = &program->dice;
    sim_history_t *history = &program->history;
    const size_t choice = dice_below(dice, 100);
    if (choice < 15)
        let_time_pass(program);
    else if (choice < 18)
        cancel_recent(program, history->sends, history->send_count);
    else if (choice < 20)
        cancel_recent(program, history->receives, history->receive_count);
    else if (choice < 24)
        probe(program, choose_call(program, 50), choice % 2);
    else if (choice < 25)
        receive_probed(program);
    else if (dice_percent(dice, send_percent))
        send_one(program);
    else
        receive_one(program);
}

/* Cancels the receives that no message is left for, and receives the messages that are left. */
static void wind_up(program_t *program)
{
    sim_t *sim = program->sim;
    sim_history_t *history = &program->history;
    for (unsigned rank = 0; rank < sim->config.ranks; rank++)
        sim->ranks[rank].away = false;
    receive_probed(program);
    sim_settle(sim);
    for (size_t i = 0; i < history->send_count; i++)
        REQUIRE(!history->sends[i].cancel_asked || !sim_is_pending(history->sends[i].op),
                "a cancelled send waits for a receive");
    for (size_t i = 0; i < history->receive_count; i++)
        sim_cancel(sim, history->receives[i].op);

    for (size_t i = 0; i < history->send_count; i++) {
        const sim_call_t *send = &history->sends[i];
        const sim_call_t call = {.rank = (unsigned)send->peer,
                                 .context = send->context,
                                 .peer = TERN_ANY,
                                 .tag = send->tag};
        sim_open(sim, call.rank, call.context);
        probe(program, call, false);
    }
    sim_settle(sim);
}

static void run_program(unsigned seed)
{
    static program_t program;
    program = (program_t){.dice = dice_seeded(seed)};
    dice_t *dice = &program.dice;
    program.sim = sim_start(choose_config(dice, seed));
    program.contexts = PICK(dice, 1, 1, SIM_CONTEXTS);
    program.tags = PICK(dice, 1, 3, 30);
    program.short_percent = PICK(dice, 10, 50, 95);

    for (unsigned done = 0; done < ACTIONS; done += ACTIONS / 3) {
        const unsigned send_percent = PICK(dice, 10, 50, 50, 95);
        for (unsigned i = 0; i < ACTIONS / 3; i++)
            act(&program, send_percent);
    }
    wind_up(&program);
    sim_judge(program.sim, &program.history);
    sim_finish(program.sim);
}

static void keep_the_rules_of_mpi(TERN_UNUSED void **state)
{
    for_each_seed(100, run_program);
}

SUBJECT(programs, CASE(keep_the_rules_of_mpi))
