#include "opal/reliable/stats.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct classes_text {
    char text[TERN_SIZE_CLASSES * 56];
} classes_text_t;

static uint64_t sum(const uint64_t *by_class)
{
    uint64_t total = 0;
    for (size_t i = 0; i < TERN_SIZE_CLASSES; i++)
        total += by_class[i];
    return total;
}

static classes_text_t describe_classes(const tern_traffic_t *traffic)
{
    static const char *const LIMITS[TERN_SIZE_CLASSES] = {"128", "512", "2k", "8k", "64k"};
    classes_text_t classes;
    size_t used = 0;
    for (size_t i = 0; i < TERN_SIZE_CLASSES; i++)
        used += (size_t)snprintf(classes.text + used, sizeof classes.text - used,
                                 "%s%s:%" PRIu64 "/%" PRIu64, i ? "," : "", LIMITS[i],
                                 traffic->packets[i], traffic->bytes[i]);
    return classes;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

uint64_t tern_traffic_packets(const tern_traffic_t *traffic)
{
    return sum(traffic->packets);
}

void tern_stats_log(const tern_reliable_stats_t *stats, const tern_log_t *log, const char *title)
{
    uint64_t bytes_sent = sum(stats->sent.bytes);
    tern_log(
        log, TERN_LOG_ALWAYS,
        "%s packets_sent=%" PRIu64 " retransmissions=%" PRIu64 " needless_retransmissions=%" PRIu64
        " probes=%" PRIu64 " bytes_sent=%" PRIu64
        " header_overhead=%.1f%% packets_received=%" PRIu64 " bytes_received=%" PRIu64
        " duplicates=%" PRIu64 " strays=%" PRIu64 " malformed=%" PRIu64
        " undeliverable_messages=%" PRIu64
        " rtt_min_us=%.1f rtt_mean_us=%.1f rtt_max_us=%.1f sent_by_size=%s"
        " received_by_size=%s",
        title, sum(stats->sent.packets), stats->retransmissions, stats->needless_retransmissions,
        stats->probes, bytes_sent, 100 * ratio(bytes_sent - stats->stream_bytes_sent, bytes_sent),
        sum(stats->received.packets), sum(stats->received.bytes), stats->duplicates, stats->strays,
        stats->malformed, stats->undeliverable_messages, ratio(stats->round_trip_min_ns, 1000),
        ratio(stats->round_trip_total_ns, 1000 * stats->round_trips),
        ratio(stats->round_trip_max_ns, 1000), describe_classes(&stats->sent).text,
        describe_classes(&stats->received).text);
}
