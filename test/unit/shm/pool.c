/* The sender's pool, which carries long messages. Rank 0 sends. */
#include "test/unit/shm/stations.h"

#define POOL_BYTES (512 * TERN_KIB)
#define CHUNK_BYTES (16 * TERN_KIB)

static station_t *const sender = &stations[0];

static void open_stations(unsigned count)
{
    stations_prepare(count, 1);
    for (unsigned rank = 0; rank < count; rank++) {
        stations[rank].settings[TERN_SHM_POOL_SIZE].integer = POOL_BYTES;
        stations[rank].settings[TERN_SHM_CHUNK_SIZE].integer = CHUNK_BYTES;
    }
    stations_open();
}

/* Returns how many chunks a receiver that reads nothing is sent. */
static size_t stall(unsigned rank)
{
    size_t chunks = 0;
    while (station_send(sender, rank, CHUNK_BYTES))
        REQUIRE(++chunks <= POOL_BYTES / CHUNK_BYTES, "more is sent than the pool holds");
    return chunks;
}

static void a_stalled_receiver_leaves_chunks_for_another(TERN_UNUSED void **state)
{
    open_stations(3);
    assert_true(stall(1));
    for (unsigned i = 0; i < 200; i++) {
        assert_true(station_send(sender, 2, CHUNK_BYTES));
        station_drain(&stations[2], sender);
    }
    station_drain(&stations[1], sender);
    assert_true(station_send(sender, 1, CHUNK_BYTES));
    stations_close();
}

static void a_peer_goes_on_when_others_hold_the_whole_pool(TERN_UNUSED void **state)
{
    open_stations(MAX_STATIONS);
    for (unsigned rank = 2; rank < MAX_STATIONS; rank++)
        while (station_reserve(sender, rank, CHUNK_BYTES))
            continue;
    assert_false(station_send(sender, 1, CHUNK_BYTES));
    for (unsigned i = 0; i < 200; i++) {
        assert_true(station_reserve(sender, 1, CHUNK_BYTES));
        station_drain(&stations[1], sender);
    }
    stations_close();
}

static void exchange(station_t *from, station_t *to)
{
    for (unsigned polls = 0; !station_send(from, to->rank, CHUNK_BYTES); polls++) {
        REQUIRE(polls < 100000, "a port stays full with nothing unread");
        station_poll(from);
    }
    station_drain(to, from);
}

static void idle_peers_give_every_chunk_back(TERN_UNUSED void **state)
{
    open_stations(6);
    const size_t fresh = stall(5);
    station_drain(&stations[5], sender);
    /* After an exchange, chunks stay with whoever read them last. */
    for (unsigned rank = 1; rank < 5; rank++) {
        for (unsigned i = 0; i < 40; i++) {
            exchange(sender, &stations[rank]);
            if (i < 38)
                exchange(&stations[rank], sender);
        }
    }
    for (unsigned rank = 6; rank--;)
        station_idle(&stations[rank]);
    assert_int_equal(stall(5), fresh);
    stations_close();
}

SUBJECT(pool, CASE(a_stalled_receiver_leaves_chunks_for_another),
        CASE(a_peer_goes_on_when_others_hold_the_whole_pool),
        CASE(idle_peers_give_every_chunk_back))
