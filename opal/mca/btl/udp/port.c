/* Opening, tending and closing a port. */
#include "opal/mca/btl/udp/peer.h"

#include "opal/runtime/deaths.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    ETHERNET_MTU = 1500,
    /* Two bursts keep a fast link busy while a rendezvous is being answered. */
    LEAD_BURSTS = 2,
};

static const uint64_t IDLE_BEFORE_TRIM_NS = TERN_SECOND;

static tern_endpoint_t *connect_port(tern_port_t *base, const tern_name_t *name,
                                     const void *address, size_t address_bytes, tern_reason_t *why)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    tern_udp_card_t card;
    if (!tern_udp_card_read(address, address_bytes, &card)) {
        tern_reason_add(why,
                        "udp cannot read the address of rank %u; run the same release of Tern "
                        "on every host",
                        tern_name_rank(name));
        return NULL;
    }
    tern_udp_peer_t *peer = tern_udp_peer_meet(port, name, &card, why);
    if (peer && !port->is_receiving) {
        port->heard_ns = port->now_ns = tern_now_ns();
        tern_udp_peer_serve(peer);
        tern_udp_output_flush(&port->output);
    }
    return peer ? &peer->endpoint : NULL;
}

static void report(tern_port_t *base)
{
    const tern_udp_port_t *port = tern_udp_port_of(base);
    char title[32];
    snprintf(title, sizeof title, "udp lane %u:", port->host->name.lane);
    if (port->peers.count || !port->host->name.lane)
        tern_stats_log(&port->group.stats, port->host->log, title);
}

static void tend(tern_port_t *base, uint64_t now_ns)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    port->base.calls_to_skip = 0;
    if (!port->wanted_help)
        atomic_store_explicit(&base->patience_ns, 0, memory_order_relaxed);
    port->wanted_help = false;
    tern_udp_check_deaths(port);

    if (port->heard_ns > port->trimmed_ns && now_ns >= port->heard_ns + IDLE_BEFORE_TRIM_NS) {
        tern_channel_group_trim(&port->group);
        port->trimmed_ns = now_ns;
    }
    uint64_t interval_ns = tern_udp_seconds_ns(port, TERN_UDP_STATS_INTERVAL);
    if (interval_ns && now_ns >= port->stats_since_ns + interval_ns) {
        report(base);
        port->group.stats = (tern_reliable_stats_t){0};
        port->stats_since_ns = now_ns;
    }
}

static void destroy(tern_udp_port_t *port)
{
    TERN_MAP_EACH (slot, &port->peers)
        free(slot->value);
    tern_map_clear(&port->peers);
    tern_faults_destroy(&port->faults);
    tern_channel_group_destroy(&port->group);
    tern_udp_interfaces_free(&port->interfaces);
    tern_udp_hotline_close(&port->hotline);
    tern_udp_socket_close(&port->socket);
    free(port);
}

static void close_port(tern_port_t *base)
{
    tern_udp_port_t *port = tern_udp_port_of(base);
    tern_udp_linger(port);
    if (port->settings[TERN_UDP_STATS].flag || port->settings[TERN_UDP_STATS_INTERVAL].integer)
        report(base);
    destroy(port);
}

static bool write_card(tern_udp_port_t *port, tern_reason_t *why)
{
    tern_udp_card_t *card = &port->card;
    if (getentropy(&card->key, sizeof card->key)) {
        tern_reason_add(why, "cannot draw a random key: %s", strerror(errno));
        return false;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    memcpy(card->host, host, sizeof card->host - 1);
    card->version = TERN_WIRE_VERSION;
    card->window_bytes = (uint32_t)tern_min(port->socket.buffer_bytes, TERN_MAX_WINDOW_BYTES);
    card->network_stack = tern_udp_network_stack(host);
    card->port = port->socket.port;
    card->address_count =
        (uint16_t)tern_min(port->interfaces.usable_count, TERN_UDP_CARD_ADDRESSES);
    for (size_t i = 0; i < card->address_count; i++)
        card->addresses[i] = port->interfaces.locals[i].address;
    return true;
}

/* The largest message fills one burst on the best interface, and so takes one system call. */
static tern_port_limits_t limits_of(const tern_udp_port_t *port)
{
    tern_udp_address_t best = {.mtu = ETHERNET_MTU};
    if (port->card.address_count)
        best = port->card.addresses[0];
    size_t mtu = tern_min(best.mtu, (size_t)port->settings[TERN_UDP_MTU].integer);
    size_t datagram_bytes = tern_ip_datagram_bytes(&best.ip, mtu);
    size_t payload_bytes =
        datagram_bytes - sizeof(tern_udp_envelope_t) - sizeof(tern_packet_header_t);
    size_t body_bytes =
        tern_udp_burst_packets(datagram_bytes) * payload_bytes - TERN_MAX_RECORD_PREFIX;
    return (tern_port_limits_t){
        .max_message_bytes = body_bytes,
        .eager_bytes = (size_t)port->settings[TERN_UDP_EAGER_LIMIT].integer,
        .lead_bytes = LEAD_BURSTS * body_bytes,
        .piece_bytes = body_bytes,
    };
}

static void start_faults(tern_udp_port_t *port)
{
    const tern_value_t *settings = port->settings;
    const tern_name_t *name = &port->host->name;
    tern_faults_config_t config = {
        .drop = settings[TERN_UDP_FAULT_DROP].fraction,
        .duplicate = settings[TERN_UDP_FAULT_DUPLICATE].fraction,
        .reorder = settings[TERN_UDP_FAULT_REORDER].fraction,
        .seed = (uint64_t)settings[TERN_UDP_FAULT_SEED].integer << 32 |
                (tern_name_rank(name) * TERN_MAX_LANES + name->lane),
        .source_bytes = sizeof(tern_sockaddr_t),
        .consume = tern_udp_take_datagram,
        .context = port,
    };
    tern_faults_init(&port->faults, &config);
    port->has_faults = config.drop > 0 || config.duplicate > 0 || config.reorder > 0;
    if (port->has_faults && !name->lane)
        tern_log(port->host->log, tern_name_rank(name) ? TERN_LOG_SUMMARY : TERN_LOG_ALWAYS,
                 "udp fault injection is on: drop %g, duplicate %g, reorder %g, seed %d",
                 config.drop, config.duplicate, config.reorder,
                 (int)settings[TERN_UDP_FAULT_SEED].integer);
}

static bool start(tern_udp_port_t *port, tern_reason_t *why)
{
    const tern_value_t *settings = port->settings;
    const tern_port_host_t *host = port->host;
    if (!tern_udp_socket_open(&port->socket, settings, why) ||
        !tern_udp_interfaces_find(&port->interfaces, port->socket.fd, settings, host->topology,
                                  why) ||
        !write_card(port, why))
        return false;
    if (!port->interfaces.include_matched && !host->name.lane)
        tern_log(host->log, TERN_LOG_ALWAYS,
                 "host %s has no interface that matches btl_udp_if_include (or "
                 "btl_tcp_if_include) '%s', so udp cannot reach other hosts",
                 port->card.host, settings[TERN_UDP_IF_INCLUDE].text);

    tern_channel_config_t channels = {
        .envelope_bytes = sizeof(tern_udp_envelope_t),
        .window_bytes = port->card.window_bytes,
        .pool_bytes = (size_t)settings[TERN_UDP_POOL_SIZE].integer,
        .depth = (unsigned)settings[TERN_UDP_DEPTH].integer,
    };
    tern_channel_group_init(&port->group, &channels);
    tern_deaths_watch();
    port->output.socket = &port->socket;
    port->output.hotline = &port->hotline;
    port->output.traffic = &port->group.stats.sent;
    port->output.log = host->log;
    port->output.uses_gso = settings[TERN_UDP_OFFLOAD].flag;

    port->base.progress = tern_udp_progress;
    port->base.tend = tend;
    port->base.prepare_wait = tern_udp_prepare_wait;
    port->base.wait_fd = port->socket.fd;
    port->base.connect = connect_port;
    port->base.report = report;
    port->base.close = close_port;
    port->base.limits = limits_of(port);
    port->base.address = &port->card;
    port->base.address_bytes = tern_udp_card_bytes(port->card.address_count);
    return true;
}

tern_port_t *tern_btl_udp_open(const tern_port_host_t *host, const tern_value_t *settings,
                               tern_reason_t *why)
{
    tern_udp_port_t *port = aligned_alloc(_Alignof(tern_udp_port_t), sizeof *port);
    if (!port) {
        tern_reason_add(why, "out of memory");
        return NULL;
    }
    memset(port, 0, offsetof(tern_udp_port_t, output.headers));
    port->host = host;
    port->settings = settings;
    port->due_ns = TERN_NEVER;
    port->faults_due_ns = TERN_NEVER;
    port->stats_since_ns = tern_now_ns();
    port->unbatched = 1;
    port->hotline.fd = -1;
    tern_list_init(&port->ready);
    tern_list_init(&port->batching);
    tern_list_init(&port->timed);
    start_faults(port);
    if (start(port, why))
        return &port->base;
    /* With a socket in hand the fault is in a setting, which the host would pass over in silence.
     */
    if (port->socket.fd >= 0 && !host->named)
        tern_log(host->log, TERN_LOG_ALWAYS, "udp is not used: %s", why->text);
    destroy(port);
    return NULL;
}
