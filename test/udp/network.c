#include "test/udp/network.h"

#include <stdlib.h>

static const size_t WINDOW_BYTES = 4 * TERN_MIB;

typedef struct packet {
    tern_link_t link;
    uint64_t arrives_ns;
    end_t *destination;
    size_t bytes;
    char data[];
} packet_t;

static packet_t *packet_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, packet_t, link);
}

static end_t *end_at(network_t *network, size_t index)
{
    return index % 2 ? &network->far[index / 2] : &network->near[index / 2];
}

network_t *network_create(conditions_t conditions)
{
    network_t *network = test_calloc(1, sizeof *network);
    conditions.flows = conditions.flows ? conditions.flows : 1;
    conditions.delay_ns = conditions.delay_ns ? conditions.delay_ns : 10 * TERN_MICROSECOND;
    network->conditions = conditions;
    network->now_ns = TERN_SECOND;
    network->random = conditions.seed;
    tern_list_init(&network->packets);
    tern_channel_config_t config = {
        .window_bytes = WINDOW_BYTES,
        .pool_bytes = conditions.pool_bytes ? conditions.pool_bytes : TERN_GIB,
        .depth = conditions.depth ? conditions.depth : 512,
    };
    tern_channel_group_init(&network->group, &config);
    for (size_t i = 0; i < 2 * conditions.flows; i++) {
        end_t *end = end_at(network, i);
        end->peer = end_at(network, i ^ 1);
        tern_channel_init(&end->channel, &network->group, WINDOW_BYTES, conditions.origin);
        tern_channel_set_packet_bytes(&end->channel, PACKET_BYTES);
    }
    return network;
}

void network_destroy(network_t *network)
{
    TERN_LIST_EACH (link, &network->packets)
        free(packet_at(link));
    tern_channel_group_destroy(&network->group);
    test_free(network);
}

static void enqueue(network_t *network, end_t *to, uint64_t left_ns, const char *data, size_t bytes)
{
    const conditions_t *conditions = &network->conditions;
    packet_t *packet = malloc(sizeof *packet + bytes);
    if (!packet)
        abort();
    *packet =
        (packet_t){.arrives_ns = left_ns + conditions->delay_ns, .destination = to, .bytes = bytes};
    if (tern_random_chance(&network->random, conditions->reorder))
        packet->arrives_ns += tern_random(&network->random) % conditions->reorder_ns;
    memcpy(packet->data, data, bytes);
    tern_link_t *after = &network->packets;
    while (after->prev != &network->packets &&
           packet_at(after->prev)->arrives_ns > packet->arrives_ns)
        after = after->prev;
    tern_list_append(after, &packet->link);
}

/* When the packet leaves the bottleneck, or TERN_NEVER if the queue is full. */
static uint64_t pass_bottleneck(network_t *network, size_t bytes)
{
    const conditions_t *conditions = &network->conditions;
    uint64_t start_ns = tern_max(network->bottleneck_free_ns, network->now_ns);
    network->offered++;
    if ((double)(start_ns - network->now_ns) * conditions->bytes_per_ns >
        (double)conditions->queue_bytes) {
        network->overflowed++;
        return TERN_NEVER;
    }
    network->bottleneck_free_ns = start_ns + (uint64_t)((double)bytes / conditions->bytes_per_ns);
    return network->bottleneck_free_ns;
}

static void transmit(network_t *network, end_t *from, const char *data, size_t bytes)
{
    const conditions_t *conditions = &network->conditions;
    uint64_t number = from->packets++;
    if ((number < 64 && from->drop_mask >> number & 1) ||
        (conditions->largest_packet && bytes > conditions->largest_packet) ||
        tern_random_chance(&network->random, conditions->drop))
        return;
    bool is_queued = conditions->queue_bytes && from < network->far;
    uint64_t left_ns = is_queued ? pass_bottleneck(network, bytes) : network->now_ns;
    if (left_ns == TERN_NEVER)
        return;
    enqueue(network, from->peer, left_ns, data, bytes);
    if (tern_random_chance(&network->random, conditions->duplicate))
        enqueue(network, from->peer, left_ns, data, bytes);
}

/* Alternates between the two ways of writing. */
static bool write_next(end_t *end)
{
    tern_outbox_t *outbox = &end->channel.outbox;
    message_t message = series_message(&end->outgoing, end->outgoing.sent);
    void *room = tern_outbox_reserve(outbox, message.bytes);
    if (!room)
        return false;
    if (end->outgoing.sent++ % 4 == 3) {
        memcpy(room, message.body, message.bytes);
        tern_outbox_commit(outbox, message.header, message.bytes);
    } else {
        tern_outbox_append(outbox, message.header, message.body, message.bytes);
    }
    return true;
}

static void serve(network_t *network, end_t *end)
{
    static char burst[BURST_PACKETS * PACKET_BYTES];
    tern_channel_t *channel = &end->channel;
    while (network->now_ns >= end->starts_ns && end->outgoing.sent < end->outgoing.count &&
           write_next(end))
        tern_channel_release(channel, 0);

    size_t packet_bytes = tern_channel_packet_bytes(channel);
    for (size_t bytes; (bytes = tern_channel_emit(channel, network->now_ns, burst, BURST_PACKETS));)
        for (size_t at = 0; at < bytes; at += packet_bytes)
            transmit(network, end, burst + at, tern_min(packet_bytes, bytes - at));
    network->most_in_flight =
        (unsigned)tern_max(network->most_in_flight, channel->sender.flights.packets);
    assert_true(tern_channel_deadline(channel) > network->now_ns);
}

static void arrive(network_t *network, packet_t *packet)
{
    end_t *end = packet->destination;
    tern_record_sink_t sink = {series_receive, &end->peer->outgoing, &network->group.incoming, 0};
    assert_true(
        tern_channel_accept(&end->channel, network->now_ns, packet->data, packet->bytes, &sink));
    if (sink.delivered)
        end->peer->finished_ns = network->now_ns;
    tern_list_remove(&packet->link);
    free(packet);
    serve(network, end);
}

static uint64_t deadline_of(const network_t *network, const end_t *end)
{
    uint64_t starts_ns =
        end->starts_ns >= network->now_ns && !end->outgoing.sent && end->outgoing.count
            ? end->starts_ns
            : TERN_NEVER;
    return tern_min(tern_channel_deadline(&end->channel), starts_ns);
}

bool network_run(network_t *network, uint64_t duration_ns)
{
    uint64_t end_ns = network->now_ns + duration_ns;
    size_t end_count = 2 * network->conditions.flows;
    for (size_t i = 0; i < end_count; i++)
        serve(network, end_at(network, i));
    for (;;) {
        end_t *due = end_at(network, 0);
        for (size_t i = 1; i < end_count; i++)
            if (deadline_of(network, end_at(network, i)) < deadline_of(network, due))
                due = end_at(network, i);
        packet_t *packet =
            tern_list_is_empty(&network->packets) ? NULL : packet_at(network->packets.next);
        uint64_t next_ns =
            tern_min(deadline_of(network, due), packet ? packet->arrives_ns : TERN_NEVER);
        if (next_ns == TERN_NEVER)
            return true;
        network->now_ns = tern_clamp(next_ns, network->now_ns, end_ns);
        if (next_ns > end_ns)
            return false;
        if (packet && packet->arrives_ns == next_ns)
            arrive(network, packet);
        else
            serve(network, due);
    }
}

void network_finish(network_t *network)
{
    assert_true(network_run(network, 600 * TERN_SECOND));
    for (size_t i = 0; i < 2 * network->conditions.flows; i++) {
        const end_t *end = end_at(network, i);
        assert_int_equal(end->outgoing.received, end->outgoing.count);
        assert_true(tern_list_is_empty(&end->channel.sender.flights.list));
        assert_int_equal(end->channel.sender.flights.packets, 0);
    }
    assert_int_equal(network->group.outgoing.used_bytes, 0);
    assert_int_equal(network->group.incoming.used_bytes, 0);
}
