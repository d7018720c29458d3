/* udp ports on loopback beside strays, silent or dead peers, and the end of a job. */
#include "test/udp/ranks.h"

static rank_t *const sender = &ranks[0];
static rank_t *const receiver = &ranks[1];

static void meet(void)
{
    ranks_open(2);
    sender->to[1] = receiver->to[0] = (series_t){.most_bytes = 5000, .count = 10};
    STEP_UNTIL(ranks_are_done());
}

static void carry_on(void)
{
    sender->to[1].count += 100;
    receiver->to[0].count += 100;
    STEP_UNTIL(ranks_are_done());
    assert_string_equal(sender->failure.text, "");
    assert_string_equal(receiver->failure.text, "");
}

/* Sends the receiver a datagram, and waits until it has counted it. */
static void rejects(const void *datagram, size_t bytes, const uint64_t *counter)
{
    uint64_t before = *counter;
    tern_sockaddr_t address;
    socklen_t length = tern_udp_target_address(&rank_peer(sender, 1)->paths[0].target, &address);
    assert_int_equal(sendto(sender->port->socket.fd, datagram, bytes, 0, &address.any, length),
                     bytes);
    STEP_UNTIL(*counter != before);
    assert_int_equal(*counter, before + 1);
}

typedef struct __attribute__((packed)) datagram {
    tern_udp_envelope_t envelope;
    unsigned char body[2000];
} datagram_t;

static datagram_t noise(uint64_t *random, uint64_t key, unsigned kind, size_t bytes)
{
    datagram_t datagram = {.envelope = {key, (uint16_t)bytes, (uint16_t)kind}};
    for (size_t i = 0; i < sizeof datagram.body; i++)
        datagram.body[i] = (unsigned char)tern_random(random);
    return datagram;
}

static void strays_and_noise_are_counted_and_dropped(TERN_UNUSED void **state)
{
    meet();
    const tern_reliable_stats_t *stats = &receiver->port->group.stats;
    uint64_t seal = tern_udp_seal_for(rank_peer(sender, 1));
    uint64_t random = 1;
    for (size_t bytes = 0; bytes < 700; bytes++) {
        unsigned kind = (unsigned)(tern_random(&random) % 7);
        uint64_t key = kind == TERN_UDP_HELLO ? receiver->port->card.key : seal;
        bool is_short = bytes < sizeof(tern_udp_envelope_t);
        datagram_t datagram = noise(&random, key, kind, bytes);
        rejects(&datagram, bytes, &stats->malformed);
        datagram.envelope.bytes =
            (uint16_t)(bytes % 2 ? bytes + 1 : bytes % sizeof(tern_udp_envelope_t));
        rejects(&datagram, bytes, &stats->malformed);
        datagram = noise(&random, key ^ UINT64_C(1) << bytes % 64, kind, bytes);
        rejects(&datagram, bytes, is_short ? &stats->malformed : &stats->strays);
    }
    assert_int_equal(receiver->port->peers.count, 1);
    carry_on();
}

static void unsound_cards_make_no_peer(TERN_UNUSED void **state)
{
    meet();
    assert_true(rank_open(&ranks[2]));
    tern_udp_hello_t sound = {.name = ranks[2].host.name, .card = ranks[2].port->card};
    tern_udp_hello_t hellos[] = {sound, sound, sound, sound, sound, sound};
    hellos[0].card.version++;
    hellos[1].card.address_count = TERN_UDP_CARD_ADDRESSES + 1;
    hellos[2].card.window_bytes = 0;
    hellos[3].card.window_bytes = UINT32_MAX;
    hellos[4].card.port = 0;
    hellos[5].name.lane_count = 0;
    for (size_t i = 0; i < TERN_COUNT(hellos); i++) {
        datagram_t datagram = {
            .envelope = {receiver->port->card.key, sizeof datagram, TERN_UDP_HELLO}};
        memcpy(datagram.body, &hellos[i], sizeof hellos[i]);
        rejects(&datagram, sizeof datagram, &receiver->port->group.stats.malformed);
    }
    assert_null(receiver->endpoints[2]);

    tern_reason_t why = {0};
    assert_null(
        sender->base->connect(sender->base, &sound.name, &hellos[0].card, sizeof sound.card, &why));
    assert_contains(why.text, "same release");
    assert_null(sender->base->connect(sender->base, &sound.name, &sound.card, 10, &why));
}

static void first_contact_has_a_deadline(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_CONNECT_TIMEOUT].integer = 1;
    ranks_open(2);
    receiver->is_stopped = true;
    sender->to[1].count = 3;
    STEP_UNTIL(*sender->failure.text);
    assert_contains(sender->failure.text, "rank 1 on host ");
    assert_contains(sender->failure.text, "did not answer within 1 s");
    assert_contains(sender->failure.text, "at 127.0.0.1.");
    assert_contains(sender->failure.text, "btl_udp_if_include");
    assert_int_equal(sender->port->group.stats.undeliverable_messages, 3);
}

static void stopped_peer_gets_one_warning_and_more_tries(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_SILENCE_WARNING].integer = 1;
    sender->settings[TERN_UDP_CONNECT_TIMEOUT].integer = 1;
    meet();
    receiver->is_stopped = true;
    sender->to[1].count += 2000;
    STEP_UNTIL(rank_peer(sender, 1)->channel.sender.silent_ns > 1600 * TERN_MILLISECOND);
    receiver->is_stopped = false;
    carry_on();
    assert_contains(ranks_log(), "has not answered for 1 s");
    assert_ptr_equal(strchr(ranks_log(), '\n'), strrchr(ranks_log(), '\n'));
}

static void silence_and_refusal_end_in_errors(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_SILENCE_TIMEOUT].integer = 1;
    meet();
    assert_true(rank_open(&ranks[2]) && rank_open(&ranks[3]));
    ranks[2].to[3].count = 1;
    STEP_UNTIL(ranks_are_done());

    receiver->is_stopped = true;
    sender->to[1].count++;
    rank_kill(&ranks[3]);
    ranks[2].to[3].count++;
    STEP_UNTIL(*sender->failure.text && *ranks[2].failure.text);
    assert_contains(sender->failure.text, "raise btl_udp_silence_timeout");
    assert_contains(ranks[2].failure.text, "rank 3 on host ");
    assert_contains(ranks[2].failure.text, "no longer has UDP port");
}

static void first_contact_with_a_closed_port_fails_early(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_CONNECT_TIMEOUT].integer = 1000;
    ranks_open(2);
    rank_kill(receiver);
    sender->to[1].count = 1;
    STEP_UNTIL(*sender->failure.text);
    assert_contains(sender->failure.text, "127.0.0.1 (refused)");
}

static void closing_sees_the_last_messages_across(TERN_UNUSED void **state)
{
    for (int seed = 1; seed <= 20; seed++) {
        for (rank_t *rank = ranks; rank < ranks + 2; rank++) {
            rank->settings[TERN_UDP_FAULT_DROP].fraction = 0.3;
            rank->settings[TERN_UDP_FAULT_SEED].integer = seed;
            memset(rank->endpoints, 0, sizeof rank->endpoints);
        }
        ranks_open(2);
        sender->to[1] = (series_t){.most_bytes = 5000};
        for (int i = 0; i < seed; i++)
            assert_true(rank_send(sender, 1));
        rank_close(sender);
        assert_int_equal(sender->to[1].received, seed);
        assert_string_equal(receiver->failure.text, "");
        rank_close(receiver);
    }
    assert_null(strstr(ranks_log(), "acknowledged"));
}

static void farewell_stands_in_for_the_last_acknowledgement(TERN_UNUSED void **state)
{
    meet();
    assert_true(rank_send(sender, 1));
    STEP_UNTIL(sender->to[1].received == 11);
    rank_close(receiver);
    STEP_UNTIL(rank_peer(sender, 1)->state == TERN_UDP_GONE);
    assert_int_equal(sender->port->group.stats.undeliverable_messages, 0);

    /* Credit may still be on its way to a rank that has finished. That is no error. */
    sender->to[1].count += 1000;
    STEP_UNTIL(sender->port->group.stats.undeliverable_messages == 1000);
    assert_string_equal(sender->failure.text, "");
}

static void closing_gives_up_on_a_stopped_peer(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_LINGER].integer = 1;
    meet();
    receiver->is_stopped = true;
    assert_true(rank_send(sender, 1));
    rank_close(sender);
    assert_contains(ranks_log(), "raise btl_udp_linger");
    assert_string_equal(sender->failure.text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(strays_and_noise_are_counted_and_dropped),
        RANKS_TEST(unsound_cards_make_no_peer),
        RANKS_TEST(first_contact_has_a_deadline),
        RANKS_TEST(stopped_peer_gets_one_warning_and_more_tries),
        RANKS_TEST(silence_and_refusal_end_in_errors),
        RANKS_TEST(first_contact_with_a_closed_port_fails_early),
        RANKS_TEST(closing_sees_the_last_messages_across),
        RANKS_TEST(farewell_stands_in_for_the_last_acknowledgement),
        RANKS_TEST(closing_gives_up_on_a_stopped_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
