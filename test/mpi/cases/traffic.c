/* Seeded random traffic between all pairs, judged by MPI's ordering rule: in the order posted,
 * each receive gets the first remaining message that fits it from whichever source it heard. */
#include "../harness/batch.h"

#include <stdlib.h>

enum {
    COMMS = 3,
    TAGS = 4,
    LARGEST = 40000,
    WINDOW = 6,
    MESSAGES_PER_RANK = 1200
};

struct plan {
    const struct test *t;
    MPI_Comm comms[COMMS];
    uint64_t seed;   /* common to all ranks, which derive the messages from it */
    uint64_t choice; /* the state behind this rank's own choices */
    int per_pair;
    int total;

    struct transfer *sends;
    int sent;
    struct message *awaited; /* by source, then in the order sent; comm is null once received */
    int received;
};

static struct message planned(const struct plan *plan, int source, int target, int index)
{
    uint64_t state = scramble(scramble(scramble(plan->seed + source) + target) + index);
    MPI_Comm comm = plan->comms[random_below(&state, COMMS)];
    int tag = random_below(&state, TAGS);
    int bound = LARGEST >> random_below(&state, 14);
    return MESSAGE_ON(comm, source == plan->t->rank ? target : source, tag,
                      random_below(&state, bound), .serial = index);
}

static void send_a_few(struct plan *plan)
{
    int ranks = plan->t->ranks;
    for (int few = random_below(&plan->choice, 4); few > 0 && plan->sent < plan->total; few--) {
        struct message message =
            planned(plan, plan->t->rank, plan->sent % ranks, plan->sent / ranks);
        message.strided = random_below(&plan->choice, 8) == 0;
        enum mode mode = random_below(&plan->choice, 5) ? STANDARD : SYNCHRONOUS;
        plan->sends[plan->sent++] = begin_send(message, mode, NONBLOCKING);
    }
}

/* Asks, with or without wildcards, for a message that is still to be received. */
static struct selector pick(struct plan *plan, struct message *aim)
{
    int index = random_below(&plan->choice, plan->t->ranks) * plan->per_pair;
    for (int skips = random_below(&plan->choice, 4);; index = (index + 1) % plan->total) {
        if (plan->awaited[index].comm != MPI_COMM_NULL && skips-- == 0) {
            break;
        }
    }
    *aim = plan->awaited[index];
    aim->strided = random_below(&plan->choice, 16) == 0;
    struct selector selector = with_wildcards(*aim, random_below(&plan->choice, WILDCARD_KINDS));
    selector.capacity = LARGEST;
    return selector;
}

static void judge(struct plan *plan, struct selector selector, struct transfer *receive)
{
    int source = receive->status.MPI_SOURCE;
    CHECK(source >= 0 && source < plan->t->ranks);
    for (int i = 0; i < plan->per_pair; i++) {
        struct message *owed = &plan->awaited[source * plan->per_pair + i];
        if (owed->comm == receive->message.comm && selects(selector, *owed)) {
            owed->strided = receive->message.strided;
            receive->message = *owed;
            check_status(*owed, &receive->status);
            check_contents(receive, owed->size);
            owed->comm = MPI_COMM_NULL;
            plan->received++;
            return;
        }
    }
    FAIL("rank %d sent nothing more that fits source %d, tag %d", source, selector.source,
         selector.tag);
}

/* Only the first receive is sure of a message, as wildcards may take those meant for the rest.
 * So the rest are cancelled, unless they have matched by then. */
static void receive_a_window(struct plan *plan)
{
    struct transfer receives[WINDOW] = {0};
    struct selector selectors[WINDOW];
    int count = 1 + random_below(&plan->choice, WINDOW);
    for (int i = 0; i < count; i++) {
        struct message aim;
        selectors[i] = pick(plan, &aim);
        receives[i] = begin_receive(aim, selectors[i], NONBLOCKING);
    }
    while (plan->sent < plan->total && !is_complete(receives[0].request)) {
        send_a_few(plan);
    }
    for (int i = 0; i < count; i++) {
        if (i > 0) {
            MPI_Cancel(&receives[i].request);
        }
        await_transfer(&receives[i]);
        if (!was_cancelled(&receives[i].status)) {
            judge(plan, selectors[i], &receives[i]);
        }
        release_transfer(&receives[i]);
    }
}

static void receive_by_matched_probe(struct plan *plan)
{
    struct message aim;
    struct selector selector = pick(plan, &aim);
    int found;
    MPI_Message handle;
    MPI_Improbe(selector.source, selector.tag, aim.comm, &found, &handle, MPI_STATUS_IGNORE);
    if (found) {
        struct transfer receive = begin_matched_receive(aim, LARGEST, &handle, NONBLOCKING);
        while (plan->sent < plan->total && !is_complete(receive.request)) {
            send_a_few(plan);
        }
        await_transfer(&receive);
        judge(plan, selector, &receive);
        release_transfer(&receive);
    }
}

static void run_seed(const struct test *t, uint64_t seed)
{
    note("seed %d", (int)seed);
    struct plan plan = {.t = t, .seed = scramble(seed), .choice = scramble(seed * 1000 + t->rank)};
    plan.per_pair = MESSAGES_PER_RANK / t->ranks;
    plan.total = plan.per_pair * t->ranks;
    plan.sends = allocate(plan.total, sizeof *plan.sends);
    plan.awaited = allocate(plan.total, sizeof *plan.awaited);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(t->comm, &plan.comms[i]);
    }
    for (int i = 0; i < plan.total; i++) {
        plan.awaited[i] = planned(&plan, i / plan.per_pair, t->rank, i % plan.per_pair);
    }
    while (plan.sent < plan.total || plan.received < plan.total) {
        send_a_few(&plan);
        if (plan.received < plan.total) {
            (random_below(&plan.choice, 4) ? receive_a_window : receive_by_matched_probe)(&plan);
        }
    }
    finish_sends(plan.sends, plan.total);
    free(plan.awaited);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_free(&plan.comms[i]);
    }
}

static void random_pairs(const struct test *t)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        run_seed(t, seed);
    }
}

const struct test_case traffic_cases[] = {
    CASE(random_pairs, EVERY_RANK),
    {0},
};
