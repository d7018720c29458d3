/* What a channel makes of packets that no well-behaved peer sends, and the parts that read them. */
#include "test/udp/network.h"

#include <stdlib.h>

typedef struct __attribute__((packed)) forged {
    tern_packet_header_t header;
    uint32_t words[2 + 2 * TERN_MAX_RECEIPT_RANGES + 2];
} forged_t;

/* Reads every byte, so that a sanitizer sees a body that is not there. */
static bool add_up(void *sum, TERN_UNUSED tern_header_t header, const void *body, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        *(uint64_t *)sum += ((const unsigned char *)body)[i];
    return true;
}

/* From a buffer of exactly that size. */
static bool offer(network_t *network, const void *packet, size_t bytes)
{
    uint64_t sum = 0;
    tern_record_sink_t sink = {add_up, &sum, &network->group.incoming, 0};
    char *copy = malloc(bytes + 1);
    if (!copy)
        abort();
    memcpy(copy + 1, packet, bytes);
    bool is_taken =
        tern_channel_accept(&network->near->channel, network->now_ns, copy + 1, bytes, &sink);
    free(copy);
    return is_taken;
}

/* The near end has bytes in flight, on a link that delivers nothing. */
static network_t *waiting_for_an_answer(void)
{
    network_t *network =
        network_create((conditions_t){.drop = 1, .origin = 1000, .pool_bytes = TERN_MIB});
    network->near->outgoing = (series_t){.least_bytes = 10000, .most_bytes = 10000, .count = 1};
    network_run(network, 1);
    return network;
}

static void impossible_packets_change_nothing(TERN_UNUSED void **state)
{
    const tern_packet_header_t receipt = {.ack = 1000, .echo = 1000};
    const size_t receipt_bytes = sizeof receipt + sizeof(uint32_t);
    const uint16_t data = TERN_PACKET_DATA;
    const struct {
        forged_t packet;
        size_t bytes;
    } cases[] = {
        {{.header = receipt}, 0},
        {{.header = receipt}, sizeof receipt - 1},
        {{.header = receipt}, sizeof receipt},
        {{.header = receipt}, receipt_bytes + 1},
        {{.header = receipt}, receipt_bytes + (TERN_MAX_RECEIPT_RANGES + 1) * sizeof(tern_range_t)},
        {{.header = {.ack = 1000, .echo = 1000, .flags = 0x80}}, receipt_bytes},
        {{.header = {.ack = 12000, .echo = 1000}}, receipt_bytes},
        {{.header = {.ack = UINT64_MAX, .echo = 1000}}, receipt_bytes},
        {{.header = {.ack = 1000, .echo = 1001}}, receipt_bytes},
        {{receipt, {0, 0, 10}}, receipt_bytes + 8},
        {{receipt, {0, 20, 10}}, receipt_bytes + 8},
        {{receipt, {0, 10, UINT32_MAX}}, receipt_bytes + 8},
        {{receipt, {0, 10, 30, 20, 40}}, receipt_bytes + 16},
        {{.header = {.offset = 1000, .ack = 1000, .flags = data}}, sizeof receipt},
        {{.header = {.offset = 999 + 4 * TERN_MIB, .ack = 1000, .flags = data}},
         sizeof receipt + 2},
        {{.header = {.offset = UINT64_MAX, .ack = 1000, .flags = data}}, sizeof receipt + 2},
        {{.header = {.offset = 1000, .ack = 12000, .flags = data}}, sizeof receipt + 2},
    };
    network_t *network = waiting_for_an_answer();
    unsigned char before[sizeof(tern_channel_t)];
    memcpy(before, &network->near->channel, sizeof before);
    for (size_t i = 0; i < TERN_COUNT(cases); i++) {
        if (offer(network, &cases[i].packet, cases[i].bytes))
            fail_msg("packet %zu was accepted", i);
        assert_memory_equal(before, &network->near->channel, sizeof before);
    }
    assert_true(offer(network, &(forged_t){receipt, {0, 10, 20, 30, 40}}, receipt_bytes + 16));
    network_destroy(network);
}

/* Near enough to the truth that most of it passes the checks. */
static size_t forge(const tern_channel_t *channel, uint64_t *random, forged_t *packet)
{
    packet->header = (tern_packet_header_t){
        .offset = channel->inbox.next + tern_random(random) % 3000 - 1000,
        .ack = channel->outbox.acked + tern_random(random) % 600 - 100,
        .serial = (uint32_t)tern_random(random),
        .echo = channel->sender.next_serial - (uint32_t)(tern_random(random) % 8),
        .delay_us = (uint16_t)(tern_random(random) >> (48 + tern_random(random) % 16)),
        .flags = (uint16_t)(tern_random(random) & TERN_PACKET_FLAGS),
    };
    bool is_data = packet->header.flags & TERN_PACKET_DATA;
    for (uint32_t i = 0, edge = 0; i < sizeof packet->words / sizeof(uint32_t); i++) {
        edge += (uint32_t)(tern_random(random) % 200);
        packet->words[i] = is_data ? (uint32_t)tern_random(random) & 0xffff03ff : edge;
    }
    size_t body_bytes = tern_random(random) % sizeof packet->words;
    return sizeof packet->header + (is_data ? body_bytes : 4 + body_bytes % 6 * 8);
}

static void plausible_nonsense_does_no_damage(TERN_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        network_t *network = waiting_for_an_answer();
        tern_channel_t *channel = &network->near->channel;
        network->near->outgoing.count = 1000;
        uint64_t random = seed;
        int taken = 0;
        for (int i = 0; i < 1000; i++) {
            forged_t packet;
            taken += offer(network, &packet, forge(channel, &random, &packet));
            network_run(network, tern_random(&random) % (20 * TERN_MICROSECOND));
            assert_in_range(channel->sender.sent, channel->outbox.acked, channel->outbox.end);
        }
        assert_true(taken > 100);
        tern_channel_abandon(channel);
        assert_int_equal(network->group.outgoing.used_bytes + network->group.incoming.used_bytes,
                         0);
        assert_int_equal(channel->sender.flights.packets + channel->sender.flights.lost_count, 0);
        network_destroy(network);
    }
}

static void body_too_long_to_hold_breaks_the_stream(TERN_UNUSED void **state)
{
    network_t *network = waiting_for_an_answer();
    forged_t packet = {{.offset = 1000, .ack = 1000, .flags = TERN_PACKET_DATA}, {UINT16_MAX}};
    assert_true(offer(network, &packet, sizeof packet));
    assert_true(network->near->channel.inbox.reader.broken);
    network_destroy(network);
}

/* Pieces of any size, overlapping and in any order, beside a map of the bytes that have come. */
static void inbox_agrees_with_a_naive_one(TERN_UNUSED void **state)
{
    static char stream[100000];
    static bool has_come[sizeof stream + 1];
    for (uint64_t seed = 1; seed <= 12; seed++) {
        network_t *network = network_create((conditions_t){.drop = 1});
        end_t *end = network->near;
        end->outgoing = (series_t){.most_bytes = 4 << seed % 9, .count = 400};
        network_run(network, 1);
        size_t length = end->channel.outbox.end;
        assert_in_range(length, 1, sizeof stream);
        tern_outbox_copy(&(tern_outbox_cursor_t){end->channel.outbox.first, 0}, stream, length);

        tern_inbox_t inbox = {0};
        tern_record_sink_t sink = {series_receive, &end->outgoing, &network->group.incoming, 0};
        memset(has_come, 0, sizeof has_come);
        for (uint64_t random = seed, next = 0; next < length;) {
            size_t offset =
                tern_min(tern_max(next + tern_random(&random) % 2000, 200) - 200, length - 1);
            size_t bytes = tern_min(1 + tern_random(&random) % (1 << seed), length - offset);
            bool is_new = memchr(has_come + offset, false, bytes) != NULL;
            assert_int_equal(tern_inbox_take(&inbox, &sink, offset, stream + offset, bytes),
                             is_new);
            memset(has_come + offset, true, bytes);
            while (has_come[next])
                next++;
            assert_int_equal(inbox.next, next);

            tern_range_t ranges[TERN_MAX_RECEIPT_RANGES];
            size_t count;
            bool is_whole = tern_inbox_describe(&inbox, ranges, &count);
            size_t at = next;
            for (size_t i = 0; i < count; i++)
                for (; at < next + ranges[i].end; at++)
                    assert_true(has_come[at] == (at >= next + ranges[i].start));
            assert_int_equal(is_whole, !memchr(has_come + at, true, length - at));
        }
        assert_int_equal(sink.delivered, 400);
        assert_int_equal(network->group.incoming.used_bytes, 0);
        network_destroy(network);
    }
}

typedef struct tally {
    uint32_t arrived;
    uint32_t late;
    uint32_t highest;
    uint64_t fingerprint;
} tally_t;

static void tally_packet(void *context, const void *source, const char *packet, size_t bytes)
{
    tally_t *tally = context;
    uint32_t number;
    assert_int_equal(bytes, sizeof number);
    assert_memory_equal(source, packet, sizeof number);
    memcpy(&number, packet, sizeof number);
    tally->arrived++;
    tally->late += number < tally->highest;
    tally->highest = (uint32_t)tern_max(tally->highest, number);
    tally->fingerprint = tally->fingerprint * 31 + number;
}

static tally_t inject(tern_faults_config_t config)
{
    tally_t tally = {0};
    tern_faults_t faults;
    config.source_bytes = sizeof(uint32_t);
    config.consume = tally_packet;
    config.context = &tally;
    tern_faults_init(&faults, &config);
    for (uint32_t number = 0; number < 10000; number++)
        tern_faults_pass(&faults, number, &number, (char *)&number, sizeof number);
    assert_int_equal(tern_faults_release(&faults, TERN_SECOND), TERN_NEVER);
    tern_faults_destroy(&faults);
    return tally;
}

static void faults_follow_their_rates_and_seed(TERN_UNUSED void **state)
{
    assert_in_range(inject((tern_faults_config_t){.drop = 0.1}).arrived, 8900, 9100);
    assert_in_range(inject((tern_faults_config_t){.duplicate = 0.1}).arrived, 10900, 11100);
    tally_t reordered = inject((tern_faults_config_t){.reorder = 0.1});
    assert_int_equal(reordered.arrived, 10000);
    assert_in_range(reordered.late, 900, 1100);

    tern_faults_config_t all = {.drop = 0.1, .duplicate = 0.1, .reorder = 0.1, .seed = 7};
    uint64_t fingerprint = inject(all).fingerprint;
    assert_int_equal(inject(all).fingerprint, fingerprint);
    all.seed++;
    assert_int_not_equal(inject(all).fingerprint, fingerprint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impossible_packets_change_nothing),
        cmocka_unit_test(plausible_nonsense_does_no_damage),
        cmocka_unit_test(body_too_long_to_hold_breaks_the_stream),
        cmocka_unit_test(inbox_agrees_with_a_naive_one),
        cmocka_unit_test(faults_follow_their_rates_and_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
