/* Matching, against a reference that searches two arrays from the front. */
#include "ompi/engine/match.h"
#include "test/unit/harness/memory.h"

enum {
    STEPS = 6000,
    PHASE_STEPS = 500
};

/* A receive or a message. */
typedef struct entry {
    int source;
    int tag;
    tern_posted_t posted;
    tern_early_t early;
} entry_t;

typedef struct line {
    entry_t *entries[STEPS];
    size_t count;
} line_t;

typedef struct trial {
    dice_t dice;
    size_t sources;
    size_t tags;
    unsigned wildcard_percent;
    tern_posted_queue_t posted;
    tern_early_queue_t early;
    line_t receives;
    line_t messages;
} trial_t;

static bool accepts(const entry_t *receive, const entry_t *message)
{
    return (receive->source == TERN_ANY || receive->source == message->source) &&
           (receive->tag == TERN_ANY || receive->tag == message->tag);
}

static void leave(line_t *line, size_t at)
{
    fixture_free(line->entries[at]);
    memmove(line->entries + at, line->entries + at + 1, (--line->count - at) * sizeof(void *));
}

static void join(line_t *line, const entry_t *entry)
{
    line->entries[line->count] = fixture_allocate(sizeof *entry);
    *line->entries[line->count++] = *entry;
}

/* Half of the numbers are at the top of the range. */
static int number_below(dice_t *dice, size_t bound)
{
    const int number = (int)dice_below(dice, bound);
    return number % 2 ? INT32_MAX - number / 2 : number / 2;
}

/* Often like one of `others`, so that matches deep in a queue are common. */
static entry_t make_entry(trial_t *trial, const line_t *others, unsigned aim_percent)
{
    entry_t entry = {0};
    entry.source = number_below(&trial->dice, trial->sources);
    entry.tag = number_below(&trial->dice, trial->tags);
    if (others->count && dice_percent(&trial->dice, aim_percent)) {
        const entry_t *other = others->entries[dice_below(&trial->dice, others->count)];
        entry.source = other->source == TERN_ANY ? entry.source : other->source;
        entry.tag = other->tag == TERN_ANY ? entry.tag : other->tag;
    }
    return entry;
}

static void arrive(trial_t *trial, unsigned aim_percent)
{
    entry_t message = make_entry(trial, &trial->receives, aim_percent);
    line_t *receives = &trial->receives;
    size_t at = 0;
    while (at < receives->count && !accepts(receives->entries[at], &message))
        at++;

    message.early.key = tern_key(message.source, message.tag);
    const tern_posted_t *taken = tern_posted_take(&trial->posted, message.early.key);
    REQUIRE(taken == (at < receives->count ? &receives->entries[at]->posted : NULL),
            "a message should match receive %zu of %zu", at, receives->count);
    if (taken) {
        leave(receives, at);
    } else {
        line_t *messages = &trial->messages;
        join(messages, &message);
        tern_early_append(&trial->early, &messages->entries[messages->count - 1]->early);
    }
}

static void remove_message(trial_t *trial, size_t at)
{
    tern_early_remove(&trial->early, &trial->messages.entries[at]->early);
    leave(&trial->messages, at);
}

static void post_or_probe(trial_t *trial, unsigned aim_percent, bool probe)
{
    entry_t receive = make_entry(trial, &trial->messages, aim_percent);
    if (dice_percent(&trial->dice, trial->wildcard_percent))
        receive.source = TERN_ANY;
    if (dice_percent(&trial->dice, trial->wildcard_percent))
        receive.tag = TERN_ANY;
    line_t *messages = &trial->messages;
    size_t at = 0;
    while (at < messages->count && !accepts(&receive, messages->entries[at]))
        at++;

    receive.posted.key = tern_key(receive.source, receive.tag);
    const tern_early_t *found = tern_early_find(&trial->early, receive.posted.key);
    REQUIRE(found == (at < messages->count ? &messages->entries[at]->early : NULL),
            "a receive should match message %zu of %zu", at, messages->count);
    if (probe)
        return;
    if (found) {
        remove_message(trial, at);
    } else {
        line_t *receives = &trial->receives;
        join(receives, &receive);
        tern_posted_append(&trial->posted, &receives->entries[receives->count - 1]->posted);
    }
}

static void cancel(trial_t *trial)
{
    if (trial->receives.count && dice_percent(&trial->dice, 50)) {
        const size_t at = dice_below(&trial->dice, trial->receives.count);
        tern_posted_remove(&trial->posted, &trial->receives.entries[at]->posted);
        leave(&trial->receives, at);
    } else if (trial->messages.count) {
        remove_message(trial, dice_below(&trial->dice, trial->messages.count));
    }
}

static void check_shortcuts(trial_t *trial)
{
    const tern_posted_t *oldest = tern_posted_oldest(&trial->posted);
    REQUIRE(!oldest || oldest == &trial->receives.entries[0]->posted, "wrong oldest receive");
    assert_int_equal(tern_posted_is_empty(&trial->posted), !trial->receives.count);
    assert_int_equal(tern_early_is_empty(&trial->early), !trial->messages.count);
}

static void run_phase(trial_t *trial, unsigned refusal_percent)
{
    dice_t *dice = &trial->dice;
    const unsigned post_percent = DICE_PICK(dice, ((unsigned[]){0, 10, 50, 90, 100}));
    const unsigned aim_percent = DICE_PICK(dice, ((unsigned[]){0, 20, 95}));
    trial->wildcard_percent = DICE_PICK(dice, ((unsigned[]){0, 2, 30, 70}));
    for (unsigned step = 0; step < PHASE_STEPS; step++) {
        memory_refuse(dice_below(dice, 3), dice_percent(dice, refusal_percent));
        if (refusal_percent == 100)
            memory_exhaust();
        if (dice_percent(dice, 4))
            cancel(trial);
        else if (dice_percent(dice, 10))
            post_or_probe(trial, 50, true);
        else if (dice_percent(dice, post_percent))
            post_or_probe(trial, aim_percent, false);
        else
            arrive(trial, aim_percent);
        check_shortcuts(trial);
    }
}

static void take_everything(trial_t *trial)
{
    tern_link_t taken;
    tern_list_init(&taken);
    tern_posted_take_all(&trial->posted, &taken);
    assert_true(tern_posted_is_empty(&trial->posted));
    size_t count = 0;
    TERN_LIST_EACH (link, &taken)
        count++;
    assert_int_equal(count, trial->receives.count);
    while (trial->receives.count)
        leave(&trial->receives, trial->receives.count - 1);
    while (trial->messages.count)
        remove_message(trial, trial->messages.count - 1);
    assert_int_equal(trial->early.index.count, 0);
}

static void run_trial(unsigned seed, bool short_of_memory)
{
    static trial_t trial;
    trial = (trial_t){.dice = dice_seeded(seed)};
    trial.sources = DICE_PICK(&trial.dice, ((size_t[]){1, 3, 40, 2000}));
    trial.tags = DICE_PICK(&trial.dice, ((size_t[]){1, 3, 40, 2000}));
    memory_reset();
    tern_posted_init(&trial.posted);
    tern_early_init(&trial.early);
    for (unsigned phase = 0; phase < STEPS / PHASE_STEPS; phase++)
        run_phase(&trial, short_of_memory ? DICE_PICK(&trial.dice, ((unsigned[]){0, 80, 100})) : 0);
    take_everything(&trial);
    tern_posted_destroy(&trial.posted);
    tern_early_destroy(&trial.early);
    assert_no_leaks();
}

static void with_memory(unsigned seed)
{
    run_trial(seed, false);
}

static void short_of_memory(unsigned seed)
{
    run_trial(seed, true);
}

static void agrees_with_the_reference(TERN_UNUSED void **state)
{
    for_each_seed(60, with_memory);
}

static void agrees_when_allocations_fail(TERN_UNUSED void **state)
{
    for_each_seed(60, short_of_memory);
}

SUBJECT(matching, CASE(agrees_with_the_reference), CASE(agrees_when_allocations_fail))
