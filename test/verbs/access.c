/* Access to a peer's memory, on the guest's device. */
#include "test/verbs/stations.h"

enum {
    TARGET_BYTES = 1 << 20
};

static _Alignas(TERN_CACHE_LINE) char source[TARGET_BYTES], target[TARGET_BYTES];

static struct {
    tern_rma_t rma;
    size_t filled_bytes;
    uint64_t segments;
    uint64_t posted_before;
    int endings;
    bool succeeded;
} the;

static tern_verbs_counts_t *counts(void)
{
    return &stations[0].port->device.counts;
}

static void done(TERN_UNUSED tern_rma_t *rma, bool succeeded)
{
    the.endings++;
    the.succeeded = succeeded;
}

static void fill(tern_rma_t *rma, void *to, size_t bytes)
{
    assert_int_equal((uintptr_t)to % TERN_CACHE_LINE, 0);
    if (the.segments)
        assert_int_equal((rma->remote.address + the.filled_bytes) % TERN_CACHE_LINE, 0);
    /* Every earlier segment is with the device already. */
    assert_int_equal(counts()->writes - the.posted_before, the.segments++);
    memcpy(to, source + the.filled_bytes, bytes);
    the.filled_bytes += bytes;
}

static tern_region_t *expose(size_t rank, void *base, size_t bytes, unsigned access,
                             tern_remote_t *remote)
{
    tern_port_t *port = &stations[rank].port->base;
    return port->rma->expose(port, base, bytes, access, remote);
}

/* A staged put from rank 0 to rank 1. Returns whether it succeeded. */
static bool put(tern_remote_t remote, size_t bytes)
{
    memset(&the, 0, sizeof the);
    the.posted_before = counts()->writes;
    the.rma = (tern_rma_t){
        .kind = TERN_PUT, .bytes = bytes, .remote = remote, .fill = fill, .done = done};
    AWAIT(stations[0].port->rma.start(&station_peer(0, 1)->endpoint, &the.rma));
    AWAIT(the.endings);
    stations_step();
    assert_int_equal(the.endings, 1);
    return the.succeeded;
}

static void a_staged_put_is_a_pipeline_with_one_completion(TERN_UNUSED void **state)
{
    stations_open(2);
    uint64_t seed = 1;
    for (size_t i = 0; i < TARGET_BYTES; i++)
        source[i] = (char)tern_random(&seed);
    tern_remote_t remote;
    assert_non_null(expose(1, target + 5, TARGET_BYTES - 5, TERN_PEERS_WRITE, &remote));
    assert_true(put(remote, 1));

    const uint64_t completions = counts()->completions;
    assert_true(put(remote, 100000));
    assert_int_equal(the.segments, 7);
    assert_int_equal(counts()->completions - completions, 1);
    assert_memory_equal(target + 5, source, 100000);
    assert_int_equal(target[100005], 0);

    /* Four times the ring, with messages passing it. */
    stations[0].to[1] = (series_t){.most_bytes = 3000, .count = 100};
    assert_true(put(remote, TARGET_BYTES - 5));
    assert_memory_equal(target + 5, source, TARGET_BYTES - 5);
    stations_finish();
    assert_int_equal(stations[0].port->registrations.pins, 0);
}

static void assert_denied(tern_remote_t remote, size_t bytes)
{
    memset(target, 0, 2000);
    memset(source, 1, 2000);
    assert_false(put(remote, bytes));
    assert_failure_says(0, "rank 1 on host guest");
    assert_failure_says(0, "remote access error");
    assert_null(memchr(target, 1, 2000));
}

static void the_byte_after_a_buffer_is_out_of_reach(TERN_UNUSED void **state)
{
    stations_open(2);
    tern_remote_t remote;
    expose(1, target, 1000, TERN_PEERS_WRITE, &remote);
    assert_denied(remote, 1001);
}

static void a_send_buffer_cannot_be_written(TERN_UNUSED void **state)
{
    stations_open(2);
    tern_remote_t remote;
    expose(1, target, 1000, TERN_PEERS_READ, &remote);
    assert_denied(remote, 1000);
}

static void access_ends_with_eviction(TERN_UNUSED void **state)
{
    stations_open(2);
    tern_verbs_port_t *port = stations[1].port;
    tern_remote_t remote;
    port->rma.withdraw(&port->base, expose(1, target, 1000, TERN_PEERS_WRITE, &remote));
    assert_true(put(remote, 1000));
    tern_releases_record(&station_releases, (tern_span_t){remote.address, remote.address + 1});
    AWAIT(!port->registrations.count);
    assert_denied(remote, 1000);
}

static void without_a_connection_an_operation_is_declined(TERN_UNUSED void **state)
{
    stations[1].settings[TERN_VERBS_MAX_CONNECTIONS].integer = 0;
    stations_open(2);
    tern_remote_t remote;
    expose(1, target, 1000, TERN_PEERS_WRITE, &remote);
    assert_false(put(remote, 1000));
    assert_int_equal(the.filled_bytes, 0);
    assert_int_equal(
        stations[0].port->rma.route(&station_peer(0, 1)->endpoint, &remote, &remote, 1000, true),
        TERN_BY_MESSAGES);
    stations_finish();
}

static void an_old_kernel_pins_nothing_unless_told_to(TERN_UNUSED void **state)
{
    stations_open(1);
    tern_remote_t remote;
    stations[0].port->device.survives_fork = false;
    assert_null(expose(0, target, 1000, TERN_PEERS_READ, &remote));
    SET_ALL(PIN_ON_OLD_KERNEL, flag, true);
    assert_non_null(expose(0, target, 1000, TERN_PEERS_READ, &remote));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STATIONS_TEST(a_staged_put_is_a_pipeline_with_one_completion),
        STATIONS_TEST(the_byte_after_a_buffer_is_out_of_reach),
        STATIONS_TEST(a_send_buffer_cannot_be_written),
        STATIONS_TEST(access_ends_with_eviction),
        STATIONS_TEST(without_a_connection_an_operation_is_declined),
        STATIONS_TEST(an_old_kernel_pins_nothing_unless_told_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
