/* Peers that do not answer, fail or leave, and leaving.
 *
 * A peer that closes breaks its connections, and the provider may say so before the peer's farewell
 * has been read. So an error is reported only after a short grace. */
#include "opal/mca/btl/fabric/port.h"
#include "opal/runtime/deaths.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define GRACE_NS (200 * TERN_MILLISECOND)
/* How long closing waits for messages to leave, and then for the farewells. */
#define LINGER_NS (5 * TERN_SECOND)
#define FAREWELL_NS (20 * TERN_MILLISECOND)

enum {
    LINGER_PAUSE_US = 50
};

void fabric_peer_fail(fabric_peer_t *peer, const char *format, ...)
{
    const fabric_port_t *port = fabric_port_for(peer);
    if (peer->state != FABRIC_OPEN)
        return;
    fabric_peer_silence(peer, FABRIC_FAILED);
    char address[160] = "";
    fi_av_straddr(port->addresses, peer->card.address, address, &(size_t){sizeof address - 1});
    tern_reason_t cause;
    const int length =
        snprintf(cause.text, sizeof cause.text, "fabric: rank %u on host %s (provider %s, %s) ",
                 tern_name_rank(&peer->card.name), peer->card.host, peer->card.provider, address);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text + length, sizeof cause.text - (size_t)length, format, arguments);
    va_end(arguments);
    if (!port->is_closing)
        port->host->fail(port->host->context, cause.text);
}

void fabric_note_error(fabric_port_t *port, fabric_peer_t *peer, int error)
{
    fabric_error_t *noted = peer ? &peer->error : &port->stray_error;
    if (!noted->code)
        *noted = (fabric_error_t){error, tern_now_ns()};
    if (peer && peer->state == FABRIC_OPEN)
        tern_list_enrol(&port->watched, &peer->watched);
}

void fabric_take_farewell(fabric_peer_t *peer)
{
    fabric_peer_silence(peer, FABRIC_LEFT);
    fabric_port_for(peer)->farewell_ns = tern_now_ns();
}

static bool is_due(const fabric_error_t *error, uint64_t now_ns)
{
    return error->code && now_ns >= error->time_ns + GRACE_NS;
}

static int timeout_s(const fabric_port_t *port)
{
    return (int)port->settings[TERN_FABRIC_CONNECT_TIMEOUT].integer;
}

/* Adds to a time, and says whether that has just taken it past the timeout. */
static bool times_out(const fabric_port_t *port, uint64_t *waited_ns, uint64_t step_ns)
{
    const uint64_t limit_ns = timeout_s(port) * TERN_SECOND;
    const bool was_within = *waited_ns <= limit_ns;
    *waited_ns += step_ns;
    return was_within && *waited_ns > limit_ns;
}

static void watch_peer(fabric_peer_t *peer, uint64_t step_ns, uint64_t now_ns)
{
    const fabric_port_t *port = fabric_port_for(peer);
    if (is_due(&peer->error, now_ns))
        fabric_peer_fail(peer, "cannot be sent to (%s); it has ended, or the network has failed",
                         fi_strerror(peer->error.code));
    else if (peer->packets_taken && !peer->error.code)
        tern_list_detach(&peer->watched);
    else if (!peer->packets_taken && times_out(port, &peer->silent_ns, step_ns))
        fabric_peer_fail(peer,
                         "has not answered for %d s. Check the network, or set btl_fabric_domain; "
                         "if it is only slow, raise btl_fabric_connect_timeout",
                         timeout_s(port));
}

static bool has_work_under_way(const fabric_peer_t *peer)
{
    return peer->state == FABRIC_OPEN &&
           (peer->packets || peer->accesses || peer->access_was_refused);
}

/* A provider that has lost a connection may only say "try again", or go on without the packets that
 * were in it. A paused peer looks the same, so these are warnings. */
static void watch_stalls(fabric_port_t *port, uint64_t step_ns)
{
    TERN_MAP_EACH (slot, &port->peers) {
        fabric_peer_t *peer = slot->value;
        if (!has_work_under_way(peer))
            peer->stalled_ns = 0;
        else if (tern_deaths_include(peer->card.name.process))
            fabric_peer_fail(peer, "has died, says the launcher");
        else if (peer->packets_taken && times_out(port, &peer->stalled_ns, step_ns))
            tern_log(port->host->log, TERN_LOG_ALWAYS,
                     "fabric could send nothing to rank %u on host %s for %d s, and keeps trying; "
                     "that rank is paused, or the network has failed",
                     tern_name_rank(&peer->card.name), peer->card.host, timeout_s(port));
    }
    if (port->early_packets.count && times_out(port, &port->gap_ns, step_ns))
        tern_log(port->host->log, TERN_LOG_ALWAYS,
                 "fabric has waited %d s for a packet that others have overtaken; its sender is "
                 "paused, or provider %s has lost it",
                 timeout_s(port), port->card.provider);
}

void fabric_watch(fabric_port_t *port, uint64_t now_ns)
{
    /* Time for which this process was suspended does not count against a peer. */
    const uint64_t step_ns =
        tern_min(now_ns - port->watched_ns, TERN_TEND_INTERVAL_MS * TERN_MILLISECOND);
    port->watched_ns = now_ns;
    TERN_LIST_EACH (link, &port->watched)
        watch_peer(TERN_CONTAINER(link, fabric_peer_t, watched), step_ns, now_ns);
    watch_stalls(port, step_ns);

    if (!is_due(&port->stray_error, now_ns))
        return;
    tern_reason_t cause = {0};
    tern_reason_add(&cause,
                    "fabric: provider %s has lost a message (%s); a peer has ended, or the network "
                    "has failed. FI_LOG_LEVEL=warn makes libfabric say more",
                    port->card.provider, fi_strerror(port->stray_error.code));
    if (port->farewell_ns + GRACE_NS < port->stray_error.time_ns)
        port->host->fail(port->host->context, cause.text);
    port->stray_error.code = 0;
}

static bool has_packets_to_send(const fabric_port_t *port)
{
    TERN_MAP_EACH (slot, &port->peers) {
        const fabric_peer_t *peer = slot->value;
        if (peer->state == FABRIC_OPEN && peer->packets && !peer->error.code)
            return true;
    }
    return false;
}

static void drain(fabric_port_t *port, uint64_t limit_ns)
{
    const uint64_t end_ns = tern_now_ns() + limit_ns;
    while (fabric_progress(&port->base) || has_packets_to_send(port)) {
        if (tern_now_ns() >= end_ns)
            return;
        usleep(LINGER_PAUSE_US);
    }
}

void fabric_linger(fabric_port_t *port)
{
    port->is_closing = true;
    drain(port, LINGER_NS);
    TERN_MAP_EACH (slot, &port->peers)
        fabric_send_farewell(slot->value);
    drain(port, FAREWELL_NS);
}
