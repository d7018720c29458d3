#include "test/unit/shm/stations.h"

#include "opal/mca/btl/registry.h"
#include "opal/runtime/clock.h"

#define PATIENCE_NS (20 * TERN_SECOND)

enum {
    IDLE_TENDS = 20
};

station_t stations[MAX_STATIONS];
static unsigned station_count;

static tern_header_t header_of(uint64_t number, size_t bytes)
{
    return (tern_header_t){.word = number, .id = ~(uint32_t)bytes, .handler = number % 256};
}

static const char *payload_of(const station_t *from, uint64_t number)
{
    return payload_numbered(number * MAX_STATIONS + from->rank);
}

static bool admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *peer)
{
    station_t *station = context;
    contact_t *contact = &station->contacts[tern_name_rank(peer)];
    if (contact->endpoint)
        tern_reason_add(&station->trouble, "a peer is admitted twice");
    contact->endpoint = endpoint;
    endpoint->owner = contact;
    return true;
}

static bool deliver(void *owner, tern_header_t header, const void *body, size_t bytes)
{
    contact_t *contact = owner;
    station_t *station = contact->station;
    const station_t *from = &stations[contact - station->contacts];
    const tern_header_t due = header_of(contact->received++, bytes);
    if (!station->trouble.text[0] &&
        (header.word != due.word || header.id != due.id || header.handler != due.handler ||
         memcmp(body, payload_of(from, due.word), bytes) != 0))
        tern_reason_add(&station->trouble,
                        "message %zu from rank %u is wrong: number %zu, %zu bytes",
                        (size_t)due.word, from->rank, (size_t)header.word, bytes);
    return !dice_percent(&station->dice, station->stop_percent);
}

static char *deliver_records(void *owner, char *first, const char *bound, bool *go_on)
{
    station_t *station = ((contact_t *)owner)->station;
    char *next = first;
    for (size_t left = dice_below(&station->dice, 40); left && next < bound; left--) {
        const tern_record_t *record = (tern_record_t *)next;
        const uint64_t control = tern_record_peek(next);
        const size_t bytes = tern_record_body_bytes(control);
        tern_header_t header = {.id = (uint32_t)control, .handler = (uint8_t)(control >> 32)};
        if (bytes > TERN_SMALL_COPY_BYTES ||
            control != tern_record_control(header.id, header.handler, 0, bytes))
            break;
        header.word = record->word;
        *go_on = deliver(owner, header, record->body, bytes);
        next = tern_record_end(next, bytes);
    }
    station->runs += next != first;
    return next;
}

static void fail(void *context, const char *cause)
{
    tern_reason_add(&((station_t *)context)->trouble, "%s", cause);
}

void stations_prepare(unsigned count, unsigned seed)
{
    station_count = count;
    for (unsigned rank = 0; rank < count; rank++) {
        station_t *station = &stations[rank];
        *station = (station_t){
            .rank = rank,
            .host = {.context = station,
                     .name = {.process = rank, .lane_count = 1},
                     .log = &station->log,
                     .named = true,
                     .admit = admit,
                     .deliver = deliver,
                     .deliver_records = deliver_records,
                     .fail = fail},
            .log = {.rank = rank},
            .dice = dice_seeded(seed * MAX_STATIONS + rank),
        };
        for (unsigned peer = 0; peer < count; peer++)
            station->contacts[peer].station = station;
        tern_params_set_defaults(&tern_shm_params, station->settings);
        station->settings[TERN_SHM_KERNEL_COPY].flag = false;
    }
}

void stations_open(void)
{
    for (station_t *station = stations; station < stations + station_count; station++) {
        tern_reason_t why = {0};
        REQUIRE(tern_params_check(&tern_shm_params, station->settings, &why), "%s", why.text);
        station->port =
            tern_transport_open(&tern_shm_params, &station->host, station->settings, &why);
        REQUIRE(station->port, "%s", why.text);
    }
}

void stations_close(void)
{
    for (unsigned to = 0; to < station_count; to++)
        for (unsigned from = 0; from < station_count; from++)
            station_drain(&stations[to], &stations[from]);
    for (unsigned rank = 0; rank < station_count; rank++)
        stations[rank].port->close(stations[rank].port);
}

tern_endpoint_t *station_reach(station_t *from, unsigned to)
{
    if (!from->contacts[to].endpoint) {
        const tern_port_t *port = stations[to].port;
        tern_reason_t why = {0};
        REQUIRE(from->port->connect(from->port, &stations[to].host.name, port->address,
                                    port->address_bytes, &why),
                "%s", why.text);
    }
    return from->contacts[to].endpoint;
}

bool station_send(station_t *from, unsigned to, size_t bytes)
{
    tern_endpoint_t *endpoint = station_reach(from, to);
    uint64_t *number = &from->contacts[to].sent;
    const bool sent =
        endpoint->send(endpoint, header_of(*number, bytes), payload_of(from, *number), bytes);
    *number += sent;
    return sent;
}

bool station_append(station_t *from, unsigned to, size_t bytes)
{
    tern_window_t *window = &station_reach(from, to)->window;
    if (!tern_window_takes(window, bytes))
        return false;
    const tern_header_t header = header_of(from->contacts[to].sent++, bytes);
    if (tern_window_append(window, header.id, header.handler, header.word,
                           payload_of(from, header.word), bytes))
        from->port->wake(station_reach(from, to));
    return true;
}

size_t station_reserve(station_t *from, unsigned to, size_t bytes)
{
    tern_endpoint_t *endpoint = station_reach(from, to);
    size_t granted = bytes;
    void *room = endpoint->reserve(endpoint, &granted);
    if (!room)
        return 0;
    if (granted > bytes || granted < tern_min(bytes, TERN_MIN_MESSAGE_BYTES))
        tern_reason_add(&from->trouble, "%zu bytes are granted for %zu", granted, bytes);
    const uint64_t number = from->contacts[to].sent++;
    memcpy(room, payload_of(from, number), granted);
    endpoint->commit(endpoint, header_of(number, granted), granted);
    return granted;
}

bool station_send_any(station_t *from, unsigned to)
{
    dice_t *dice = &from->dice;
    const size_t largest = from->port->limits.max_message_bytes;
    const size_t bounds[] = {16, 64, 64, 64, 64, 64, 130, 700, 700, 5000, largest};
    const size_t bound = DICE_PICK(dice, bounds);
    const size_t bytes =
        tern_min(dice_percent(dice, 20) ? bound : dice_below(dice, bound), largest);
    if (dice_percent(dice, 70) && station_append(from, to, bytes))
        return true;

    /* Only a hint, so it need not come true. */
    tern_endpoint_t *endpoint = station_reach(from, to);
    endpoint->following_bytes = dice_percent(dice, 30) ? dice_below(dice, 4 * largest) : 0;
    const bool sent = (dice_percent(dice, 70) && station_send(from, to, bytes)) ||
                      station_reserve(from, to, tern_max(bytes, 1));
    endpoint->following_bytes = 0;
    return sent;
}

int station_poll(station_t *station)
{
    return station->port->progress(station->port);
}

void station_drain(station_t *to, const station_t *from)
{
    const uint64_t sent = from->contacts[to->rank].sent;
    const uint64_t *received = &to->contacts[from->rank].received;
    const uint64_t deadline_ns = tern_now_ns() + PATIENCE_NS;
    while ((station_poll(to) || *received < sent) && !to->trouble.text[0])
        REQUIRE(tern_now_ns() < deadline_ns, "rank %u has only %zu of rank %u's %zu messages",
                to->rank, (size_t)*received, from->rank, (size_t)sent);
    REQUIRE(!to->trouble.text[0], "rank %u: %s", to->rank, to->trouble.text);
    assert_int_equal(*received, sent);
}

void station_idle(station_t *station)
{
    for (unsigned i = 0; i < IDLE_TENDS; i++)
        station->port->tend(station->port, tern_now_ns());
}
