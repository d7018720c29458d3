/* What goes wrong with a peer, a queue pair or the device, put into words for the host. */
#include "opal/mca/btl/verbs/peer.h"
#include "opal/runtime/deaths.h"

#include <stdarg.h>
#include <stdio.h>

static void describe(const tern_verbs_peer_t *peer, const char *what, tern_reason_t *text)
{
    const tern_verbs_port_t *port = tern_verbs_port_for(peer);
    tern_reason_add(text, "verbs on host %s, port %u of %s: rank %u on host %s (%s) %s",
                    port->card.host, port->device.outlet.port,
                    tern_verbs_device_name(&port->device), tern_name_rank(&peer->name),
                    peer->card.host, tern_verbs_site_text(&peer->card.site).text, what);
}

void tern_verbs_peer_fail(tern_verbs_peer_t *peer, const char *format, ...)
{
    if (peer->stage == TERN_VERBS_GONE)
        return;
    const tern_verbs_port_t *port = tern_verbs_port_for(peer);
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    tern_reason_t cause = {0};
    describe(peer, what, &cause);

    tern_verbs_peer_drop(peer);
    /* At the end of a job, a peer whose farewell was lost looks like one that has failed. */
    if (port->is_closing)
        tern_log(port->host->log, TERN_LOG_DETAIL, "%s", cause.text);
    else
        port->host->fail(port->host->context, cause.text);
}

void tern_verbs_connection_fail(tern_verbs_peer_t *peer, const char *cause)
{
    const char *advice = tern_verbs_port_for(peer)->is_down
                             ? "This port is down"
                             : "Check that the rank is alive and the link is up; on a congested "
                               "network, raise btl_verbs_ack_timeout";
    tern_verbs_peer_fail(peer, "has lost its connection: %s. %s", cause, advice);
}

void tern_verbs_check_silence(tern_verbs_peer_t *peer)
{
    const tern_verbs_port_t *port = tern_verbs_port_for(peer);
    const size_t seconds = tern_verbs_setting(port, TERN_VERBS_TIMEOUT);
    const uint64_t silent_ns = tern_max(peer->waited_ns, peer->channel.sender.silent_ns);
    if (TERN_LIKELY(silent_ns < seconds * TERN_SECOND)) {
        peer->was_warned_of = false;
    } else if (port->is_down) {
        tern_verbs_peer_fail(peer, "has not answered for %zu s, and this port is down", seconds);
    } else if (!peer->was_heard) {
        tern_verbs_peer_fail(peer,
                             "did not answer within %zu s. Choose a network that joins the hosts "
                             "with btl_verbs_device, btl_verbs_port and btl_verbs_gid_index, or "
                             "raise btl_verbs_timeout",
                             seconds);
    } else if (!peer->was_warned_of) {
        peer->was_warned_of = true;
        tern_reason_t warning = {0};
        describe(peer, "does not answer. Still trying, since it may only be stopped", &warning);
        tern_log(port->host->log, TERN_LOG_ALWAYS, "%s", warning.text);
    }
}

void tern_verbs_check_deaths(tern_verbs_port_t *port)
{
    if (!tern_deaths_happened())
        return;
    const uint64_t own_job = port->host->name.process >> 32;
    TERN_MAP_EACH (slot, &port->peers) {
        tern_verbs_peer_t *peer = slot->value;
        if (peer->name.process >> 32 == own_job && tern_deaths_include(tern_name_rank(&peer->name)))
            tern_verbs_peer_fail(peer, "has died, says the launcher. Its own output may say why");
    }
}

static void fail_everyone(tern_verbs_port_t *port, const char *cause)
{
    TERN_MAP_EACH (slot, &port->peers)
        tern_verbs_peer_fail(slot->value, "can no longer be reached: %s", cause);
}

static void take_event(tern_verbs_port_t *port, const struct ibv_async_event *event)
{
    const char *cause = ibv_event_type_str(event->event_type);
    switch (event->event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    /* The queue pair is in the error state, whether or not any work was there to say so. */
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        if (event->element.qp->qp_context)
            tern_verbs_connection_fail(event->element.qp->qp_context, cause);
        else
            fail_everyone(port, cause);
        break;
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
        fail_everyone(port, cause);
        break;
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
        /* A link may be back before anything times out. */
        if (event->element.port_num == port->device.outlet.port)
            port->is_down = event->event_type == IBV_EVENT_PORT_ERR;
        break;
    default:
        break;
    }
}

void tern_verbs_check_health(tern_verbs_port_t *port)
{
    /* Unsignalled work completes only when it fails. Its completion says more than an event. */
    TERN_MAP_EACH (slot, &port->connections) {
        tern_verbs_connection_t *connection = slot->value;
        tern_verbs_queue_advance(&connection->queue);
        tern_verbs_connection_settle(connection);
    }
    tern_verbs_queue_advance(&port->datagrams);

    for (struct ibv_async_event event; ibv_get_async_event(port->device.context, &event) == 0;) {
        take_event(port, &event);
        ibv_ack_async_event(&event);
    }
    if (port->datagrams.fault)
        fail_everyone(port, port->datagrams.fault);
    if (port->datagram_pool.has_stopped || port->shared_pool.has_stopped)
        fail_everyone(port, "a receive queue has stopped");
    if (port->group.outgoing.out_of_memory)
        fail_everyone(port, "out of memory for datagrams");
}
