/* Stands between tern-btltest and a transport, and commits the fault that $FAULT names. */
#include "opal/mca/btl/registry.h"

#include <stdlib.h>
#include <string.h>

enum {
    VICTIM = 5 /* which chance to take */
};

static tern_port_host_t host;
static const tern_port_host_t *real_host;
static tern_rma_ops_t rma_ops;
static const tern_rma_ops_t *real_rma_ops;
static int (*real_progress)(tern_port_t *port);
static tern_rma_t *doomed;

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

/* True once. */
static bool commits(const char *fault)
{
    static int chances;
    return is_chosen(fault) && ++chances == VICTIM;
}

static bool deliver(void *owner, tern_header_t header, const void *body, size_t bytes)
{
    static bool is_deaf;
    is_deaf = is_deaf || commits("fall_silent");
    if (is_deaf || commits("lose"))
        return true;
    if (commits("repeat"))
        real_host->deliver(owner, header, body, bytes);
    if (bytes && commits("corrupt"))
        ((char *)body)[bytes - 1] ^= 1;
    if (bytes && commits("cut"))
        bytes--;
    return real_host->deliver(owner, header, body, bytes);
}

/* The transport under it completes inside `start`. */
static bool start(tern_endpoint_t *endpoint, tern_rma_t *rma)
{
    if (is_chosen("decline_all")) {
        rma->done(rma, false);
        return true;
    }
    if (is_chosen("fail_all")) {
        if (doomed)
            return false;
        doomed = rma;
        return true;
    }
    if (commits("pretend")) {
        rma->done(rma, true);
        return true;
    }
    if (commits("overrun"))
        rma->local[rma->bytes] ^= 1;
    const bool started = real_rma_ops->start(endpoint, rma);
    if (started && commits("complete_twice"))
        rma->done(rma, true);
    return started;
}

static int progress(tern_port_t *port)
{
    tern_rma_t *rma = doomed;
    doomed = NULL;
    if (rma)
        rma->done(rma, false);
    return real_progress(port) + (rma != NULL);
}

__typeof__(tern_transport_open) __real_tern_transport_open, __wrap_tern_transport_open;

tern_port_t *__wrap_tern_transport_open(const tern_param_table_t *transport,
                                        const tern_port_host_t *original,
                                        const tern_value_t *settings, tern_reason_t *why)
{
    real_host = original;
    host = *original;
    host.deliver = deliver;
    tern_port_t *port = __real_tern_transport_open(transport, &host, settings, why);
    if (port && port->rma) {
        real_rma_ops = port->rma;
        rma_ops = *port->rma;
        rma_ops.start = start;
        port->rma = &rma_ops;
        real_progress = port->progress;
        port->progress = progress;
    }
    return port;
}
