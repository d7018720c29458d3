/* Messages keep their order through the inbox, the rings and the changes between them. */
#include "test/unit/shm/stations.h"

#include <poll.h>
#include <sys/prctl.h>

#include "opal/runtime/clock.h"

enum {
    /* More than a sender needs to get a ring. */
    MANY = 600,
    MAX_UNREAD = 1000000
};

static station_t *const receiver = &stations[0];
static station_t *const sender = &stations[1];

static void open_with_rings(unsigned count, int64_t rings)
{
    stations_prepare(count, 1);
    receiver->settings[TERN_SHM_RINGS].integer = rings;
    receiver->settings[TERN_SHM_RING_SIZE].integer = 16 * TERN_KIB;
    stations_open();
}

/* Sends until a window opens, which only a ring has. */
static bool gets_a_ring(station_t *station)
{
    for (unsigned i = 0; i < MANY; i++) {
        assert_true(station_send(station, 0, 8));
        if (station_append(station, 0, 8))
            return true;
    }
    return false;
}

static void order_holds_from_inbox_to_ring_and_back(TERN_UNUSED void **state)
{
    for (unsigned stop_percent = 0; stop_percent <= 100; stop_percent += 50) {
        open_with_rings(2, 4);
        receiver->stop_percent = stop_percent;
        /* The receiver reads nothing until every path holds messages. */
        for (unsigned round = 0; round < 3; round++) {
            assert_true(gets_a_ring(sender));
            for (size_t bytes = 0; bytes < 1000; bytes += 37)
                assert_true(station_send(sender, 0, bytes));
            station_idle(sender);
            assert_true(station_send(sender, 0, 8));
            assert_false(station_append(sender, 0, 8));
        }
        stations_close();
    }
}

static void a_ring_wraps_at_every_place(TERN_UNUSED void **state)
{
    open_with_rings(2, 1);
    assert_true(gets_a_ring(sender));
    dice_t *dice = &sender->dice;
    for (unsigned i = 0; i < 200000; i++) {
        /* A poll ends a burst, so this makes stretches of lone records and of bursts. */
        if (dice_percent(dice, i / 5000 % 3 * 45))
            station_poll(sender);
        const size_t bytes = dice_below(dice, dice_percent(dice, 80) ? 70 : 700);
        for (unsigned polls = 0; !(dice_percent(dice, 50) && station_append(sender, 0, bytes)) &&
                                 !station_send(sender, 0, bytes);
             polls++) {
            REQUIRE(polls < MAX_UNREAD, "the ring stays full: %s", receiver->trouble.text);
            station_poll(receiver);
        }
        if (dice_percent(dice, i / 20000 % 2 * 60))
            station_poll(receiver);
    }
    assert_true(receiver->runs);
    stations_close();
}

static void a_full_path_refuses_until_it_is_read(TERN_UNUSED void **state)
{
    const size_t sizes[] = {0, 64, 500, 3000};
    for (size_t i = 0; i < 2 * TERN_COUNT(sizes); i++) {
        open_with_rings(2, i % 2 ? 1 : 0);
        for (unsigned round = 0; round < 3; round++) {
            size_t sent = 0;
            while (station_append(sender, 0, sizes[i / 2]) || station_send(sender, 0, sizes[i / 2]))
                REQUIRE(++sent < MAX_UNREAD, "the path is never full");
            assert_true(sent);
            for (unsigned retry = 0; retry < MANY; retry++)
                assert_false(station_send(sender, 0, sizes[i / 2]));
            station_idle(sender);
            station_drain(receiver, sender);
        }
        stations_close();
    }
}

static void an_idle_ring_passes_to_a_sender_without_one(TERN_UNUSED void **state)
{
    open_with_rings(4, 2);
    assert_true(gets_a_ring(&stations[1]) && gets_a_ring(&stations[2]));
    assert_false(gets_a_ring(&stations[3]));
    station_idle(&stations[1]);
    station_drain(receiver, &stations[3]);
    assert_true(gets_a_ring(&stations[3]));
    assert_false(gets_a_ring(&stations[1]));
    stations_close();
}

static void a_busy_sender_does_not_starve_the_others(TERN_UNUSED void **state)
{
    open_with_rings(4, 2);
    assert_true(gets_a_ring(&stations[1]) && gets_a_ring(&stations[2]));
    station_drain(receiver, &stations[2]);
    receiver->stop_percent = 100;
    assert_true(station_send(&stations[2], 0, 8) && station_send(&stations[3], 0, 8));
    for (unsigned i = 0; i < 20; i++) {
        assert_true(station_send(&stations[1], 0, 80) && station_send(&stations[1], 0, 80));
        station_poll(receiver);
    }
    for (unsigned rank = 2; rank < 4; rank++)
        assert_int_equal(receiver->contacts[rank].received, stations[rank].contacts[0].sent);
    stations_close();
}

static bool is_woken(const station_t *station)
{
    return poll(&(struct pollfd){.fd = station->port->wait_fd, .events = POLLIN}, 1, 0) > 0;
}

static bool may_sleep(station_t *station)
{
    const uint64_t now_ns = tern_now_ns();
    return station->port->prepare_wait(station->port, now_ns) > now_ns;
}

static void a_message_on_any_path_ends_a_sleep(TERN_UNUSED void **state)
{
    open_with_rings(2, 1);
    for (size_t i = 0; i < MANY; i++) {
        station_poll(receiver);
        assert_true(may_sleep(receiver));
        assert_false(is_woken(receiver));
        assert_true(station_send_any(sender, 0));
        assert_true(is_woken(receiver));
        assert_false(may_sleep(receiver));
        station_drain(receiver, sender);
        if (i % 3 == 0)
            station_poll(sender);
    }
    stations_close();
}

/* Such a process cannot be reached through /proc, like one in another namespace. */
static void hidden_processes_meet(TERN_UNUSED void **state)
{
    assert_return_code(prctl(PR_SET_DUMPABLE, 0), 0);
    open_with_rings(MAX_STATIONS, 2);
    assert_return_code(prctl(PR_SET_DUMPABLE, 1), 0);
    for (unsigned round = 0; round < 10; round++) {
        for (unsigned rank = 1; rank < MAX_STATIONS; rank++) {
            station_send(receiver, rank, 1000);
            if (rank % 2)
                station_send(&stations[rank], 0, 1000);
        }
        for (unsigned rank = 0; rank < MAX_STATIONS; rank++)
            station_idle(&stations[rank]);
    }
    for (unsigned rank = 1; rank < MAX_STATIONS; rank++)
        assert_true(receiver->contacts[rank].sent && station_send(&stations[rank], 0, 8));
    stations_close();
}

static void a_malformed_address_is_refused(TERN_UNUSED void **state)
{
    open_with_rings(2, 1);
    tern_reason_t why = {0};
    assert_null(sender->port->connect(sender->port, &receiver->host.name, receiver->port->address,
                                      receiver->port->address_bytes - 1, &why));
    assert_contains(why.text, "malformed");
    stations_close();
}

SUBJECT(paths, CASE(order_holds_from_inbox_to_ring_and_back), CASE(a_ring_wraps_at_every_place),
        CASE(a_full_path_refuses_until_it_is_read),
        CASE(an_idle_ring_passes_to_a_sender_without_one),
        CASE(a_busy_sender_does_not_starve_the_others), CASE(a_message_on_any_path_ends_a_sleep),
        CASE(hidden_processes_meet), CASE(a_malformed_address_is_refused))
