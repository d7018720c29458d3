/* Estimating the round trip to a peer. */
#ifndef TERN_RELIABLE_ROUND_TRIP_H
#define TERN_RELIABLE_ROUND_TRIP_H

#include "opal/class/compiler.h"
#include "opal/runtime/clock.h"

typedef struct tern_round_trip {
    uint64_t smoothed_ns;
    uint64_t deviation_ns;
    bool is_measured;
} tern_round_trip_t;

static inline tern_round_trip_t tern_round_trip_unknown(void)
{
    return (tern_round_trip_t){.smoothed_ns = 500 * TERN_MICROSECOND};
}

/* A rank that was computing or descheduled yields a sample that says nothing about the path. So the
 * estimate falls quickly, and no one sample raises it much. */
static inline void tern_round_trip_sample(tern_round_trip_t *trip, uint64_t sample_ns)
{
    if (!trip->is_measured) {
        *trip = (tern_round_trip_t){sample_ns, sample_ns / 2, true};
        return;
    }
    uint64_t smoothed = trip->smoothed_ns;
    if (sample_ns < smoothed / 4) {
        trip->smoothed_ns = smoothed / 2;
        trip->deviation_ns /= 2;
        return;
    }
    sample_ns = tern_min(sample_ns, 4 * smoothed + TERN_MICROSECOND);
    uint64_t error = sample_ns > smoothed ? sample_ns - smoothed : smoothed - sample_ns;
    trip->deviation_ns = (3 * trip->deviation_ns + error) / 4;
    trip->smoothed_ns = (7 * smoothed + sample_ns) / 8;
}

/* How long an immediate answer may take. The margin can be slim, since a probe that was sent too
 * early causes no retransmission. */
static inline uint64_t tern_round_trip_timeout(const tern_round_trip_t *trip)
{
    return trip->smoothed_ns + tern_max(2 * trip->deviation_ns, 25 * TERN_MICROSECOND);
}

/* Whether the trip is too long for a cluster's network without a queue in it. Comparing it with the
 * shortest trip seen would favour a sender that joined when the queue was there already. */
static inline bool tern_round_trip_shows_queue(const tern_round_trip_t *trip)
{
    return trip->smoothed_ns > 200 * TERN_MICROSECOND;
}

#endif
