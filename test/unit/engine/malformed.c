/* Messages that no correct engine sends. They come to rank 1, in rank 0's name. */
#include "test/unit/sim/sim.h"

typedef struct forgery {
    tern_header_t header;
    size_t bytes; /* of payload; an offer's own bytes follow */
    tern_offer_t offer;
} forgery_t;

enum {
    OPEN_TRANSFER = 77
};

static void inject(sim_t *sim, forgery_t forgery)
{
    char body[256] = {0};
    const size_t offer_bytes = forgery.offer.transfer ? sizeof forgery.offer : 0;
    memcpy(body + forgery.bytes, &forgery.offer, offer_bytes);
    sim_inject(&sim->network, 0, 1, forgery.header, body, forgery.bytes + offer_bytes);
}

#define OFFER(enclosed, total, lead, kind)   \
    {                                        \
        {.handler = TERN_OFFER}, (enclosed), \
        {                                    \
            (total), 1, (lead), (kind)       \
        }                                    \
    }

static void each_fails_the_lane_and_names_the_sender(TERN_UNUSED void **state)
{
    const forgery_t forgeries[] = {
        {.header = {.handler = 255}},
        {.header = {tern_key(TERN_ANY, 1), 0, TERN_WHOLE}},
        {.header = {tern_key(0, TERN_ANY), 0, TERN_WHOLE}},
        {.header = {.handler = TERN_OFFER}, .bytes = sizeof(tern_offer_t) - 1},
        OFFER(0, 10, 11, TERN_OFFER_RENDEZVOUS),
        OFFER(0, TERN_GIB, TERN_MAX_LEAD_BYTES + 1, TERN_OFFER_RENDEZVOUS),
        OFFER(11, 100, 10, TERN_OFFER_RENDEZVOUS),
        OFFER(0, 100, 10, TERN_OFFER_EAGER),
        OFFER(11, 10, 10, TERN_OFFER_EAGER),
        OFFER(0, 10, 10, TERN_OFFER_HELD),
        OFFER(0, UINT64_MAX, 0, TERN_OFFER_HELD),
        OFFER(sizeof(tern_exposure_t) - 1, 100, 0, TERN_OFFER_EXPOSED),
        {{.handler = TERN_OFFER}, 0, {100, OPEN_TRANSFER, 0, TERN_OFFER_RENDEZVOUS}},
        {.header = {1, OPEN_TRANSFER, TERN_PIECE}, .bytes = 1},
        {.header = {0, OPEN_TRANSFER, TERN_PIECE}, .bytes = 11},
        {.header = {10, OPEN_TRANSFER, TERN_PLACED}},
        {.header = {0, 1, TERN_PLACED}},
        {.header = {0, 1, TERN_ACCEPT}},
        {.header = {0, 1, TERN_RELEASE}},
        {.header = {UINT64_MAX, 0, TERN_CREDIT}},
    };
    for (size_t i = 0; i < TERN_COUNT(forgeries); i++) {
        sim_t *sim = sim_start(sim_defaults());
        sim->ranks[0].away = true;
        const sim_op_t *receive = sim_receive(sim, 1, 0, 9, 8, 0);
        inject(sim, (forgery_t){{.handler = TERN_OFFER},
                                0,
                                {100, OPEN_TRANSFER, 10, TERN_OFFER_RENDEZVOUS}});
        sim_settle(sim);
        assert_true(sim_is_pending(receive));

        inject(sim, forgeries[i]);
        sim_settle(sim);
        REQUIRE(receive->result.state == TERN_UNREACHABLE, "forgery %zu is accepted", i);
        assert_contains(sim->ranks[1].last_line, "rank 0 sent");
        sim_abandon(sim);
    }
}

static forgery_t random_forgery(dice_t *dice)
{
    static const uint64_t numbers[] = {0, 0, 0, 1, 2, 10, 40, 6000, 20000, UINT32_MAX, UINT64_MAX};
    forgery_t forgery = {0};
    forgery.header.handler = (uint32_t)dice_below(dice, TERN_FAILED);
    forgery.header.word = DICE_PICK(dice, numbers);
    forgery.header.id = (uint32_t)dice_below(dice, 4);
    forgery.bytes = DICE_PICK(dice, ((size_t[]){0, 0, 10, sizeof(tern_exposure_t), 200}));
    if (forgery.header.handler == TERN_OFFER) {
        forgery.offer.total_bytes = DICE_PICK(dice, numbers);
        forgery.offer.transfer = 1 + (uint32_t)dice_below(dice, 3);
        forgery.offer.lead_bytes = DICE_PICK(dice, numbers);
        forgery.offer.kind = dice_below(dice, 4);
    }
    return forgery;
}

/* Some forgeries are plausible, so anything may finish, but only inside its own buffer. */
static void forge_amid_transfers(unsigned seed)
{
    dice_t dice = dice_seeded(seed);
    sim_config_t config = sim_defaults();
    config.seed = seed;
    config.network.routing = SIM_ANY_ROUTE;
    sim_t *sim = sim_start(config);
    sim->ranks[0].away = true;
    const sim_op_t *ops[12];
    for (size_t i = 0; i < TERN_COUNT(ops); i++) {
        const unsigned flags = dice_percent(&dice, 30) ? SIM_LAYOUT : 0;
        const size_t bytes = DICE_PICK(&dice, ((size_t[]){5, 6000, 20000}));
        ops[i] = dice_percent(&dice, 50) ? sim_send(sim, 1, 0, 0, bytes, flags | SIM_SYNCHRONOUS)
                                         : sim_receive(sim, 1, 0, TERN_ANY, bytes, flags);
        inject(sim, random_forgery(&dice));
        for (unsigned step = 0; step < 4; step++)
            sim_step(sim);
    }
    inject(sim, (forgery_t){.header = {.handler = 255}});
    for (size_t i = 0; i < TERN_COUNT(ops); i++)
        sim_wait(sim, ops[i]);
    sim_abandon(sim);
}

static void random_ones_stay_inside_the_buffers(TERN_UNUSED void **state)
{
    for_each_seed(2000, forge_amid_transfers);
}

SUBJECT(malformed, CASE(each_fails_the_lane_and_names_the_sender),
        CASE(random_ones_stay_inside_the_buffers))
