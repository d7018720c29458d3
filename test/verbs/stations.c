#include "test/verbs/stations.h"

#include <pthread.h>
#include <sched.h>

station_t stations[STATION_COUNT];
tern_releases_t station_releases;

static bool admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *name)
{
    station_t *station = context;
    const unsigned other = tern_name_rank(name);
    assert_null(station->endpoints[other]);
    station->endpoints[other] = endpoint;
    endpoint->owner = &stations[other].to[station - stations];
    return true;
}

static void note_failure(void *context, const char *cause)
{
    tern_reason_add(&((station_t *)context)->failure, "%s", cause);
}

static void ignore_alert(TERN_UNUSED void *context)
{
}

static const tern_releases_t *watch_releases(TERN_UNUSED void *context)
{
    return &station_releases;
}

int stations_prepare(TERN_UNUSED void **state)
{
    for (unsigned rank = 0; rank < STATION_COUNT; rank++) {
        station_t *station = &stations[rank];
        *station = (station_t){
            .log.rank = rank,
            .host = {.context = station,
                     .name = {.process = rank, .lane_count = 1},
                     .log = &station->log,
                     .named = true,
                     .admit = admit,
                     .deliver = series_receive,
                     .fail = note_failure,
                     .alert = ignore_alert,
                     .watch_releases = watch_releases},
        };
        tern_params_set_defaults(&tern_verbs_params, station->settings);
    }
    /* Pinning is slow under emulation. */
    SET_ALL(SHARED_RECEIVES, integer, 16);
    SET_ALL(DATAGRAM_RECEIVES, integer, 32);
    return 0;
}

int stations_close(TERN_UNUSED void **state)
{
    memset(&station_releases, 0, sizeof station_releases);
    for (size_t rank = 0; rank < STATION_COUNT; rank++) {
        stations[rank].is_stopped = false;
        for (size_t other = 0; other < STATION_COUNT; other++)
            stations[rank].to[other].count = 0;
    }
    for (size_t rank = 0; rank < STATION_COUNT; rank++)
        if (stations[rank].port)
            station_close(rank);
    return 0;
}

bool station_open(size_t rank)
{
    station_t *station = &stations[rank];
    station->failure = (tern_reason_t){0};
    tern_port_t *base = tern_btl_verbs_open(&station->host, station->settings, &station->failure);
    station->port = base ? tern_verbs_port_of(base) : NULL;
    return base != NULL;
}

void stations_open(size_t count)
{
    for (size_t rank = 0; rank < count; rank++)
        if (!station_open(rank))
            fail_msg("%s", stations[rank].failure.text);
}

static void *close_port(void *port)
{
    ((tern_port_t *)port)->close(port);
    return NULL;
}

void station_close(size_t rank)
{
    pthread_t closer;
    assert_int_equal(pthread_create(&closer, NULL, close_port, &stations[rank].port->base), 0);
    stations[rank].port = NULL;
    AWAIT(pthread_tryjoin_np(closer, NULL) == 0);
}

tern_verbs_peer_t *station_peer(size_t rank, size_t other)
{
    station_t *station = &stations[rank];
    tern_port_t *base = &station->port->base;
    if (!station->endpoints[other] && stations[other].port)
        base->connect(base, &stations[other].host.name, stations[other].port->base.address,
                      stations[other].port->base.address_bytes, &station->failure);
    return station->endpoints[other] ? tern_verbs_peer_of(station->endpoints[other]) : NULL;
}

/* Every third message is written in place. */
static bool send_next(tern_endpoint_t *endpoint, const series_t *series)
{
    const message_t message = series_message(series, series->sent);
    if (series->sent % 3)
        return endpoint->send(endpoint, message.header, message.body, message.bytes);
    size_t granted = message.bytes;
    void *room = endpoint->reserve(endpoint, &granted);
    if (!room)
        return false;
    assert_int_equal(granted, message.bytes);
    tern_copy(room, message.body, granted);
    endpoint->commit(endpoint, message.header, granted);
    return true;
}

void stations_step(void)
{
    static uint64_t tended_ns;
    const uint64_t now_ns = tern_now_ns();
    const bool tends = now_ns - tended_ns > TERN_TEND_INTERVAL_MS * TERN_MILLISECOND;
    tended_ns = tends ? now_ns : tended_ns;
    for (size_t rank = 0; rank < STATION_COUNT; rank++) {
        station_t *station = &stations[rank];
        if (!station->port || station->is_stopped)
            continue;
        for (size_t other = 0; other < STATION_COUNT; other++) {
            series_t *series = &station->to[other];
            while (series->sent < series->count &&
                   send_next(&station_peer(rank, other)->endpoint, series))
                series->sent++;
        }
        if (tends)
            station->port->base.tend(&station->port->base, now_ns);
        tern_port_poll(&station->port->base);
    }
    sched_yield();
}

static bool all_has_arrived(void)
{
    bool arrived = true;
    for (size_t rank = 0; rank < STATION_COUNT; rank++) {
        assert_string_equal(stations[rank].failure.text, "");
        for (size_t other = 0; other < STATION_COUNT; other++)
            arrived &= stations[rank].to[other].received == stations[rank].to[other].count;
    }
    return arrived;
}

void stations_finish(void)
{
    AWAIT(all_has_arrived());
}

void assert_failure_says(size_t rank, const char *part)
{
    if (!strstr(stations[rank].failure.text, part))
        fail_msg("'%s' lacks '%s'", stations[rank].failure.text, part);
}
