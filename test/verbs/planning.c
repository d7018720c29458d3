/* The decisions that need no device, among them those that only real hardware would call for. */
#include "opal/mca/btl/verbs/memory.h"
#include "opal/mca/btl/verbs/peer.h"
#include "opal/mca/btl/verbs/ring.h"
#include "opal/mca/btl/verbs/site.h"
#include "opal/runtime/deaths.h"
#include "test/udp/messages.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* These stand in for the launcher, and for an old kernel with one iWARP device. */
static uint32_t dead_rank;
static unsigned fork_inits;
static struct ibv_device iwarp = {.name = "iw0", .transport_type = IBV_TRANSPORT_IWARP};

void tern_deaths_watch(void)
{
    dead_rank = 0;
}

bool tern_deaths_happened(void)
{
    return dead_rank != 0;
}

bool tern_deaths_include(uint32_t rank)
{
    return rank == dead_rank;
}

struct ibv_device **(ibv_get_device_list)(TERN_UNUSED int *num_devices)
{
    static struct ibv_device *devices[] = {&iwarp, NULL};
    return devices;
}

void ibv_free_device_list(struct ibv_device **list)
{
    assert_ptr_equal(*list, &iwarp);
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_DISABLED;
}

int ibv_fork_init(void)
{
    fork_inits++;
    return 0;
}

static void refusing_every_device_leaves_forks_alone(TERN_UNUSED void **state)
{
    tern_value_t settings[TERN_VERBS_PARAM_COUNT];
    tern_params_set_defaults(&tern_verbs_params, settings);
    tern_verbs_device_t device = {0};
    tern_reason_t why = {0};
    assert_false(tern_verbs_device_open(&device, settings, NULL, &why));
    assert_non_null(strstr(why.text, "iw0 is neither"));
    assert_int_equal(fork_inits, 0);
}

static void fabric_hardware_is_recognised(TERN_UNUSED void **state)
{
    static const char *const OTHERS[] = {"dev",
                                         "dev/infiniband",
                                         "sys",
                                         "sys/bus",
                                         "sys/bus/pci",
                                         "sys/bus/pci/drivers",
                                         "sys/bus/pci/drivers/efa",
                                         "sys/bus/pci/drivers/efa/bind"};
    static const char *const DEVICES[] = {"dev/hfi1_0", "dev/cxi1",
                                          "sys/bus/pci/drivers/efa/0000:00:06.0"};
    char root[] = "/tmp/tern-verbs-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    for (size_t i = 0; i < TERN_COUNT(OTHERS); i++)
        assert_int_equal(mkdir(OTHERS[i], S_IRWXU), 0);
    assert_false(tern_verbs_finds_fabric_hardware(root));
    for (size_t i = 0; i < TERN_COUNT(DEVICES); i++) {
        assert_int_equal(mkdir(DEVICES[i], S_IRWXU), 0);
        assert_true(tern_verbs_finds_fabric_hardware(root));
        rmdir(DEVICES[i]);
    }
    for (size_t i = TERN_COUNT(OTHERS); i > 0; i--)
        rmdir(OTHERS[i - 1]);
    assert_int_equal(chdir("/"), 0);
    rmdir(root);
}

/* A port with one peer and no device. In datagram mode, calling the peer leaves it DECLINED. */
static struct {
    tern_value_t settings[TERN_VERBS_PARAM_COUNT];
    struct ibv_context context;
    tern_port_host_t host;
    tern_verbs_port_t port;
    tern_verbs_peer_t peer;
    tern_reason_t failure;
} rig;

static void note_failure(TERN_UNUSED void *context, const char *cause)
{
    tern_reason_add(&rig.failure, "%s", cause);
}

static int open_rig(TERN_UNUSED void **state)
{
    memset(&rig, 0, sizeof rig);
    tern_params_set_defaults(&tern_verbs_params, rig.settings);
    rig.context.device = &iwarp;
    rig.host.fail = note_failure;
    rig.port.host = &rig.host;
    rig.port.settings = rig.settings;
    rig.port.mode = TERN_VERBS_DATAGRAM;
    rig.port.device.context = &rig.context;
    rig.peer.endpoint.port = &rig.port.base;
    tern_list_init(&rig.port.ready);
    tern_list_init(&rig.peer.ready);
    assert_true(tern_map_reserve(&rig.port.peers));
    tern_map_put(&rig.port.peers, 1, &rig.peer);
    return 0;
}

static int close_rig(TERN_UNUSED void **state)
{
    tern_map_clear(&rig.port.peers);
    return 0;
}

static void a_death_fails_only_that_rank_of_this_job(TERN_UNUSED void **state)
{
    dead_rank = 7;
    rig.peer.name.process = 6;
    tern_verbs_check_deaths(&rig.port);
    rig.peer.name.process = UINT64_C(1) << 32 | 7;
    tern_verbs_check_deaths(&rig.port);
    assert_int_equal(rig.peer.stage, TERN_VERBS_UNASKED);
    rig.peer.name.process = 7;
    tern_verbs_check_deaths(&rig.port);
    assert_int_equal(rig.peer.stage, TERN_VERBS_GONE);
    assert_true(strstr(rig.failure.text, "rank 7") && strstr(rig.failure.text, "has died"));
}

static bool is_called_after(unsigned messages)
{
    while (messages--)
        tern_verbs_count_message(&rig.peer);
    return rig.peer.stage != TERN_VERBS_UNASKED;
}

static void a_trickle_is_never_busy(TERN_UNUSED void **state)
{
    for (int second = 0; second < 100; second++) {
        assert_false(is_called_after(10));
        tern_verbs_halve_message_counts(&rig.port);
    }
    assert_true(is_called_after(32));
}

static void short_messages_leave_a_quarter_of_the_connections(TERN_UNUSED void **state)
{
    rig.port.connections.count = 48;
    assert_false(is_called_after(100));
    rig.port.connections.count = 47;
    assert_true(is_called_after(1));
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
        cmocka_unit_test(refusing_every_device_leaves_forks_alone),
        cmocka_unit_test(fabric_hardware_is_recognised),
        cmocka_unit_test_setup_teardown(a_death_fails_only_that_rank_of_this_job, open_rig,
                                        close_rig),
        cmocka_unit_test_setup_teardown(a_trickle_is_never_busy, open_rig, close_rig),
        cmocka_unit_test_setup_teardown(short_messages_leave_a_quarter_of_the_connections, open_rig,
                                        close_rig),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
