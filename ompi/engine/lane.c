#include "ompi/engine/lane.h"

#include "ompi/engine/context.h"
#include "ompi/engine/deliver.h"
#include "ompi/engine/direct.h"
#include "ompi/engine/flow.h"
#include "ompi/engine/fragment.h"
#include "ompi/engine/loopback.h"
#include "ompi/engine/receive.h"
#include "ompi/engine/send.h"
#include "opal/runtime/clock.h"
#include "opal/runtime/topology.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NOTICES_PER_SLAB = 1024
};

static void port_failed(void *context, const char *cause)
{
    tern_lane_fail(context, TERN_UNREACHABLE, "%s", cause);
}

static void port_alerted(void *context)
{
    tern_lane_t *lane = context;
    lane->host.alert();
}

tern_lane_t *tern_lane_create(const tern_lane_host_t *host, const tern_name_t *name, bool biased)
{
    tern_lane_t *lane =
        aligned_alloc(TERN_CACHE_PAIR, tern_round_up(sizeof *lane, TERN_CACHE_PAIR));
    if (!lane)
        return NULL;
    *lane = (tern_lane_t){
        .finished_tail = &lane->finished,
        .latest_context = &tern_no_context,
        .uncached_bytes = tern_topology_last_cache_bytes(host->topology) / 2,
        .host = *host,
        .port_host =
            {
                .context = lane,
                .name = *name,
                .log = host->log,
                .topology = host->topology,
                .local_processes = host->local_processes,
                .admit = tern_peer_admit,
                .deliver = tern_deliver,
                .deliver_records = tern_deliver_records,
                .fail = port_failed,
                .alert = port_alerted,
            },
    };
    tern_lock_init(&lane->lock, biased);
    tern_list_init(&lane->busy_peers);
    tern_free_list_init(&lane->notices, &(tern_free_list_config_t){
                                            .item_bytes = sizeof(tern_notice_t),
                                            .initial = NOTICES_PER_SLAB,
                                            .increment = NOTICES_PER_SLAB,
                                            .maximum = SIZE_MAX,
                                        });
    tern_fragments_init(lane);
    tern_flow_init(lane);
    tern_directs_init(lane);
    return lane;
}

void tern_lane_add_port(tern_lane_t *lane, tern_port_t *port)
{
    lane->ports[lane->port_count++] = port;
}

void tern_lane_destroy(tern_lane_t *lane)
{
    /* Their fragments may hold regions of the ports. */
    tern_contexts_destroy(lane);
    for (unsigned i = 0; i < lane->port_count; i++)
        lane->ports[i]->close(lane->ports[i]);
    tern_peers_destroy(lane);
    tern_loopback_destroy(lane->loopback);
    tern_free_list_destroy(&lane->requests);
    tern_free_list_destroy(&lane->fragments);
    tern_free_list_destroy(&lane->notices);
    tern_free_list_destroy(&lane->directs);
    tern_buckets_destroy(&lane->buckets);
    free(lane);
}

/* Memory goes back about once a second, so that a burst that repeats finds it still there. */
static void trim(tern_lane_t *lane)
{
    tern_contexts_trim(lane);
    /* A single thread recycles requests without the lock. */
    if (!lane->unattended)
        tern_free_list_trim(&lane->requests);
    tern_free_list_trim(&lane->fragments);
    tern_free_list_trim(&lane->notices);
    tern_free_list_trim(&lane->directs);
    tern_buckets_trim(&lane->buckets);
    TERN_EACH_PEER (peer, lane) {
        tern_map_trim(&peer->offered);
        tern_map_trim(&peer->inbound);
    }
}

void tern_lane_tend(tern_lane_t *lane, uint64_t now_ns)
{
    atomic_store_explicit(&lane->tend_due, false, memory_order_relaxed);
    for (unsigned i = 0; i < lane->port_count; i++)
        lane->ports[i]->tend(lane->ports[i], now_ns);
    tern_flow_tend(lane, !lane->unattended && lane->tended_ns ? now_ns - lane->tended_ns : 0);
    if (now_ns / TERN_SECOND != lane->tended_ns / TERN_SECOND)
        trim(lane);
    lane->tended_ns = now_ns;
}

void tern_lane_tend_now(tern_lane_t *lane)
{
    tern_lane_tend(lane, tern_now_ns());
}

void tern_lane_fail(tern_lane_t *lane, tern_op_state_t error, const char *format, ...)
{
    if (lane->failure)
        return;
    tern_reason_t cause;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    tern_log(lane->host.log, TERN_LOG_ALWAYS, "%s", cause.text);

    /* The caller may be in the middle of any queue, so the operations are ended later. */
    lane->failure = error;
    lane->sweep_due = true;
    /* The fast paths do not look at `failure`. */
    tern_lock_forbid_shortcuts(&lane->lock);
    lane->latest_context = &tern_no_context;
}

static void sweep(tern_lane_t *lane)
{
    lane->sweep_due = false;
    tern_receives_fail(lane);
    TERN_EACH_PEER (peer, lane) {
        tern_sends_fail(peer);
        tern_peer_mark_busy(peer);
    }
}

int tern_lane_flush(tern_lane_t *lane)
{
    int sent = 0;
    TERN_LIST_EACH (link, &lane->busy_peers)
        sent += tern_peer_flush(TERN_CONTAINER(link, tern_peer_t, busy));
    if (lane->sweep_due) {
        sweep(lane);
        sent++;
    }
    return sent;
}
