/* Opening, tending and closing a port. */
#include "opal/mca/btl/fabric/port.h"

#include "opal/runtime/deaths.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUEUE_ENTRIES = 4096
};

static void report(tern_port_t *base)
{
    fabric_port_t *port = fabric_port_of(base);
    const fabric_stats_t *stats = &port->stats;
    port->has_reported = true;
    if (!port->peers.count && port->host->name.lane)
        return;
    tern_log(port->host->log, TERN_LOG_ALWAYS,
             "fabric lane %u: provider=%s domain=%s peers=%zu messages_sent=%" PRIu64
             " packets_sent=%" PRIu64 " packets_injected=%" PRIu64 " bytes_sent=%" PRIu64
             " packets_received=%" PRIu64 " packets_reordered=%" PRIu64 " strays=%" PRIu64
             " retries=%" PRIu64 " reads=%" PRIu64 " writes=%" PRIu64 " rma_bytes=%" PRIu64
             " rma_failures=%" PRIu64 " registrations=%" PRIu64 " cache_hits=%" PRIu64,
             port->host->name.lane, port->card.provider, port->info->domain_attr->name,
             port->peers.count, stats->messages_sent, stats->packets_sent, stats->packets_injected,
             stats->bytes_sent, stats->packets_received, stats->packets_reordered, stats->strays,
             stats->retries, stats->reads, stats->writes, stats->rma_bytes, stats->rma_failures,
             port->registrations.pins, port->registrations.hits);
}

static void tend(tern_port_t *base, uint64_t now_ns)
{
    fabric_port_t *port = fabric_port_of(base);
    port->base.calls_to_skip = 0;
    if (!port->wanted_help) {
        atomic_store_explicit(&base->patience_ns, 0, memory_order_relaxed);
        fabric_packets_trim(port);
    }
    port->wanted_help = false;
    tern_registrations_sweep(&port->registrations);
    fabric_watch(port, now_ns);
}

#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0)

/* Where registrations are bound to the endpoint, a provider may want either closed first. */
static bool close_endpoint_and_registrations(fabric_port_t *port)
{
    const bool is_closed = CLOSE(port->endpoint) == FI_SUCCESS;
    tern_registrations_destroy(&port->registrations);
    fabric_packets_unregister(port);
    fabric_unregister(port->receive_registration);
    return is_closed || CLOSE(port->endpoint) == FI_SUCCESS;
}

/* Closing the endpoint is what ends the provider's use of posted memory. */
static void destroy(fabric_port_t *port)
{
    if (!close_endpoint_and_registrations(port)) {
        tern_log(port->host->log, TERN_LOG_SUMMARY,
                 "fabric cannot close provider %s's endpoint, and leaves its buffers allocated",
                 port->card.provider);
        return;
    }
    TERN_MAP_EACH (slot, &port->peers) {
        fabric_peer_silence(slot->value, FABRIC_LEFT);
        free(slot->value);
    }
    tern_map_clear(&port->peers);
    tern_map_clear(&port->hosts);
    fabric_packets_destroy(port);
    fabric_buffers_destroy(port);
    fabric_deferred_destroy(port);
    CLOSE(port->queue);
    CLOSE(port->addresses);
    CLOSE(port->domain);
    CLOSE(port->fabric);
    fi_freeinfo(port->info);
    free(port);
}

static void close_port(tern_port_t *base)
{
    fabric_port_t *port = fabric_port_of(base);
    fabric_linger(port);
    if (port->settings[TERN_FABRIC_STATS].flag && !port->has_reported)
        report(base);
    destroy(port);
}

static bool succeeds(int result, const char *step, tern_reason_t *why)
{
    if (result)
        tern_reason_add(why, "cannot %s (%s)", step, fi_strerror(-result));
    return !result;
}

static bool enable_endpoint(fabric_port_t *port, tern_reason_t *why)
{
    const int result = fi_enable(port->endpoint);
    if (!succeeds(result, "enable its endpoint", why) && strstr(port->card.provider, "ofi_rxm"))
        tern_reason_add(why, "if the device's completion queues are small, set FI_UNIVERSE_SIZE "
                             "to the number of peers");
    return !result;
}

/* The provider reads its variable only now. A value of the user's stays. */
static int make_endpoint(fabric_port_t *port)
{
    const char *variable = port->profile->packet_variable;
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%zu", port->packet_bytes);
    const bool is_lent = variable && !getenv(variable) && setenv(variable, bytes, 1) == 0;
    const int result = fi_endpoint(port->domain, port->info, &port->endpoint, NULL);
    if (is_lent)
        unsetenv(variable);
    return result;
}

/* With a descriptor to sleep on, if the provider has one. */
static int make_queue(fabric_port_t *port)
{
    struct fi_cq_attr queue = {
        .size = QUEUE_ENTRIES, .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(port->domain, &queue, &port->queue, NULL) == FI_SUCCESS) {
        fi_control(&port->queue->fid, FI_GETWAIT, &port->base.wait_fd);
        return FI_SUCCESS;
    }
    queue.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(port->domain, &queue, &port->queue, NULL);
}

static bool open_endpoint(fabric_port_t *port, tern_reason_t *why)
{
    struct fi_info *info = port->info;
    struct fi_av_attr addresses = {.type = info->domain_attr->av_type};
    return succeeds(fi_fabric(info->fabric_attr, &port->fabric, NULL), "open its fabric", why) &&
           succeeds(fi_domain(port->fabric, info, &port->domain, NULL), "open its domain", why) &&
           succeeds(fi_av_open(port->domain, &addresses, &port->addresses, NULL),
                    "make an address vector", why) &&
           succeeds(make_queue(port), "make a completion queue", why) &&
           succeeds(make_endpoint(port), "make an endpoint", why) &&
           succeeds(fi_ep_bind(port->endpoint, &port->addresses->fid, 0), "bind its address vector",
                    why) &&
           succeeds(fi_ep_bind(port->endpoint, &port->queue->fid, FI_TRANSMIT | FI_RECV),
                    "bind its completion queue", why);
}

static size_t setting_or(const fabric_port_t *port, int parameter, size_t automatic)
{
    return port->settings[parameter].integer ? (size_t)port->settings[parameter].integer
                                             : automatic;
}

static bool choose_sizes(fabric_port_t *port, tern_reason_t *why)
{
    const size_t cap_bytes = port->info->ep_attr->max_msg_size;
    if (cap_bytes < FABRIC_MIN_PACKET_BYTES) {
        tern_reason_add(why, "its messages hold only %zu bytes", cap_bytes);
        return false;
    }
    port->packet_bytes =
        tern_clamp(setting_or(port, TERN_FABRIC_PACKET_SIZE, port->profile->packet_bytes),
                   FABRIC_MIN_PACKET_BYTES, cap_bytes);
    port->inject_bytes = port->profile->queues_injected ? 0 : port->info->tx_attr->inject_size;
    port->depth = (unsigned)port->settings[TERN_FABRIC_DEPTH].integer;
    const size_t body_bytes = port->packet_bytes - sizeof(fabric_head_t) - sizeof(fabric_record_t);
    port->base.limits = (tern_port_limits_t){
        .max_message_bytes = body_bytes,
        .eager_bytes = setting_or(port, TERN_FABRIC_EAGER_LIMIT, port->profile->eager_bytes),
        .lead_bytes = port->profile->lead_bytes,
        .piece_bytes = body_bytes,
    };
    port->rma.min_bytes = setting_or(port, TERN_FABRIC_RMA_MIN, port->profile->rma_min_bytes);
    port->rma.max_bytes = tern_min((size_t)port->settings[TERN_FABRIC_RMA_MAX].integer, cap_bytes);
    return true;
}

static void share_buffers_if_possible(fabric_port_t *port)
{
    port->shares_buffers = port->settings[TERN_FABRIC_MULTI_RECEIVE].flag &&
                           port->info->caps & FI_MULTI_RECV &&
                           fi_version() >= port->profile->multi_receive_since &&
                           fi_setopt(&port->endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
                                     &port->packet_bytes, sizeof port->packet_bytes) == FI_SUCCESS;
}

static bool start(fabric_port_t *port, tern_reason_t *why)
{
    if (!choose_sizes(port, why) || !open_endpoint(port, why))
        return false;
    share_buffers_if_possible(port);
    if (!enable_endpoint(port, why) || !fabric_write_card(port, why) ||
        !fabric_packets_init(port, why) || !fabric_buffers_init(port, why))
        return false;
    fabric_memory_init(port);
    if (!port->host->name.lane)
        tern_log(port->host->log, TERN_LOG_DETAIL,
                 "fabric uses provider %s on %s, of libfabric %u.%u: packets of %zu bytes, %s "
                 "multi-receive, %s RMA",
                 port->card.provider, port->info->domain_attr->name, FI_MAJOR(fi_version()),
                 FI_MINOR(fi_version()), port->packet_bytes,
                 port->shares_buffers ? "with" : "without", port->base.rma ? "with" : "without");
    return true;
}

static tern_port_t *open_offer(const struct fi_info *offer, const tern_port_host_t *host,
                               const tern_value_t *settings, tern_reason_t *why)
{
    fabric_port_t *port = calloc(1, sizeof *port);
    if (!port || !(port->info = fi_dupinfo(offer))) {
        free(port);
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    port->base = (tern_port_t){
        .progress = fabric_progress,
        .tend = tend,
        .prepare_wait = fabric_prepare_wait,
        .wait_fd = -1,
        .connect = fabric_connect,
        .report = report,
        .close = close_port,
    };
    port->host = host;
    port->settings = settings;
    port->profile = fabric_profile_of(offer);
    port->unbatched = 1;
    strncpy(port->card.provider, offer->fabric_attr->prov_name, sizeof port->card.provider - 1);
    tern_link_t *lists[] = {&port->watched,      &port->waiting,           &port->spare_packets,
                            &port->used_packets, &port->abandoned_packets, &port->unposted_buffers,
                            &port->deferred};
    for (size_t i = 0; i < TERN_COUNT(lists); i++)
        tern_list_init(lists[i]);
    tern_registrations_init(&port->registrations, &(tern_registrations_config_t){0});
    if (start(port, why))
        return &port->base;
    destroy(port);
    return NULL;
}

TERN_EXPORT tern_port_open_t tern_btl_libfabric_open;

tern_port_t *tern_btl_libfabric_open(const tern_port_host_t *host, const tern_value_t *settings,
                                     tern_reason_t *why)
{
    fabric_forbid_memory_hooks();
    tern_port_t *port = fabric_open_best(open_offer, host, settings, why);
    if (port)
        tern_deaths_watch();
    return port;
}
