#include "opal/reliable/flights.h"

#include "opal/reliable/wire.h"

static tern_flight_t *flight_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, tern_flight_t, link);
}

static bool is_lost(const tern_flight_t *flight)
{
    return !flight->packets;
}

static void count_packets(tern_flights_t *flights, tern_flight_t *flight)
{
    uint32_t bytes = (uint32_t)(flight->end - flight->start);
    uint32_t packets = bytes <= flight->payload_bytes ? 1 : (bytes - 1) / flight->payload_bytes + 1;
    flights->packets += packets - flight->packets;
    flight->packets = packets;
}

static void resize(tern_flights_t *flights, tern_flight_t *flight, uint64_t start, uint64_t end)
{
    flight->start = start;
    flight->end = end;
    if (!is_lost(flight))
        count_packets(flights, flight);
}

static void discard(tern_flights_t *flights, tern_flight_t *flight)
{
    flights->packets -= flight->packets;
    flights->lost_count -= is_lost(flight);
    tern_list_remove(&flight->link);
    tern_free_list_put(flights->pool, flight);
}

/* Moves the bytes below `offset` to a new flight, and returns that; NULL when out of memory. */
static tern_flight_t *split(tern_flights_t *flights, tern_flight_t *flight, uint64_t offset)
{
    tern_flight_t *front = tern_free_list_get(flights->pool);
    if (!front)
        return NULL;
    *front = *flight;
    flights->packets += front->packets;
    flights->lost_count += is_lost(front);
    tern_list_append(&flight->link, &front->link);
    resize(flights, front, front->start, offset);
    resize(flights, flight, offset, flight->end);
    return front;
}

static void overtake(tern_flights_t *flights, tern_flight_t *flight, uint64_t now_ns)
{
    if (is_lost(flight) || flight->overtaken_ns != TERN_NEVER)
        return;
    flight->overtaken_ns = now_ns;
    flights->overtaken_ns = tern_min(flights->overtaken_ns, now_ns);
}

void tern_flights_init(tern_flights_t *flights, tern_free_list_t *pool)
{
    *flights = (tern_flights_t){.pool = pool, .overtaken_ns = TERN_NEVER};
    tern_list_init(&flights->list);
}

void tern_flights_clear(tern_flights_t *flights)
{
    TERN_LIST_EACH (link, &flights->list)
        discard(flights, flight_at(link));
    flights->overtaken_ns = TERN_NEVER;
}

tern_flight_t *tern_flights_add(tern_flights_t *flights, uint64_t start, uint64_t end)
{
    tern_flight_t *flight = tern_free_list_get(flights->pool);
    if (flight) {
        *flight = (tern_flight_t){.start = start, .end = end};
        tern_list_append(&flights->list, &flight->link);
    }
    return flight;
}

tern_flight_t *tern_flights_recover(tern_flights_t *flights, size_t most_bytes)
{
    tern_flight_t *flight = flight_at(flights->list.next);
    while (!is_lost(flight))
        flight = flight_at(flight->link.next);
    if (flight->end - flight->start > most_bytes)
        flight = split(flights, flight, flight->start + most_bytes);
    flights->lost_count -= flight != NULL;
    return flight;
}

void tern_flights_launch(tern_flights_t *flights, tern_flight_t *flight, uint32_t serial,
                         uint32_t payload_bytes, uint64_t now_ns)
{
    flight->serial = serial;
    flight->payload_bytes = payload_bytes;
    flight->sent_ns = now_ns;
    flight->overtaken_ns = TERN_NEVER;
    count_packets(flights, flight);
}

void tern_flights_remove(tern_flights_t *flights, tern_arrival_t *arrival, uint64_t start,
                         uint64_t end)
{
    while (arrival->at != &flights->list) {
        tern_flight_t *flight = flight_at(arrival->at);
        if (flight->start >= end)
            return;
        if (flight->end <= start) {
            arrival->at = flight->link.next;
            continue;
        }
        if (flight->serial == arrival->echo)
            arrival->echo_sent_ns = flight->sent_ns;
        if (flight->start < start) {
            tern_flight_t *front = split(flights, flight, start);
            if (!front)
                return;
            overtake(flights, front, arrival->now_ns);
        }
        if (flight->end > end) {
            resize(flights, flight, end, flight->end);
            return;
        }
        arrival->at = flight->link.next;
        discard(flights, flight);
    }
}

void tern_flights_mark_overtaken(tern_flights_t *flights, const tern_arrival_t *arrival,
                                 uint64_t end)
{
    TERN_LIST_EACH (link, &flights->list) {
        tern_flight_t *flight = flight_at(link);
        if (flight->start >= end)
            return;
        if (tern_serial_precedes(flight->serial, arrival->echo))
            overtake(flights, flight, arrival->now_ns);
        else if (!flight->losses)
            return; /* all that follows a first transmission left after it */
    }
}

tern_losses_t tern_flights_expire(tern_flights_t *flights, uint64_t cutoff_ns)
{
    tern_losses_t losses = {0};
    flights->overtaken_ns = TERN_NEVER;
    TERN_LIST_EACH (link, &flights->list) {
        tern_flight_t *flight = flight_at(link);
        if (is_lost(flight))
            continue;
        if (flight->overtaken_ns > cutoff_ns) {
            flights->overtaken_ns = tern_min(flights->overtaken_ns, flight->overtaken_ns);
            continue;
        }
        if (!losses.packets || tern_serial_precedes(losses.newest_serial, flight->serial))
            losses.newest_serial = flight->serial;
        losses.packets += flight->packets;
        losses.most_losses = (uint32_t)tern_max(losses.most_losses, ++flight->losses);
        flights->packets -= flight->packets;
        flights->lost_count++;
        flight->packets = 0;
    }
    return losses;
}
