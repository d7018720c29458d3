/* What a udp port makes of its settings. */
#include "test/udp/ranks.h"

static void subnets_are_read_strictly(TERN_UNUSED void **state)
{
    struct in6_addr subnet;
    struct in6_addr ip;
    unsigned bits;
    unsigned all;
    const struct {
        const char *subnet;
        const char *ip;
        bool is_inside;
    } cases[] = {
        {"10.1.2.3/8", "10.255.0.1/32", true},   {"10.1.0.0/17", "10.1.127.255/32", true},
        {"10.1.0.0/17", "10.1.128.0/32", false}, {"0.0.0.0/0", "192.0.2.1/32", true},
        {"0.0.0.0/0", "fd00::1/128", false},     {"fd00::/7", "fc00::1/128", true},
        {"fd00::1/128", "fd00::1/128", true},    {"fd00::1/128", "fd00::3/128", false},
    };
    for (size_t i = 0; i < TERN_COUNT(cases); i++) {
        assert_true(tern_ip_parse_subnet(cases[i].subnet, &subnet, &bits));
        assert_true(tern_ip_parse_subnet(cases[i].ip, &ip, &all));
        assert_int_equal(tern_ip_share_prefix(&ip, &subnet, bits), cases[i].is_inside);
    }
    const char *const wrong[] = {"",         "/",           "10.0.0.0/",    "10.0.0.0/33",
                                 "10.0.0/8", "10.0.0.0/-1", "10.0.0.0/8x",  "fd00::/129",
                                 "10.0.0.0", "eth0/8",      "::/4294967296"};
    for (size_t i = 0; i < TERN_COUNT(wrong); i++)
        assert_false(tern_ip_parse_subnet(wrong[i], &subnet, &bits));
}

static void malformed_list_is_refused(TERN_UNUSED void **state)
{
    ranks[0].settings[TERN_UDP_IF_INCLUDE].text = "lo, 10.0.0.0/40";
    assert_false(rank_open(&ranks[0]));
    assert_contains(ranks[0].failure.text,
                    "'10.0.0.0/40' in btl_udp_if_include (or btl_tcp_if_include)");
    ranks[1].settings[TERN_UDP_IF_EXCLUDE].text = "10.0.0.1";
    assert_false(rank_open(&ranks[1]));
    assert_contains(ranks[1].failure.text, "'10.0.0.1' in btl_udp_if_exclude");
}

static void list_that_matches_nothing_leaves_loopback(TERN_UNUSED void **state)
{
    ranks[0].settings[TERN_UDP_IF_INCLUDE].text = "absent0";
    ranks[1].settings[TERN_UDP_IF_EXCLUDE].text = "0.0.0.0/0,::/0";
    ranks_open(2);
    assert_contains(ranks_log(), "no interface that matches btl_udp_if_include");
    assert_int_equal(ranks[0].port->card.address_count + ranks[1].port->card.address_count, 0);
    ranks[0].to[1].count = 1;
    STEP_UNTIL(ranks_are_done());
}

static void port_range_is_kept_to(TERN_UNUSED void **state)
{
    /* A number that the kernel has just found free. */
    ranks_open(1);
    int64_t taken = ntohs(ranks[0].port->card.port);
    ranks[1].settings[TERN_UDP_PORT_MIN].integer = taken;
    ranks[1].settings[TERN_UDP_PORT_RANGE].integer = 1;
    assert_false(rank_open(&ranks[1]));
    assert_contains(ranks[1].failure.text, "raise btl_udp_port_range");

    ranks[1].settings[TERN_UDP_PORT_RANGE].integer = 50;
    assert_true(rank_open(&ranks[1]));
    assert_in_range(ntohs(ranks[1].port->card.port), taken + 1, taken + 49);

    /* The hotline shares the number with nobody else. */
    ranks[0].to[1] = (series_t){.least_bytes = 40000, .most_bytes = 40000, .count = 300};
    STEP_UNTIL(ranks[0].port->hotline.fd >= 0);
    tern_sockaddr_t address;
    socklen_t length = tern_udp_target_address(&rank_peer(&ranks[1], 0)->paths[0].target, &address);
    int intruder = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(setsockopt(intruder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_int_equal(bind(intruder, &address.any, length), -1);
    close(intruder);
}

static void each_port_draws_its_own_key(TERN_UNUSED void **state)
{
    ranks_open(2);
    assert_int_not_equal(ranks[0].port->card.key, ranks[1].port->card.key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subnets_are_read_strictly),
        RANKS_TEST(malformed_list_is_refused),
        RANKS_TEST(list_that_matches_nothing_leaves_loopback),
        RANKS_TEST(port_range_is_kept_to),
        RANKS_TEST(each_port_draws_its_own_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
