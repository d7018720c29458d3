/* Moving messages between udp ports on loopback. */
#include "test/udp/ranks.h"

#include <poll.h>
#include <sys/socket.h>

static rank_t *const sender = &ranks[0];
static rank_t *const receiver = &ranks[1];

static series_t any_size(const rank_t *rank, uint64_t count)
{
    return (series_t){.most_bytes = rank->base->limits.max_message_bytes, .count = count};
}

static uint64_t packets_sent(const rank_t *rank)
{
    return tern_traffic_packets(&rank->port->group.stats.sent);
}

/* Two ranks that have met, with nothing outstanding. */
static void meet(void)
{
    ranks_open(2);
    sender->to[1] = (series_t){.least_bytes = 8, .most_bytes = 8, .count = 1};
    STEP_UNTIL(ranks_are_done() && rank_peer(receiver, 0)->search.retry.due_ns == TERN_NEVER);
    sender->port->unbatched = 1;
}

static void all_to_all(uint64_t count)
{
    ranks_open(RANK_COUNT);
    for (size_t i = 0; i < RANK_COUNT; i++)
        for (size_t other = 0; other < RANK_COUNT; other++)
            ranks[i].to[other] = any_size(&ranks[i], other == i ? 0 : count);
    STEP_UNTIL(ranks_are_done());
    for (size_t i = 0; i < RANK_COUNT; i++) {
        assert_string_equal(ranks[i].failure.text, "");
        assert_int_equal(ranks[i].port->group.stats.malformed, 0);
    }
}

static void everybody_calls_at_once(TERN_UNUSED void **state)
{
    all_to_all(500);
    assert_string_equal(tern_ip_text(&rank_peer(sender, 1)->paths[0].target.ip).text, "127.0.0.1");
    assert_int_equal(rank_peer(sender, 1)->path_count, 1);
    assert_int_equal(sender->port->group.stats.sent.packets[3], 0);
}

static void injected_faults_are_announced_and_survived(TERN_UNUSED void **state)
{
    for (size_t i = 0; i < RANK_COUNT; i++) {
        ranks[i].settings[TERN_UDP_FAULT_DROP].fraction = 0.2;
        ranks[i].settings[TERN_UDP_FAULT_DUPLICATE].fraction = 0.1;
        ranks[i].settings[TERN_UDP_FAULT_REORDER].fraction = 0.1;
    }
    all_to_all(100);
    assert_contains(ranks_log(), "fault injection is on: drop 0.2, duplicate 0.1, reorder 0.1");
    assert_true(sender->port->group.stats.retransmissions > 50);
    assert_true(sender->port->group.stats.duplicates > 20);
}

static void ranks_with_different_settings_work_together(TERN_UNUSED void **state)
{
    ranks[0].settings[TERN_UDP_MTU].integer = 65535;
    ranks[1].settings[TERN_UDP_MTU].integer = 600;
    ranks[1].settings[TERN_UDP_OFFLOAD].flag = false;
    ranks[2].settings[TERN_UDP_SOCKET_BUFFER].integer = 4096;
    ranks[2].settings[TERN_UDP_POOL_SIZE].integer = 0;
    ranks[3].settings[TERN_UDP_DEPTH].integer = 2;
    all_to_all(100);
}

static void refused_gso_is_given_up(TERN_UNUSED void **state)
{
    meet();
    /* The kernel refuses GSO on a socket that sends no checksums. */
    assert_int_equal(
        setsockopt(sender->port->socket.fd, SOL_SOCKET, SO_NO_CHECK, &(int){1}, sizeof(int)), 0);
    sender->to[1].least_bytes = sender->to[1].most_bytes = 20000;
    sender->to[1].count += 10;
    STEP_UNTIL(ranks_are_done());
    assert_false(sender->port->output.uses_gso);
    assert_int_equal(sender->port->group.stats.retransmissions, 0);
}

static void lone_message_leaves_at_once(TERN_UNUSED void **state)
{
    meet();
    assert_true(rank_send(sender, 1));
    sender->is_stopped = true;
    STEP_UNTIL(sender->to[1].received == 2);
}

static void run_of_messages_shares_datagrams(TERN_UNUSED void **state)
{
    meet();
    uint64_t before = packets_sent(sender);
    for (int i = 0; i < 1000; i++)
        assert_true(rank_send(sender, 1));
    STEP_UNTIL(ranks_are_done());
    assert_in_range(packets_sent(sender) - before, 1, 100);
}

/* Sends until a message is held back for a batch. */
static void open_batch(void)
{
    STEP_UNTIL(ranks_are_done());
    for (int i = 0; !rank_peer(sender, 1)->batch.full_at; i++) {
        assert_in_range(i, 0, 10000);
        assert_true(rank_send(sender, 1));
    }
}

static void batch_calls_for_the_helper_thread(TERN_UNUSED void **state)
{
    meet();
    sender->base->tend(sender->base, tern_now_ns());
    sender->base->tend(sender->base, tern_now_ns());
    assert_int_equal(sender->base->patience_ns, 0);
    sender->alerts = 0;
    open_batch();
    assert_int_equal(sender->alerts, 1);
    assert_int_equal(sender->base->patience_ns, TERN_MILLISECOND);
    assert_int_equal(sender->base->prepare_wait(sender->base, 5), 5);
    STEP_UNTIL(ranks_are_done());
}

static void runs_that_are_left_behind_stop_being_batched(TERN_UNUSED void **state)
{
    meet();
    for (int round = 0; round < 3; round++) {
        open_batch();
        usleep(1000);
    }
    STEP_UNTIL(ranks_are_done());
    uint64_t before = packets_sent(sender);
    for (int i = 0; i < 8; i++)
        assert_true(rank_send(sender, 1));
    assert_true(packets_sent(sender) - before >= 8);
}

static void full_peer_holds_up_no_other(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_POOL_SIZE].integer = 100000;
    ranks_open(3);
    receiver->is_stopped = true;
    sender->to[1] = sender->to[2] = any_size(sender, 500);
    STEP_UNTIL(sender->to[2].received == 500);
    assert_in_range(sender->to[1].sent, 1, 499);
    assert_in_range(sender->port->group.outgoing.used_bytes, 1, 100000 + 2 * 65536);
    receiver->is_stopped = false;
    STEP_UNTIL(ranks_are_done());
}

static void hotline_follows_the_busiest_peer_and_yields_to_sleep(TERN_UNUSED void **state)
{
    ranks_open(3);
    const tern_udp_hotline_t *hotline = &sender->port->hotline;
    for (size_t other = 1; other < 3; other++) {
        ranks[other].to[0] = sender->to[other] = any_size(sender, 0);
        for (int i = 0; i < 200; i++) {
            sender->to[other].count++;
            ranks[other].to[0].count++;
            STEP_UNTIL(sender->to[other].received == sender->to[other].count);
        }
        assert_true(hotline->fd >= 0);
        assert_ptr_equal(hotline->target, &rank_peer(sender, other)->paths[0].target);
    }
    STEP_UNTIL(ranks_are_done() && sender->base->prepare_wait(sender->base, 0) == TERN_NEVER);
    assert_true(rank_send(&ranks[2], 0));
    assert_int_equal(poll(&(struct pollfd){sender->base->wait_fd, POLLIN, 0}, 1, 10000), 1);
}

static void port_without_peers_seldom_reads_its_socket(TERN_UNUSED void **state)
{
    ranks_open(2);
    for (int i = 0; i < 100000; i++)
        assert_int_equal(tern_port_poll(receiver->base), 0);
    assert_in_range(receiver->port->polls, 1, 10);
    assert_int_equal(receiver->port->peers.count, 0);
    assert_int_equal(receiver->base->patience_ns, 0);

    /* A host that polls seldom still notices a first contact after `tend`. */
    rank_peer(sender, 1);
    receiver->base->tend(receiver->base, tern_now_ns());
    tern_port_poll(receiver->base);
    assert_non_null(receiver->endpoints[0]);
}

static void idle_port_gives_its_buffers_back(TERN_UNUSED void **state)
{
    all_to_all(100);
    const tern_channel_group_t *group = &sender->port->group;
    assert_true(group->flights.slab_count > 0);
    sender->base->tend(sender->base, tern_now_ns() + 2 * TERN_SECOND);
    assert_int_equal(group->flights.slab_count, 0);
    for (size_t i = 0; i < TERN_COUNT(group->outgoing.buckets.lists); i++)
        assert_int_equal(group->outgoing.buckets.lists[i].slab_count +
                             group->incoming.buckets.lists[i].slab_count,
                         0);
}

static void statistics_are_printed_and_reset(TERN_UNUSED void **state)
{
    sender->settings[TERN_UDP_STATS_INTERVAL].integer = 100;
    meet();
    sender->to[1].least_bytes = sender->to[1].most_bytes = 14300;
    sender->to[1].count++;
    STEP_UNTIL(ranks_are_done());
    sender->base->tend(sender->base, tern_now_ns());
    assert_string_equal(ranks_log(), "");
    sender->base->tend(sender->base, tern_now_ns() + 100 * TERN_SECOND);
    assert_contains(ranks_log(), " retransmissions=0 needless_retransmissions=0 ");
    assert_contains(ranks_log(), ",2k:10/14704,");
    sender->base->report(sender->base);
    assert_contains(ranks_log(), "udp lane 0: packets_sent=0 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(everybody_calls_at_once),
        RANKS_TEST(injected_faults_are_announced_and_survived),
        RANKS_TEST(ranks_with_different_settings_work_together),
        RANKS_TEST(refused_gso_is_given_up),
        RANKS_TEST(lone_message_leaves_at_once),
        RANKS_TEST(run_of_messages_shares_datagrams),
        RANKS_TEST(batch_calls_for_the_helper_thread),
        RANKS_TEST(runs_that_are_left_behind_stop_being_batched),
        RANKS_TEST(full_peer_holds_up_no_other),
        RANKS_TEST(hotline_follows_the_busiest_peer_and_yields_to_sleep),
        RANKS_TEST(port_without_peers_seldom_reads_its_socket),
        RANKS_TEST(idle_port_gives_its_buffers_back),
        RANKS_TEST(statistics_are_printed_and_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
