#include "opal/reliable/channel.h"

#include "opal/reliable/sender.h"

void tern_channel_group_init(tern_channel_group_t *group, const tern_channel_config_t *config)
{
    *group = (tern_channel_group_t){
        .config = *config,
        .outgoing.limit_bytes = config->pool_bytes,
        .incoming.limit_bytes = config->pool_bytes,
    };
    tern_free_list_config_t flights = {
        .item_bytes = sizeof(tern_flight_t),
        .increment = 1024,
        .maximum = SIZE_MAX,
    };
    tern_free_list_init(&group->flights, &flights);
    tern_buckets_init(&group->outgoing.buckets);
    tern_buckets_init(&group->incoming.buckets);
}

void tern_channel_group_destroy(tern_channel_group_t *group)
{
    tern_free_list_destroy(&group->flights);
    tern_buckets_destroy(&group->outgoing.buckets);
    tern_buckets_destroy(&group->incoming.buckets);
}

void tern_channel_group_trim(tern_channel_group_t *group)
{
    tern_free_list_trim(&group->flights);
    tern_buckets_trim(&group->outgoing.buckets);
    tern_buckets_trim(&group->incoming.buckets);
}

void tern_channel_init(tern_channel_t *channel, tern_channel_group_t *group, size_t window_bytes,
                       uint64_t origin)
{
    uint32_t no_serial = (uint32_t)origin - 1;
    *channel = (tern_channel_t){
        .outbox = {.end = origin, .acked = origin, .pool = &group->outgoing},
        .sender = {.released = origin,
                   .sent = origin,
                   .probe_due_ns = TERN_NEVER,
                   .round_trip = tern_round_trip_unknown(),
                   .window_bytes = (uint32_t)window_bytes,
                   .next_serial = no_serial + 1,
                   .last_echo = no_serial},
        .receiver = {.ack_due_ns = TERN_NEVER, .echo = no_serial},
        .inbox = {.next = origin},
        .group = group,
    };
    tern_flights_init(&channel->sender.flights, &group->flights);
    tern_congestion_init(&channel->sender.congestion, group->config.depth);
    tern_channel_set_packet_bytes(channel, group->config.envelope_bytes + TERN_MIN_PACKET_BYTES);
}

void tern_channel_abandon(tern_channel_t *channel)
{
    tern_outbox_t *outbox = &channel->outbox;
    channel->group->stats.undeliverable_messages += tern_outbox_count_messages(outbox);
    tern_outbox_acknowledge(outbox, outbox->end);
    tern_flights_clear(&channel->sender.flights);
    tern_inbox_clear(&channel->inbox, &channel->group->incoming);
    channel->sender.released = outbox->end;
    channel->sender.sent = outbox->end;
    channel->sender.probe_due_ns = TERN_NEVER;
    channel->receiver.ack_due_ns = TERN_NEVER;
}

void tern_channel_set_packet_bytes(tern_channel_t *channel, size_t bytes)
{
    const tern_channel_config_t *config = &channel->group->config;
    tern_sender_t *sender = &channel->sender;
    size_t payload_bytes = bytes - config->envelope_bytes - sizeof(tern_packet_header_t);
    size_t depth = tern_clamp(sender->window_bytes / payload_bytes, 1, config->depth);
    sender->payload_bytes = (uint32_t)payload_bytes;
    channel->outbox.limit_bytes = depth * payload_bytes;
    tern_congestion_set_ceiling(&sender->congestion, (unsigned)depth);
}

void tern_channel_change_path(tern_channel_t *channel, uint64_t now_ns)
{
    tern_sender_t *sender = &channel->sender;
    sender->round_trip = tern_round_trip_unknown();
    tern_congestion_init(&sender->congestion, (unsigned)sender->congestion.ceiling);
    tern_channel_end_silence(channel, now_ns);
}

void tern_channel_end_silence(tern_channel_t *channel, uint64_t now_ns)
{
    tern_sender_t *sender = &channel->sender;
    sender->unanswered_probes = 0;
    sender->silent_ns = 0;
    if (sender->probe_due_ns != TERN_NEVER)
        sender->probe_due_ns = now_ns;
}

static void owe_ack(tern_receiver_t *receiver, uint64_t now_ns, const tern_packet_header_t *header)
{
    bool is_urgent = receiver->owes_receipt || header->flags & TERN_PACKET_ANSWER_NOW;
    receiver->echo = header->serial;
    receiver->echo_arrived_ns = now_ns;
    receiver->ack_due_ns =
        tern_min(receiver->ack_due_ns, now_ns + (is_urgent ? 0 : TERN_ACK_DELAY_NS));
}

static bool accept_data(tern_channel_t *channel, uint64_t now_ns,
                        const tern_packet_header_t *header, const char *data, size_t bytes,
                        tern_record_sink_t *sink)
{
    tern_receiver_t *receiver = &channel->receiver;
    uint64_t window_end = channel->inbox.next + channel->group->config.window_bytes;
    if (!bytes || header->offset > window_end || bytes > window_end - header->offset ||
        !tern_sender_is_plausible(channel, header, NULL, 0))
        return false;

    tern_sender_take_ack(channel, now_ns, header, NULL, 0);
    if (TERN_UNLIKELY(!tern_inbox_take(&channel->inbox, sink, header->offset, data, bytes))) {
        channel->group->stats.duplicates++;
        /* A copy right behind its original is the network's doing, not the sender's. */
        if (header->serial != receiver->echo || header->offset != receiver->last_offset) {
            receiver->surplus++;
            receiver->owes_receipt = true;
        }
    }
    receiver->owes_receipt |= channel->inbox.early != NULL;
    receiver->last_offset = header->offset;
    owe_ack(receiver, now_ns, header);
    return true;
}

static bool accept_receipt(tern_channel_t *channel, uint64_t now_ns,
                           const tern_packet_header_t *header, const char *body, size_t bytes)
{
    tern_receipt_t receipt;
    if (bytes > sizeof receipt || bytes % sizeof(tern_range_t) != offsetof(tern_receipt_t, ranges))
        return false;
    memcpy(&receipt, body, bytes);
    size_t range_count = bytes / sizeof(tern_range_t);
    if (!tern_sender_is_plausible(channel, header, &receipt, range_count))
        return false;

    tern_sender_take_ack(channel, now_ns, header, &receipt, range_count);
    if (header->flags & TERN_PACKET_ANSWER_NOW) {
        channel->receiver.owes_receipt |= channel->inbox.early != NULL;
        owe_ack(&channel->receiver, now_ns, header);
    }
    return true;
}

bool tern_channel_accept(tern_channel_t *channel, uint64_t now_ns, const char *packet, size_t bytes,
                         tern_record_sink_t *sink)
{
    tern_packet_header_t header;
    if (bytes < sizeof header)
        return false;
    memcpy(&header, packet, sizeof header);
    packet += sizeof header;
    bytes -= sizeof header;
    if (header.flags & ~TERN_PACKET_FLAGS)
        return false;
    return header.flags & TERN_PACKET_DATA
               ? accept_data(channel, now_ns, &header, packet, bytes, sink)
               : accept_receipt(channel, now_ns, &header, packet, bytes);
}

static tern_packet_header_t acknowledging_header(const tern_channel_t *channel, uint64_t now_ns)
{
    uint64_t delay_us = (now_ns - channel->receiver.echo_arrived_ns) / TERN_MICROSECOND;
    return (tern_packet_header_t){
        .ack = channel->inbox.next,
        .echo = channel->receiver.echo,
        .delay_us = (uint16_t)tern_min(delay_us, UINT16_MAX),
    };
}

static size_t write_burst(tern_channel_t *channel, uint64_t now_ns, const tern_flight_t *flight,
                          bool wants_answer, char *to)
{
    tern_packet_header_t header = acknowledging_header(channel, now_ns);
    header.serial = flight->serial;
    header.flags = TERN_PACKET_DATA | (channel->inbox.early ? 0 : TERN_PACKET_WHOLE);
    if (!channel->receiver.owes_receipt)
        channel->receiver.ack_due_ns = TERN_NEVER;

    tern_outbox_cursor_t cursor = {channel->outbox.first, flight->start};
    char *next = to;
    while (cursor.offset < flight->end) {
        size_t bytes = tern_min(flight->payload_bytes, flight->end - cursor.offset);
        header.offset = cursor.offset;
        if (wants_answer && cursor.offset + bytes == flight->end)
            header.flags |= TERN_PACKET_ANSWER_NOW;
        next += channel->group->config.envelope_bytes;
        memcpy(next, &header, sizeof header);
        tern_outbox_copy(&cursor, next + sizeof header, bytes);
        next += sizeof header + bytes;
    }
    return (size_t)(next - to);
}

static size_t write_receipt(tern_channel_t *channel, uint64_t now_ns, char *to)
{
    tern_packet_header_t header = acknowledging_header(channel, now_ns);
    if (now_ns >= channel->sender.probe_due_ns) {
        header.serial = tern_sender_probe(channel, now_ns);
        header.flags |= TERN_PACKET_ANSWER_NOW;
    }
    tern_receipt_t receipt;
    size_t range_count;
    receipt.surplus = channel->receiver.surplus;
    if (tern_inbox_describe(&channel->inbox, receipt.ranges, &range_count))
        header.flags |= TERN_PACKET_WHOLE;
    channel->receiver.owes_receipt = false;
    channel->receiver.ack_due_ns = TERN_NEVER;

    size_t envelope_bytes = channel->group->config.envelope_bytes;
    size_t bytes = offsetof(tern_receipt_t, ranges) + range_count * sizeof(tern_range_t);
    memcpy(to + envelope_bytes, &header, sizeof header);
    memcpy(to + envelope_bytes + sizeof header, &receipt, bytes);
    return envelope_bytes + sizeof header + bytes;
}

size_t tern_channel_emit(tern_channel_t *channel, uint64_t now_ns, char *to, unsigned most_packets)
{
    if (TERN_UNLIKELY(channel->receiver.owes_receipt))
        return write_receipt(channel, now_ns, to);
    bool wants_answer;
    const tern_flight_t *flight =
        tern_sender_next_burst(channel, now_ns, most_packets, &wants_answer);
    if (flight)
        return write_burst(channel, now_ns, flight, wants_answer, to);
    if (now_ns >= tern_min(channel->receiver.ack_due_ns, channel->sender.probe_due_ns))
        return write_receipt(channel, now_ns, to);
    return 0;
}

uint64_t tern_channel_deadline(const tern_channel_t *channel)
{
    return tern_min(channel->receiver.ack_due_ns, tern_sender_deadline(&channel->sender));
}
