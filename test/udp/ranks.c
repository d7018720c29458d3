#include "test/udp/ranks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

rank_t ranks[RANK_COUNT];

static char logged[1 << 16];
static FILE *real_stderr;

static bool admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *peer)
{
    rank_t *rank = context;
    assert_in_range(tern_name_rank(peer), 0, RANK_COUNT - 1);
    assert_null(rank->endpoints[tern_name_rank(peer)]);
    rank->endpoints[tern_name_rank(peer)] = endpoint;
    endpoint->owner = &ranks[tern_name_rank(peer)].to[rank - ranks];
    return true;
}

static void note_failure(void *context, const char *cause)
{
    tern_reason_add(&((rank_t *)context)->failure, "%s", cause);
}

static void note_alert(void *context)
{
    ((rank_t *)context)->alerts++;
}

int ranks_prepare(TERN_UNUSED void **state)
{
    for (unsigned i = 0; i < RANK_COUNT; i++) {
        rank_t *rank = &ranks[i];
        *rank = (rank_t){.log.rank = i,
                         .host = {.context = rank,
                                  .name = {.process = i, .lane_count = 1},
                                  .log = &rank->log,
                                  .admit = admit,
                                  .deliver = series_receive,
                                  .fail = note_failure,
                                  .alert = note_alert}};
        tern_params_set_defaults(&tern_udp_params, rank->settings);
        rank->settings[TERN_UDP_MTU].integer = 1500;
    }
    memset(logged, 0, sizeof logged);
    real_stderr = stderr;
    stderr = fmemopen(logged, sizeof logged - 1, "w");
    return stderr ? 0 : -1;
}

int ranks_close(TERN_UNUSED void **state)
{
    for (size_t i = 0; i < RANK_COUNT; i++) {
        ranks[i].settings[TERN_UDP_LINGER].integer = 0;
        if (ranks[i].base)
            ranks[i].base->close(ranks[i].base);
    }
    fclose(stderr);
    stderr = real_stderr;
    fputs(logged, stderr);
    return 0;
}

const char *ranks_log(void)
{
    fflush(stderr);
    return logged;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

bool rank_open(rank_t *rank)
{
    rank->base = tern_btl_udp_open(&rank->host, rank->settings, &rank->failure);
    rank->port = rank->base ? tern_udp_port_of(rank->base) : NULL;
    return rank->base != NULL;
}

void ranks_open(size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!rank_open(&ranks[i]))
            fail_msg("%s", ranks[i].failure.text);
}

static void *close_port(void *argument)
{
    tern_port_t *port = argument;
    port->close(port);
    return NULL;
}

void rank_close(rank_t *rank)
{
    pthread_t closer;
    assert_int_equal(pthread_create(&closer, NULL, close_port, rank->base), 0);
    rank->base = NULL;
    STEP_UNTIL(!pthread_tryjoin_np(closer, NULL));
}

void rank_kill(rank_t *rank)
{
    tern_udp_hotline_close(&rank->port->hotline);
    close(rank->port->socket.fd);
    rank->port->socket.fd = -1;
    rank->is_stopped = true;
}

tern_udp_peer_t *rank_peer(rank_t *rank, size_t other)
{
    const rank_t *peer = &ranks[other];
    if (!rank->endpoints[other] && peer->base &&
        !rank->base->connect(rank->base, &peer->host.name, peer->base->address,
                             peer->base->address_bytes, &rank->failure))
        fail_msg("%s", rank->failure.text);
    return (tern_udp_peer_t *)rank->endpoints[other];
}

bool rank_send(rank_t *rank, size_t other)
{
    series_t *series = &rank->to[other];
    tern_endpoint_t *endpoint = &rank_peer(rank, other)->endpoint;
    message_t message = series_message(series, series->sent);
    if (series->sent % 4 == 3) {
        size_t granted = message.bytes;
        void *room = endpoint->reserve(endpoint, &granted);
        if (!room)
            return false;
        assert_int_equal(granted, message.bytes);
        memcpy(room, message.body, granted);
        endpoint->commit(endpoint, message.header, granted);
    } else if (!endpoint->send(endpoint, message.header, message.body, message.bytes)) {
        return false;
    }
    series->count = tern_max(series->count, ++series->sent);
    return true;
}

void ranks_step(void)
{
    for (rank_t *rank = ranks; rank < ranks + RANK_COUNT; rank++) {
        if (!rank->base || rank->is_stopped)
            continue;
        for (size_t other = 0; other < RANK_COUNT; other++)
            while (rank->to[other].sent < rank->to[other].count && rank_send(rank, other))
                ;
        tern_port_poll(rank->base);
    }
}

bool ranks_are_done(void)
{
    for (const rank_t *rank = ranks; rank < ranks + RANK_COUNT; rank++)
        for (size_t other = 0; other < RANK_COUNT; other++)
            if (rank->to[other].received < rank->to[other].count ||
                (rank->base && rank->port->group.outgoing.used_bytes))
                return false;
    return true;
}
