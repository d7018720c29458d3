/* Queues more than ten thousand deep, of receives and of messages, served out of order. */
#include "../harness/batch.h"

#include <stdlib.h>

enum {
    DEPTH = 10240,
    LARGEST = 3000
};

/* Mostly tiny, with a sprinkling on both sides of the usual inline limits. */
static struct message *make_messages(const struct test *t, int distinct_tags)
{
    static const size_t sizes[] = {127, 128, 129, LARGEST};
    struct message *messages = allocate(DEPTH, sizeof *messages);
    uint64_t seed = 1;
    for (int i = 0; i < DEPTH; i++) {
        int tag = distinct_tags == DEPTH ? i : random_below(&seed, distinct_tags);
        size_t size = i % 25 == 0 ? sizes[i / 25 % LENGTH(sizes)] : (size_t)i % 25 - 1;
        messages[i] = MESSAGE(t, tag, size, .serial = i);
    }
    return messages;
}

static void run_in_both_orders(const struct test *t, const struct message *messages,
                               const struct selector *selectors, const int *outcome)
{
    for (int arrival = 0; arrival < ARRIVALS; arrival++) {
        note("arrival %d", arrival);
        run_batch(t, (struct batch){DEPTH, messages, selectors, outcome, arrival});
    }
}

static void shuffle_distinct_tags(const struct test *t, enum wildcards wildcards)
{
    struct message *messages = make_messages(t, DEPTH);
    struct selector *selectors = allocate(DEPTH, sizeof *selectors);
    int *outcome = shuffled_indices(DEPTH, wildcards);
    for (int i = 0; i < DEPTH; i++) {
        selectors[i] = with_wildcards(messages[outcome[i]], wildcards);
    }
    run_in_both_orders(t, messages, selectors, outcome);
    free(outcome);
    free(selectors);
    free(messages);
}

static void distinct_tags(const struct test *t)
{
    shuffle_distinct_tags(t, NO_WILDCARD);
}

static void distinct_tags_from_any_source(const struct test *t)
{
    shuffle_distinct_tags(t, ANY_SOURCE);
}

/* With one sender, each receive in turn is owed the first remaining message that fits it,
 * whichever side comes first. */
static void repeated_tags_with_mixed_wildcards(const struct test *t)
{
    struct message *messages = make_messages(t, 300);
    struct selector *selectors = allocate(DEPTH, sizeof *selectors);
    int *outcome = allocate(DEPTH, sizeof *outcome);
    bool *taken = allocate(DEPTH, sizeof *taken);
    uint64_t seed = 2;
    for (int i = 0, oldest = 0; i < DEPTH; i++) {
        int aim = random_below(&seed, DEPTH);
        while (taken[aim]) {
            aim = (aim + 1) % DEPTH;
        }
        selectors[i] = with_wildcards(messages[aim], random_below(&seed, WILDCARD_KINDS));
        while (taken[oldest]) {
            oldest++;
        }
        int first = oldest;
        while (taken[first] || !selects(selectors[i], messages[first])) {
            first++;
        }
        selectors[i].capacity = messages[first].size;
        outcome[i] = first;
        taken[first] = true;
    }
    run_in_both_orders(t, messages, selectors, outcome);
    free(taken);
    free(outcome);
    free(selectors);
    free(messages);
}

const struct test_case queues_cases[] = {
    CASE(distinct_tags, PAIR_AND_SELF),
    CASE(distinct_tags_from_any_source, PAIR),
    CASE(repeated_tags_with_mixed_wildcards, PAIR_AND_SELF),
    {0},
};
