#include "opal/reliable/sender.h"

enum {
    /* In 64ths of the round trip: an overtaken packet gets a quarter of one, more with each report
     * of a needless retransmission, and a little less again with each loss. */
    TOLERANCE_STEP = 16,
    MOST_TOLERANCE = 256,
    /* This many losses of the same bytes, while smaller packets get through, point at the size. */
    SUSPICIOUS_LOSSES = 4,
    MOST_DOUBLINGS = 24,
};

static const uint64_t LONGEST_PROBE_INTERVAL_NS = 500 * TERN_MILLISECOND;

static uint64_t reorder_window_ns(const tern_sender_t *sender)
{
    return sender->round_trip.smoothed_ns * (TOLERANCE_STEP + sender->reorder_tolerance) / 64;
}

static uint64_t probe_interval_ns(const tern_sender_t *sender)
{
    uint64_t interval = tern_round_trip_timeout(&sender->round_trip);
    if (sender->unprompted)
        interval += TERN_ACK_DELAY_NS;
    interval <<= tern_min(sender->unanswered_probes, MOST_DOUBLINGS);
    return tern_min(interval, LONGEST_PROBE_INTERVAL_NS);
}

bool tern_sender_is_plausible(const tern_channel_t *channel, const tern_packet_header_t *header,
                              const tern_receipt_t *receipt, size_t range_count)
{
    const tern_sender_t *sender = &channel->sender;
    if (header->ack > sender->sent || !tern_serial_precedes(header->echo, sender->next_serial))
        return false;
    uint32_t previous_end = 0;
    for (size_t i = 0; i < range_count; i++) {
        tern_range_t range = receipt->ranges[i];
        if (range.start <= previous_end || range.end <= range.start)
            return false;
        previous_end = range.end;
    }
    return previous_end <= sender->sent - header->ack;
}

static void take_surplus(tern_channel_t *channel, uint32_t surplus)
{
    tern_sender_t *sender = &channel->sender;
    if (!tern_serial_precedes(sender->surplus, surplus))
        return;
    uint32_t needless = (uint32_t)tern_min(surplus - sender->surplus, sender->unproven_resends);
    sender->surplus = surplus;
    sender->unproven_resends -= needless;
    channel->group->stats.needless_retransmissions += needless;
    if (needless && sender->reorder_tolerance < MOST_TOLERANCE)
        sender->reorder_tolerance += TOLERANCE_STEP;
}

static void measure(tern_channel_t *channel, const tern_arrival_t *arrival, uint16_t delay_us)
{
    tern_sender_t *sender = &channel->sender;
    bool answers_probe = sender->unanswered_probes && arrival->echo == sender->probe_serial;
    uint64_t sent_ns = answers_probe ? sender->probe_sent_ns : arrival->echo_sent_ns;
    uint64_t delay_ns = delay_us * TERN_MICROSECOND;
    if (sent_ns == TERN_NEVER || delay_us == UINT16_MAX || sent_ns + delay_ns >= arrival->now_ns)
        return;
    uint64_t sample_ns = arrival->now_ns - sent_ns - delay_ns;
    tern_round_trip_sample(&sender->round_trip, sample_ns);
    tern_stats_count_round_trip(&channel->group->stats, sample_ns);
}

void tern_sender_take_ack(tern_channel_t *channel, uint64_t now_ns,
                          const tern_packet_header_t *header, const tern_receipt_t *receipt,
                          size_t range_count)
{
    tern_sender_t *sender = &channel->sender;
    tern_flights_t *flights = &sender->flights;
    bool has_new_echo = header->echo != sender->last_echo;
    bool has_new_ack = header->ack > channel->outbox.acked;
    if (receipt)
        take_surplus(channel, receipt->surplus);
    else if (!has_new_echo && !has_new_ack)
        return;

    uint32_t in_flight = flights->packets;
    tern_arrival_t arrival = tern_flights_begin_arrival(flights, header->echo, now_ns);
    uint64_t reported = header->ack;
    tern_flights_remove(flights, &arrival, 0, reported);
    for (size_t i = 0; receipt && i < range_count; i++) {
        reported = header->ack + receipt->ranges[i].end;
        tern_flights_remove(flights, &arrival, header->ack + receipt->ranges[i].start, reported);
    }
    tern_flights_mark_overtaken(flights, &arrival,
                                header->flags & TERN_PACKET_WHOLE ? sender->sent : reported);
    if (has_new_ack)
        tern_outbox_acknowledge(&channel->outbox, header->ack);
    if (has_new_echo)
        measure(channel, &arrival, header->delay_us);
    if (flights->packets < in_flight)
        tern_congestion_on_arrival(&sender->congestion, in_flight - flights->packets, in_flight,
                                   tern_round_trip_shows_queue(&sender->round_trip));

    if (has_new_echo || has_new_ack) {
        sender->last_echo = header->echo;
        sender->unanswered_probes = 0;
        sender->silent_ns = 0;
        sender->unprompted = (uint32_t)tern_min(sender->unprompted, flights->packets);
        sender->probe_due_ns =
            channel->outbox.acked < sender->sent ? now_ns + probe_interval_ns(sender) : TERN_NEVER;
    }
}

static uint64_t loss_deadline(const tern_sender_t *sender)
{
    uint64_t overtaken_ns = sender->flights.overtaken_ns;
    return overtaken_ns == TERN_NEVER ? TERN_NEVER : overtaken_ns + reorder_window_ns(sender);
}

static void declare_losses(tern_sender_t *sender, uint64_t now_ns)
{
    tern_losses_t losses =
        tern_flights_expire(&sender->flights, now_ns - reorder_window_ns(sender));
    if (!losses.packets)
        return;
    tern_congestion_on_loss(&sender->congestion, losses.packets, losses.newest_serial,
                            sender->next_serial, tern_round_trip_shows_queue(&sender->round_trip));
    sender->suspects_size |= losses.most_losses >= SUSPICIOUS_LOSSES;
    sender->reorder_tolerance -= sender->reorder_tolerance > 0;
}

static tern_flight_t *take_new_bytes(tern_channel_t *channel, size_t most_bytes)
{
    tern_sender_t *sender = &channel->sender;
    uint64_t end = tern_min(sender->released, sender->sent + most_bytes);
    end = tern_min(end, channel->outbox.acked + sender->window_bytes);
    if (end <= sender->sent)
        return NULL;
    tern_flight_t *flight = tern_flights_add(&sender->flights, sender->sent, end);
    if (flight)
        sender->sent = end;
    else
        channel->group->outgoing.out_of_memory = true;
    return flight;
}

const tern_flight_t *tern_sender_next_burst(tern_channel_t *channel, uint64_t now_ns,
                                            unsigned most_packets, bool *wants_answer)
{
    tern_sender_t *sender = &channel->sender;
    tern_flights_t *flights = &sender->flights;
    while (TERN_UNLIKELY(now_ns >= loss_deadline(sender)))
        declare_losses(sender, now_ns);
    unsigned window = tern_congestion_window(&sender->congestion);
    if (flights->packets >= window)
        return NULL;

    size_t most_bytes = tern_min(most_packets, window - flights->packets) * sender->payload_bytes;
    tern_flight_t *flight = flights->lost_count ? tern_flights_recover(flights, most_bytes)
                                                : take_new_bytes(channel, most_bytes);
    if (!flight)
        return NULL;
    tern_flights_launch(flights, flight, sender->next_serial++, sender->payload_bytes, now_ns);
    channel->group->stats.stream_bytes_sent += flight->end - flight->start;
    if (flight->losses) {
        channel->group->stats.retransmissions += flight->packets;
        sender->unproven_resends += flight->packets;
    }

    /* Four answers to a window keep it moving; below that, a reply can carry them for nothing. */
    sender->unprompted += flight->packets;
    *wants_answer = flight->losses || flights->packets >= window ||
                    sender->unprompted >= tern_max(window / 4, TERN_MIN_WINDOW_PACKETS);
    if (*wants_answer)
        sender->unprompted = 0;
    if (!sender->unanswered_probes)
        sender->probe_due_ns = now_ns + probe_interval_ns(sender);
    return flight;
}

uint32_t tern_sender_probe(tern_channel_t *channel, uint64_t now_ns)
{
    tern_sender_t *sender = &channel->sender;
    /* Intervals are added up, not read off the clock, so time for which this process was stopped
     * is not held against the peer. */
    sender->silent_ns += probe_interval_ns(sender);
    sender->unprompted = 0;
    sender->unanswered_probes++;
    sender->probe_due_ns = now_ns + probe_interval_ns(sender);
    sender->probe_sent_ns = now_ns;
    sender->probe_serial = sender->next_serial++;
    channel->group->stats.probes++;
    return sender->probe_serial;
}

uint64_t tern_sender_deadline(const tern_sender_t *sender)
{
    return tern_min(sender->probe_due_ns, loss_deadline(sender));
}
