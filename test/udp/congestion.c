/* Senders that share a simulated bottleneck fill it, share it evenly and do not drown it. */
#include "test/udp/network.h"

static const series_t ENDLESS = {.least_bytes = 8000, .most_bytes = 8000, .count = UINT64_MAX};

typedef struct outcome {
    double utilisation;
    double jain;
    double least_share; /* of an even one */
    double overflow;
} outcome_t;

static network_t *start(conditions_t conditions)
{
    network_t *network = network_create(conditions);
    for (size_t i = 0; i < network->conditions.flows; i++)
        network->near[i].outgoing = ENDLESS;
    return network;
}

/* Runs on for as long as the bottleneck takes to carry 100 MB, and destroys the network. */
static outcome_t observe(network_t *network)
{
    const double capacity = 100e6;
    double flows = (double)network->conditions.flows;
    for (size_t i = 0; i < network->conditions.flows; i++)
        network->near[i].outgoing.received_bytes = 0;
    network_run(network, (uint64_t)(capacity / network->conditions.bytes_per_ns));

    double sum = 0;
    double squares = 0;
    double least = capacity;
    for (size_t i = 0; i < network->conditions.flows; i++) {
        double bytes = (double)network->near[i].outgoing.received_bytes;
        sum += bytes;
        squares += bytes * bytes;
        least = bytes < least ? bytes : least;
    }
    outcome_t outcome = {sum / capacity, sum * sum / (flows * squares), least * flows / sum,
                         (double)network->overflowed / (double)network->offered};
    print_message("utilisation %.3f, Jain index %.3f, least share %.2f, overflow %.3f\n",
                  outcome.utilisation, outcome.jain, outcome.least_share, outcome.overflow);
    network_destroy(network);
    return outcome;
}

static conditions_t bottleneck(size_t flows, double gigabits, size_t queue_bytes)
{
    /* A little jitter, or the queue would drop the same senders' packets every time. */
    return (conditions_t){.flows = flows,
                          .bytes_per_ns = gigabits / 8,
                          .queue_bytes = queue_bytes,
                          .reorder = 1,
                          .reorder_ns = (uint64_t)(PACKET_BYTES * 8 / gigabits)};
}

/* The fewer packets each sender can have in flight, the larger the share that overflows. */
static void assert_shared(outcome_t outcome, double most_overflow)
{
    assert_true(outcome.utilisation > 0.9);
    assert_true(outcome.jain > 0.9);
    assert_true(outcome.least_share > 0.5);
    assert_true(outcome.overflow < most_overflow);
}

static void one_sender_fills_the_link(TERN_UNUSED void **state)
{
    assert_shared(observe(start(bottleneck(1, 10, 100000))), 0.05);
}

static void incast_through_a_deep_queue(TERN_UNUSED void **state)
{
    assert_shared(observe(start(bottleneck(32, 1, 1000000))), 0.06);
}

static void incast_through_a_shallow_queue(TERN_UNUSED void **state)
{
    assert_shared(observe(start(bottleneck(32, 10, 150000))), 0.2);
}

static void incast_through_a_queue_of_one_packet_each(TERN_UNUSED void **state)
{
    assert_shared(observe(start(bottleneck(32, 1, 32 * PACKET_BYTES))), 0.4);
}

static void late_sender_gets_its_share(TERN_UNUSED void **state)
{
    network_t *network = start(bottleneck(2, 10, 300000));
    network->near[1].starts_ns = network->now_ns + 20 * TERN_MILLISECOND;
    network_run(network, 40 * TERN_MILLISECOND);
    assert_shared(observe(network), 0.05);
}

static void random_loss_is_not_taken_for_congestion(TERN_UNUSED void **state)
{
    conditions_t conditions = bottleneck(1, 25, 1000000);
    conditions.drop = 0.01;
    assert_true(observe(start(conditions)).utilisation > 0.9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_sender_fills_the_link),
        cmocka_unit_test(incast_through_a_deep_queue),
        cmocka_unit_test(incast_through_a_shallow_queue),
        cmocka_unit_test(incast_through_a_queue_of_one_packet_each),
        cmocka_unit_test(late_sender_gets_its_share),
        cmocka_unit_test(random_loss_is_not_taken_for_congestion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
