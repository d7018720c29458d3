/* The decisions that need no device, among them those that only real hardware would call for. */
#include "opal/mca/btl/verbs/memory.h"
#include "opal/mca/btl/verbs/ring.h"
#include "opal/mca/btl/verbs/site.h"
#include "test/udp/messages.h"

#include <arpa/inet.h>

static tern_verbs_site_t site_at(enum ibv_gid_type type, const char *gid)
{
    struct ibv_gid_entry entry = {.gid_type = type};
    assert_int_equal(inet_pton(AF_INET6, gid, entry.gid.raw), 1);
    tern_verbs_site_t site = {.network = tern_verbs_network_of(&entry),
                              .pkey = 0xffff,
                              .needs_global_header = type != IBV_GID_TYPE_IB};
    memcpy(site.gid, entry.gid.raw, sizeof site.gid);
    return site;
}

static void outlets_rank_by_network_then_speed_then_nearness(TERN_UNUSED void **state)
{
    const tern_verbs_site_t infiniband = site_at(IBV_GID_TYPE_IB, "fe80::1");
    const tern_verbs_outlet_t rising[] = {
        {site_at(IBV_GID_TYPE_ROCE_V1, "::ffff:192.0.2.1"), .megabits = 400000, .is_near = true},
        {site_at(IBV_GID_TYPE_ROCE_V2, "fe80::1"), .megabits = 100000},
        {site_at(IBV_GID_TYPE_ROCE_V2, "2001:db8::1"), .megabits = 100000},
        {site_at(IBV_GID_TYPE_ROCE_V2, "::ffff:192.0.2.1"), .megabits = 100000},
        {infiniband, .megabits = 56000, .is_near = true},
        {infiniband, .megabits = 100000},
        {infiniband, .megabits = 100000, .is_near = true},
    };
    for (size_t a = 0; a < TERN_COUNT(rising); a++)
        for (size_t b = 0; b < TERN_COUNT(rising); b++)
            assert_int_equal(tern_verbs_outlet_is_better(&rising[a], &rising[b]), a > b);
}

static unsigned megabits(uint8_t width, uint8_t speed)
{
    return tern_verbs_megabits(
        &(struct ibv_port_attr){.active_width = width, .active_speed = speed});
}

static void link_speeds_are_decoded(TERN_UNUSED void **state)
{
    assert_int_equal(megabits(1, 1), 2500);     /* 1X SDR */
    assert_int_equal(megabits(2, 16), 56000);   /* 4X FDR */
    assert_int_equal(megabits(16, 64), 100000); /* 2X HDR */
    assert_int_equal(megabits(2, 128), 400000); /* 4X NDR */
}

static void infiniband_goes_by_lid_and_roce_by_gid(TERN_UNUSED void **state)
{
    tern_verbs_outlet_t from = {site_at(IBV_GID_TYPE_IB, "fe80::1"), .port = 2, .gid_index = 3,
                                .service_level = 5, .traffic_class = 104};
    tern_verbs_site_t to = site_at(IBV_GID_TYPE_IB, "fe80::2");
    to.lid = 77;
    struct ibv_ah_attr path = tern_verbs_path(&from, &to);
    assert_true(!path.is_global && path.dlid == 77 && path.sl == 5 && path.port_num == 2);
    to.needs_global_header = true;
    assert_true(tern_verbs_path(&from, &to).is_global);

    from.site = site_at(IBV_GID_TYPE_ROCE_V2, "::ffff:192.0.2.1");
    to = site_at(IBV_GID_TYPE_ROCE_V2, "::ffff:198.51.100.1");
    path = tern_verbs_path(&from, &to);
    assert_true(path.is_global && path.grh.sgid_index == 3 && path.grh.traffic_class == 104);
    assert_true(path.grh.hop_limit > 1);
    assert_memory_equal(path.grh.dgid.raw, to.gid, sizeof to.gid);
    assert_null(tern_verbs_sites_conflict(&from.site, &to));
}

static void assert_conflict(tern_verbs_site_t a, tern_verbs_site_t b, const char *word)
{
    const char *conflict = tern_verbs_sites_conflict(&a, &b);
    assert_true(conflict && strstr(conflict, word));
}

static void sites_that_cannot_talk_are_told_apart(TERN_UNUSED void **state)
{
    const tern_verbs_site_t full = site_at(IBV_GID_TYPE_IB, "fe80::1");
    assert_conflict(full, site_at(IBV_GID_TYPE_ROCE_V2, "fe80::2"), "kinds of network");
    assert_conflict(full, site_at(IBV_GID_TYPE_IB, "fec0::2"), "subnets");
    tern_verbs_site_t other = site_at(IBV_GID_TYPE_IB, "fe80::2");
    other.pkey = 0x8001;
    assert_conflict(full, other, "partitions");
    other.pkey = 0x7fff;
    assert_null(tern_verbs_sites_conflict(&full, &other));
    assert_conflict(other, other, "full member");
}

static void plans_fit_the_locked_memory_limit(TERN_UNUSED void **state)
{
    tern_value_t settings[TERN_VERBS_PARAM_COUNT];
    tern_params_set_defaults(&tern_verbs_params, settings);
    for (size_t limit = 64 * TERN_KIB; limit < TERN_GIB; limit += limit / 3) {
        const tern_verbs_sizes_t sizes = tern_verbs_plan(settings, TERN_VERBS_MAX_MTU, limit);
        assert_true(sizes.datagram_ring_bytes + sizes.ring_bytes +
                        sizes.datagram_receives * sizes.datagram_buffer_bytes +
                        sizes.shared_receives * sizes.buffer_bytes <=
                    limit);
        assert_in_range(sizes.message_bytes + TERN_MAX_RECORD_PREFIX, TERN_VERBS_MIN_MESSAGE_BYTES,
                        tern_min(sizes.buffer_bytes, sizes.ring_bytes / 4));
        assert_int_equal(sizes.ring_bytes & (sizes.ring_bytes - 1), 0);
        assert_int_equal(sizes.segment_bytes % TERN_CACHE_LINE, 0);
    }
    const tern_verbs_sizes_t sizes = tern_verbs_plan(settings, TERN_VERBS_MAX_MTU, SIZE_MAX);
    assert_int_equal(sizes.ring_bytes, settings[TERN_VERBS_RING_SIZE].integer);
    assert_int_equal(sizes.shared_receives, settings[TERN_VERBS_SHARED_RECEIVES].integer);
}

static void ring_pieces_are_contiguous_and_aligned(TERN_UNUSED void **state)
{
    char memory[256];
    tern_verbs_ring_t ring = {memory, sizeof memory, .head = 130, .tail = 50};
    assert_ptr_equal(tern_verbs_ring_room(&ring, 126, 1), memory + 130);
    assert_null(tern_verbs_ring_room(&ring, 127, 1));
    assert_ptr_equal(tern_verbs_ring_room(&ring, 64, 64), memory + 192);
    ring.tail = 65;
    assert_ptr_equal(tern_verbs_ring_room(&ring, 65, 1), memory);
    assert_null(tern_verbs_ring_room(&ring, 66, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outlets_rank_by_network_then_speed_then_nearness),
        cmocka_unit_test(link_speeds_are_decoded),
        cmocka_unit_test(infiniband_goes_by_lid_and_roce_by_gid),
        cmocka_unit_test(sites_that_cannot_talk_are_told_apart),
        cmocka_unit_test(plans_fit_the_locked_memory_limit),
        cmocka_unit_test(ring_pieces_are_contiguous_and_aligned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
