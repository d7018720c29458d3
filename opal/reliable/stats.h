/* What a datagram transport counts. Zeroing the structure resets it. */
#ifndef TERN_RELIABLE_STATS_H
#define TERN_RELIABLE_STATS_H

#include "opal/runtime/report.h"

enum {
    /* Up to 128 bytes, then four times more for each class; the last has no limit. */
    TERN_SIZE_CLASSES = 5
};

typedef struct tern_traffic {
    uint64_t packets[TERN_SIZE_CLASSES];
    uint64_t bytes[TERN_SIZE_CLASSES];
} tern_traffic_t;

typedef struct tern_reliable_stats {
    /* Counted by the transport. */
    tern_traffic_t sent;
    tern_traffic_t received;
    uint64_t strays;
    uint64_t malformed;
    /* Counted by its channels. */
    uint64_t stream_bytes_sent; /* with retransmissions; the rest of what is sent is overhead */
    uint64_t retransmissions;
    uint64_t needless_retransmissions;
    uint64_t probes;
    uint64_t duplicates;
    uint64_t undeliverable_messages;
    uint64_t round_trips;
    uint64_t round_trip_total_ns;
    uint64_t round_trip_min_ns;
    uint64_t round_trip_max_ns;
} tern_reliable_stats_t;

static inline void tern_traffic_count(tern_traffic_t *traffic, size_t bytes)
{
    size_t size_class = (tern_max(tern_log2_ceil(bytes), 7) - 6) / 2;
    size_class = tern_min(size_class, TERN_SIZE_CLASSES - 1);
    traffic->packets[size_class]++;
    traffic->bytes[size_class] += bytes;
}

static inline void tern_stats_count_round_trip(tern_reliable_stats_t *stats, uint64_t ns)
{
    if (!stats->round_trips++ || ns < stats->round_trip_min_ns)
        stats->round_trip_min_ns = ns;
    stats->round_trip_max_ns = tern_max(stats->round_trip_max_ns, ns);
    stats->round_trip_total_ns += ns;
}

uint64_t tern_traffic_packets(const tern_traffic_t *traffic);
/* One line of NAME=VALUE words after the title. */
void tern_stats_log(const tern_reliable_stats_t *stats, const tern_log_t *log, const char *title);

#endif
