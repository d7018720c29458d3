/* Random traffic between ports whose settings differ, in one thread and in several. */
#include "test/unit/shm/stations.h"

#include "opal/runtime/clock.h"

#include <pthread.h>
#include <sched.h>

enum {
    RANKS = 4,
    MESSAGES_PER_PAIR = 5000
};

#define PATIENCE_NS (60 * TERN_SECOND)
#define PICK(dice, ...) DICE_PICK((dice), ((const int64_t[]){__VA_ARGS__}))

static void open_unlike_stations(unsigned seed)
{
    stations_prepare(RANKS, seed);
    for (station_t *station = stations; station < stations + RANKS; station++) {
        dice_t *dice = &station->dice;
        station->settings[TERN_SHM_RINGS].integer = PICK(dice, 0, 1, 2, 16);
        station->settings[TERN_SHM_RING_SIZE].integer = PICK(dice, 16384, 20000, 262144);
        station->settings[TERN_SHM_CHUNK_SIZE].integer = PICK(dice, 0, 1, 12288, 65536);
        station->settings[TERN_SHM_POOL_SIZE].integer = PICK(dice, 1, 1, 1000001, 9000000);
        station->stop_percent = (unsigned)PICK(dice, 0, 10, 100);
        if (dice_percent(dice, 25))
            station->host.deliver_records = NULL;
    }
    stations_open();
}

static unsigned any_peer(station_t *station)
{
    return (station->rank + 1 + (unsigned)dice_below(&station->dice, RANKS - 1)) % RANKS;
}

static void interleave(unsigned seed)
{
    open_unlike_stations(seed);
    dice_t dice = dice_seeded(seed);
    for (unsigned turn = 0; turn < 2000; turn++) {
        station_t *station = &stations[dice_below(&dice, RANKS)];
        const unsigned peer = any_peer(station);
        for (int64_t burst = PICK(&dice, 0, 1, 1, 3, 20); burst; burst--)
            station_send_any(station, peer);
        for (int64_t polls = PICK(&dice, 0, 1, 30); polls; polls--)
            station_poll(station);
        if (dice_percent(&dice, 3))
            station_idle(station);
    }
    stations_close();
}

static void in_one_thread(TERN_UNUSED void **state)
{
    for_each_seed(12, interleave);
}

static bool is_done(const station_t *station)
{
    for (unsigned peer = 0; peer < RANKS; peer++)
        if (peer != station->rank && (station->contacts[peer].sent < MESSAGES_PER_PAIR ||
                                      station->contacts[peer].received < MESSAGES_PER_PAIR))
            return false;
    return true;
}

static void *converse(void *argument)
{
    station_t *station = argument;
    const uint64_t deadline_ns = tern_now_ns() + PATIENCE_NS;
    while (!is_done(station) && tern_now_ns() < deadline_ns) {
        const unsigned peer = any_peer(station);
        int events = 0;
        for (int64_t burst = PICK(&station->dice, 1, 1, 30);
             burst && station->contacts[peer].sent < MESSAGES_PER_PAIR; burst--)
            events += station_send_any(station, peer);
        if (!(events + station_poll(station)))
            sched_yield();
        if (dice_percent(&station->dice, 1))
            station_idle(station);
    }
    return NULL;
}

static void race(unsigned seed)
{
    open_unlike_stations(seed);
    /* Connecting may fail the test, which only the main thread can do. */
    for (unsigned from = 0; from < RANKS; from++)
        for (unsigned step = 1; step < RANKS; step++)
            station_reach(&stations[from], (from + step) % RANKS);
    pthread_t threads[RANKS];
    for (unsigned rank = 0; rank < RANKS; rank++)
        assert_int_equal(pthread_create(&threads[rank], NULL, converse, &stations[rank]), 0);
    for (unsigned rank = 0; rank < RANKS; rank++)
        pthread_join(threads[rank], NULL);
    for (unsigned rank = 0; rank < RANKS; rank++)
        REQUIRE(is_done(&stations[rank]), "rank %u is stuck", rank);
    stations_close();
}

static void in_a_thread_for_each_port(TERN_UNUSED void **state)
{
    for_each_seed(4, race);
}

SUBJECT(traffic, CASE(in_one_thread), CASE(in_a_thread_for_each_port))
