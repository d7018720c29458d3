/* What has been sent and has not been seen to arrive: which of it is on its way, and which lost. */
#ifndef TERN_RELIABLE_FLIGHTS_H
#define TERN_RELIABLE_FLIGHTS_H

#include "opal/class/free_list.h"
#include "opal/class/list.h"
#include "opal/runtime/clock.h"

/* One burst, or what is left of it. */
typedef struct tern_flight {
    tern_link_t link;
    uint64_t start;
    uint64_t end;
    uint64_t sent_ns;
    uint64_t overtaken_ns; /* when something sent later was seen to arrive; TERN_NEVER until then */
    uint32_t serial;
    uint32_t payload_bytes; /* in each of its packets but the last */
    uint32_t packets;       /* that count as in flight: none once it is lost */
    uint32_t losses;        /* how often these bytes were lost */
} tern_flight_t;

typedef struct tern_flights {
    tern_link_t list; /* in stream order */
    tern_free_list_t *pool;
    uint64_t overtaken_ns; /* no later than that of any flight that is not yet lost */
    uint32_t packets;
    uint32_t lost_count;
} tern_flights_t;

/* Follows one acknowledgement through the flights, a range at a time and in rising order. */
typedef struct tern_arrival {
    uint32_t echo;
    uint64_t now_ns;
    uint64_t echo_sent_ns; /* out: when the echoed burst left, if it is among those that arrived */
    tern_link_t *at;       /* the first flight that has not been looked at */
} tern_arrival_t;

typedef struct tern_losses {
    uint32_t packets;
    uint32_t newest_serial;
    uint32_t most_losses; /* of any one flight */
} tern_losses_t;

void tern_flights_init(tern_flights_t *flights, tern_free_list_t *pool);
void tern_flights_clear(tern_flights_t *flights);

/* A flight for bytes that have never been sent, or NULL when out of memory. Launch it next. */
tern_flight_t *tern_flights_add(tern_flights_t *flights, uint64_t start, uint64_t end);
/* The first lost bytes, at most `most_bytes`, or NULL when out of memory. Launch it next. */
tern_flight_t *tern_flights_recover(tern_flights_t *flights, size_t most_bytes);
void tern_flights_launch(tern_flights_t *flights, tern_flight_t *flight, uint32_t serial,
                         uint32_t payload_bytes, uint64_t now_ns);

static inline tern_arrival_t tern_flights_begin_arrival(const tern_flights_t *flights,
                                                        uint32_t echo, uint64_t now_ns)
{
    return (tern_arrival_t){echo, now_ns, TERN_NEVER, flights->list.next};
}

void tern_flights_remove(tern_flights_t *flights, tern_arrival_t *arrival, uint64_t start,
                         uint64_t end);
/* Notes the flights that start below `end` and left before the echoed burst. */
void tern_flights_mark_overtaken(tern_flights_t *flights, const tern_arrival_t *arrival,
                                 uint64_t end);
/* Declares lost each flight that was overtaken at `cutoff_ns` or earlier. */
tern_losses_t tern_flights_expire(tern_flights_t *flights, uint64_t cutoff_ns);

#endif
