/* Opening, tending and closing a port. */
#include "opal/mca/btl/verbs/peer.h"
#include "opal/runtime/deaths.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MOST_READS = 16,
    CHANNEL_DEPTH = 64,
    CHANNEL_POOL_BYTES = 16 << 20,
};

tern_verbs_queue_config_t tern_verbs_queue_defaults(tern_verbs_port_t *port)
{
    return (tern_verbs_queue_config_t){
        .device = &port->device,
        .depth = tern_verbs_setting(port, TERN_VERBS_DEPTH),
        .inline_bytes = tern_verbs_setting(port, TERN_VERBS_INLINE_SIZE),
        .outcomes = &port->outcomes,
    };
}

void tern_verbs_note_shortage(const tern_verbs_port_t *port, int error, const char *consequence)
{
    static atomic_bool limit_was_named;
    if (limit_was_named && port->host->log->verbosity < TERN_LOG_DETAIL)
        return;
    tern_reason_t why = {0};
    const bool is_news =
        tern_verbs_explain_error(error, &why) && !atomic_exchange(&limit_was_named, true);
    tern_log(port->host->log, is_news ? TERN_LOG_ALWAYS : TERN_LOG_DETAIL,
             "verbs on host %s %s: %s", port->card.host, consequence, why.text);
}

static tern_endpoint_t *connect_port(tern_port_t *base, const tern_name_t *name,
                                     const void *address, size_t address_bytes, tern_reason_t *why)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    tern_verbs_card_t card = {0};
    memcpy(&card, address, tern_min(address_bytes, sizeof card));
    if (address_bytes != sizeof card || !tern_verbs_card_is_sound(&card)) {
        tern_reason_add(why,
                        "its address is unreadable; run the same release of Tern on every host");
        return NULL;
    }
    if (!port->host->named && !port->is_receiving && !tern_map_get(&port->peers, card.key) &&
        !tern_verbs_route_prove(port, &card, why))
        return NULL;
    tern_verbs_peer_t *peer = tern_verbs_peer_meet(port, name, &card, why);
    if (!peer)
        return NULL;
    tern_verbs_peer_wake(peer);
    return &peer->endpoint;
}

static void tend(tern_port_t *base, uint64_t now_ns)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    port->base.calls_to_skip = 0;
    if (!port->wanted_help)
        atomic_store_explicit(&base->patience_ns, 0, memory_order_relaxed);
    port->wanted_help = false;
    if (!port->peers.count)
        return;
    tern_verbs_check_health(port);
    tern_verbs_check_deaths(port);
    tern_registrations_sweep(&port->registrations);
    if (now_ns >= port->trimmed_ns + TERN_SECOND) {
        tern_channel_group_trim(&port->group);
        tern_verbs_halve_message_counts(port);
        port->trimmed_ns = now_ns;
    }
}

static void report(tern_port_t *base)
{
    const tern_verbs_port_t *port = tern_verbs_port_of(base);
    const tern_verbs_counts_t *counts = &port->device.counts;
    const tern_reliable_stats_t *channels = &port->group.stats;
    tern_log(port->host->log, TERN_LOG_ALWAYS,
             "verbs lane %u: peers=%zu connections=%zu address_handles=%zu work_requests=%" PRIu64
             " doorbells=%" PRIu64 " completions=%" PRIu64 " datagrams=%" PRIu64 " reads=%" PRIu64
             " writes=%" PRIu64 " staged_segments=%" PRIu64 " copied_bytes=%" PRIu64
             " receives=%" PRIu64 " receive_doorbells=%" PRIu64 " received_bytes=%" PRIu64
             " registrations=%" PRIu64 " cache_hits=%" PRIu64 " retransmissions=%" PRIu64
             " probes=%" PRIu64 " strays=%" PRIu64 " malformed=%" PRIu64,
             port->host->name.lane, port->peers.count, port->connections.count, port->routes.count,
             counts->work_requests, counts->doorbells, counts->completions, counts->datagrams,
             counts->reads, counts->writes, counts->staged_segments, counts->copied_bytes,
             counts->receives, counts->receive_doorbells, counts->received_bytes,
             port->registrations.pins, port->registrations.hits, channels->retransmissions,
             channels->probes, channels->strays, channels->malformed);
}

static void destroy(tern_verbs_port_t *port)
{
    TERN_MAP_EACH (slot, &port->peers) {
        tern_verbs_connection_destroy(slot->value);
        free(slot->value);
    }
    tern_map_clear(&port->peers);
    tern_map_clear(&port->connections);
    if (port->base.rma)
        tern_registrations_destroy(&port->registrations);
    tern_verbs_shared_pool_close(port);
    tern_verbs_queue_close(&port->datagrams);
    tern_verbs_pool_close(&port->datagram_pool);
    tern_verbs_routes_destroy(port);
    tern_channel_group_destroy(&port->group);
    tern_verbs_device_close(&port->device);
    free(port);
}

static void close_port(tern_port_t *base)
{
    tern_verbs_port_t *port = tern_verbs_port_of(base);
    if (port->settings[TERN_VERBS_STATS].flag && (port->peers.count || !port->host->name.lane))
        report(base);
    tern_verbs_leave(port);
    destroy(port);
}

static bool read_mode(tern_verbs_port_t *port, tern_reason_t *why)
{
    static const char *const NAMES[] = {[TERN_VERBS_AUTO] = "auto",
                                        [TERN_VERBS_CONNECTED] = "connected",
                                        [TERN_VERBS_DATAGRAM] = "datagram"};
    const char *name = port->settings[TERN_VERBS_MODE].text;
    for (port->mode = 0; port->mode < TERN_COUNT(NAMES); port->mode++)
        if (!name || strcmp(name, NAMES[port->mode]) == 0)
            return true;
    tern_reason_add(why, "btl_verbs_mode is '%s', and must be auto, connected or datagram", name);
    return false;
}

static size_t read_depth(const tern_verbs_device_t *device)
{
    return tern_min(MOST_READS, tern_min((size_t)device->limits.max_qp_rd_atom,
                                         (size_t)device->limits.max_qp_init_rd_atom));
}

static bool fit_mode_to_device(tern_verbs_port_t *port, tern_reason_t *why)
{
    if (port->device.limits.max_srq && read_depth(&port->device))
        return true;
    if (port->mode != TERN_VERBS_CONNECTED) {
        port->mode = TERN_VERBS_DATAGRAM;
        return true;
    }
    tern_reason_add(why, "%s lacks shared receive queues or RDMA reads; leave btl_verbs_mode unset",
                    tern_verbs_device_name(&port->device));
    return false;
}

static bool open_datagrams(tern_verbs_port_t *port, tern_reason_t *why)
{
    const tern_verbs_site_t *site = &port->device.outlet.site;
    port->sizes = tern_verbs_plan(port->settings, site->mtu_bytes,
                                  tern_verbs_lock_limit() / port->host->name.lane_count);
    tern_verbs_card_t *card = &port->card;
    if (!tern_verbs_datagrams_open(port) || getentropy(&card->key, sizeof card->key)) {
        const int error = errno;
        tern_reason_add(why, "cannot make a datagram queue pair on %s",
                        tern_verbs_device_name(&port->device));
        tern_verbs_explain_error(error, why);
        return false;
    }
    card->site = *site;
    card->datagram_qp = port->datagrams.qp->qp_num;
    card->window_bytes = (uint32_t)(port->sizes.datagram_receives / 2 * site->mtu_bytes);
    card->buffer_bytes = (uint32_t)port->sizes.buffer_bytes;
    card->read_depth = (uint16_t)read_depth(&port->device);
    card->version = TERN_WIRE_VERSION;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    memcpy(card->host, host, sizeof card->host - 1);
    tern_channel_group_init(&port->group, &(tern_channel_config_t){
                                              .envelope_bytes = sizeof(tern_verbs_envelope_t),
                                              .window_bytes = card->window_bytes,
                                              .pool_bytes = CHANNEL_POOL_BYTES,
                                              .depth = CHANNEL_DEPTH,
                                          });
    return true;
}

static void offer_services(tern_verbs_port_t *port)
{
    const size_t eager_bytes = tern_verbs_setting(port, TERN_VERBS_EAGER_LIMIT);
    const bool has_rdma = port->mode != TERN_VERBS_DATAGRAM;
    port->base = (tern_port_t){
        .progress = tern_verbs_progress,
        .tend = tend,
        .prepare_wait = tern_verbs_prepare_wait,
        .wait_fd = port->device.channel->fd,
        .connect = connect_port,
        .close = close_port,
        .report = report,
        .limits = {.max_message_bytes = port->sizes.message_bytes,
                   .eager_bytes = eager_bytes,
                   /* A lead is copied at both ends, which RDMA avoids. */
                   .lead_bytes = has_rdma ? 0 : eager_bytes,
                   .piece_bytes = port->sizes.message_bytes},
        .address = &port->card,
        .address_bytes = sizeof port->card,
    };
    if (has_rdma)
        tern_verbs_rma_init(port);
    if (!port->host->name.lane)
        tern_log(port->host->log, TERN_LOG_DETAIL, "verbs uses port %u of %s, MTU %u, %s",
                 port->device.outlet.port, tern_verbs_device_name(&port->device),
                 port->card.site.mtu_bytes, tern_verbs_site_text(&port->card.site).text);
}

/* Whoever has made one of these settings expects verbs to run. */
static bool was_configured(const tern_verbs_port_t *port)
{
    const tern_value_t *settings = port->settings;
    return port->mode != TERN_VERBS_AUTO || settings[TERN_VERBS_DEVICE].text ||
           settings[TERN_VERBS_PORT].integer || settings[TERN_VERBS_PKEY].integer ||
           settings[TERN_VERBS_GID_INDEX].integer >= 0;
}

/* Verbs is tried first, and would take peers over a management port or Omni-Path's slow verbs. */
static bool yields_to_fabric(const tern_verbs_port_t *port, tern_reason_t *why)
{
    if (port->host->named || was_configured(port) || !tern_verbs_finds_fabric_hardware(""))
        return false;
    tern_reason_add(why, "this host's Omni-Path, Slingshot or EFA device is left to fabric; to use "
                         "verbs all the same, set btl_verbs_device");
    return true;
}

tern_port_t *tern_btl_verbs_open(const tern_port_host_t *host, const tern_value_t *settings,
                                 tern_reason_t *why)
{
    tern_verbs_port_t *port = calloc(1, sizeof *port);
    if (!port) {
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    port->host = host;
    port->settings = settings;
    port->due_ns = TERN_NEVER;
    port->fault_random = tern_name_rank(&host->name) * TERN_MAX_LANES + host->name.lane;
    tern_list_init(&port->ready);
    tern_list_init(&port->timed);
    tern_list_init(&port->active);
    tern_list_init(&port->outcomes);
    if (read_mode(port, why) && !yields_to_fabric(port, why) &&
        tern_verbs_device_open(&port->device, settings, host->topology, why) &&
        fit_mode_to_device(port, why) && open_datagrams(port, why)) {
        offer_services(port);
        tern_deaths_watch();
        return &port->base;
    }
    if (!host->named && !tern_name_rank(&host->name) && was_configured(port))
        tern_log(host->log, TERN_LOG_ALWAYS, "verbs is not used: %s", why->text);
    destroy(port);
    return NULL;
}
