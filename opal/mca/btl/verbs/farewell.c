/* Closing. What has been sent must still arrive, and the peers must learn that the silence to come
 * is no failure. */
#include "opal/mca/btl/verbs/peer.h"

#include <poll.h>

/* Nothing answers a farewell, so this is also what a lost one costs the peer that closes later. */
static const uint64_t LINGER_NS = 2 * TERN_SECOND;

enum {
    FAREWELLS = 3
};

/* The host's operations are not heard of again, and an empty send reports on all before it. */
static void wind_down(tern_verbs_connection_t *connection)
{
    tern_verbs_queue_t *queue = &connection->queue;
    connection->staged = NULL;
    /* No operation waits to be posted: it starts only while the send queue is half empty. */
    for (uint64_t number = queue->completed; number < queue->posted; number++)
        tern_verbs_queue_work(queue, number)->rma = NULL;
    if (queue->signalled < queue->posted && !tern_verbs_queue_has_backlog(queue))
        tern_verbs_queue_add(queue, (tern_verbs_work_t){.opcode = IBV_WR_SEND});
    if (tern_verbs_queue_has_backlog(queue))
        tern_verbs_queue_work(queue, queue->added - 1)->signal = TERN_VERBS_SIGNAL_ALWAYS;
    tern_verbs_queue_post(queue);
    tern_verbs_connection_settle(connection);
}

static bool is_acknowledged(const tern_verbs_port_t *port)
{
    TERN_MAP_EACH (slot, &port->peers) {
        const tern_verbs_peer_t *peer = slot->value;
        if (peer->stage != TERN_VERBS_GONE && !tern_channel_is_drained(&peer->channel))
            return false;
    }
    return tern_list_is_empty(&port->active);
}

static void await_acknowledgements(tern_verbs_port_t *port)
{
    const uint64_t end_ns = tern_now_ns() + LINGER_NS;
    for (;;) {
        const int events = tern_verbs_progress(&port->base);
        const uint64_t now_ns = tern_now_ns();
        if (is_acknowledged(port) || now_ns >= end_ns)
            return;
        const uint64_t due_ns = events ? now_ns : tern_verbs_prepare_wait(&port->base, now_ns);
        const struct timespec timeout = tern_timespec(tern_clamp(due_ns, now_ns, end_ns) - now_ns);
        ppoll(&(struct pollfd){.fd = port->base.wait_fd, .events = POLLIN}, 1, &timeout, NULL);
    }
}

static bool may_wait(tern_verbs_queue_t *queue, uint64_t end_ns)
{
    tern_verbs_queue_advance(queue);
    return !queue->fault && tern_now_ns() < end_ns;
}

static void say_farewell(tern_verbs_port_t *port)
{
    const uint64_t end_ns = tern_now_ns() + LINGER_NS;
    for (int round = 0; round < FAREWELLS; round++) {
        TERN_MAP_EACH (slot, &port->peers) {
            const tern_verbs_peer_t *peer = slot->value;
            while (peer->stage != TERN_VERBS_GONE && may_wait(&port->datagrams, end_ns) &&
                   !tern_verbs_send_notice(port, peer->route, &peer->card, TERN_VERBS_FAREWELL,
                                           NULL, 0))
                continue;
        }
    }
    while (tern_verbs_queue_awaits_completion(&port->datagrams) &&
           may_wait(&port->datagrams, end_ns))
        continue;
}

void tern_verbs_leave(tern_verbs_port_t *port)
{
    port->is_closing = true;
    tern_list_init(&port->outcomes);
    TERN_MAP_EACH (slot, &port->connections)
        wind_down(slot->value);
    await_acknowledgements(port);
    say_farewell(port);
}
