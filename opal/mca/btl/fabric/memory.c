/* Registering memory by the provider's rules, and reading and writing a peer's. */
#include "opal/mca/btl/fabric/port.h"

#include <errno.h>
#include <rdma/fi_rma.h>

enum {
    /* In a remote's key. */
    KEY_PROVIDER,
    /* Beside TERN_PEERS_*: the own operations that a registration allows. */
    OWN_ACCESS = 8,
    KEY_ATTEMPTS = 8,
};

/* Kept in a tern_rma_t's scratch. */
typedef struct access {
    fabric_work_t work;
    fabric_peer_t *peer;
} access_t;

_Static_assert(sizeof(access_t) <= sizeof((tern_rma_t *)0)->scratch, "an access fits the scratch");

static bool has_rule(const fabric_port_t *port, int mr_mode)
{
    return port->info->domain_attr->mr_mode & mr_mode;
}

/* Where Tern chooses the keys, they are as hard to guess as the token. */
static uint64_t draw_key(fabric_port_t *port)
{
    const size_t key_bytes = tern_clamp(port->info->domain_attr->mr_key_size, 1, sizeof(uint64_t));
    return (port->card.token + ++port->keys_drawn) & UINT64_MAX >> (64 - 8 * key_bytes);
}

/* Returns a positive fi_errno, or 0. */
static int register_memory(fabric_port_t *port, void *base, size_t bytes, uint64_t access,
                           struct fid_mr **registration)
{
    struct fid_mr *made = NULL;
    int result = -FI_ENOKEY;
    for (int attempt = 0; attempt < KEY_ATTEMPTS && result == -FI_ENOKEY; attempt++)
        result = fi_mr_reg(port->domain, base, bytes, access, 0, draw_key(port), 0, &made, NULL);
    if (!result && has_rule(port, FI_MR_ENDPOINT) &&
        ((result = fi_mr_bind(made, &port->endpoint->fid, 0)) || (result = fi_mr_enable(made))))
        fabric_unregister(made);
    *registration = result ? NULL : made;
    return -result;
}

int fabric_register_own(fabric_port_t *port, void *base, size_t bytes, uint64_t access,
                        struct fid_mr **registration)
{
    *registration = NULL;
    if (!has_rule(port, FI_MR_LOCAL))
        return 0;
    int error;
    do
        error = register_memory(port, base, bytes, access, registration);
    while (error && tern_registrations_evict_idle(&port->registrations));
    return error;
}

bool fabric_unregister(struct fid_mr *registration)
{
    return !registration || fi_close(&registration->fid) == FI_SUCCESS;
}

/* Memory that peers only read may be read-only, so only other memory can be read into. */
static void *pin(void *context, void *base, size_t bytes, unsigned access)
{
    const uint64_t rights = FI_WRITE | (access & OWN_ACCESS ? FI_READ : 0) |
                            (access & TERN_PEERS_READ ? FI_REMOTE_READ : 0) |
                            (access & TERN_PEERS_WRITE ? FI_REMOTE_WRITE : 0);
    struct fid_mr *registration;
    errno = register_memory(context, base, bytes, rights, &registration);
    return registration;
}

static void unpin(void *context, void *handle)
{
    fabric_port_t *port = context;
    if (fabric_unregister(handle) || port->has_warned_of_release)
        return;
    port->has_warned_of_release = true;
    tern_log(port->host->log, TERN_LOG_ALWAYS,
             "fabric cannot release a registration of provider %s, so that memory stays pinned and "
             "open to peers; btl_fabric_rma 0 avoids this",
             port->card.provider);
}

static tern_region_t *expose(tern_port_t *base, void *memory, size_t bytes, unsigned access,
                             tern_remote_t *remote)
{
    fabric_port_t *port = fabric_port_of(base);
    tern_registration_t *registration =
        tern_registrations_acquire(&port->registrations, memory, bytes,
                                   access == TERN_PEERS_READ ? access : access | OWN_ACCESS);
    if (!registration) {
        if (errno != EFAULT && !port->has_warned_of_memory) {
            port->has_warned_of_memory = true;
            tern_log(port->host->log, TERN_LOG_ALWAYS,
                     "fabric cannot register %zu bytes (%s), and copies such messages instead; for "
                     "full speed, raise the limit on locked memory (ulimit -l)",
                     bytes, fi_strerror(errno));
        }
        return NULL;
    }
    *remote = (tern_remote_t){
        .address =
            (uintptr_t)memory - (has_rule(port, FI_MR_VIRT_ADDR) ? 0 : registration->span.start),
        .key[KEY_PROVIDER] = fi_mr_key(registration->handle),
    };
    return (tern_region_t *)registration;
}

static void withdraw(tern_port_t *base, tern_region_t *region)
{
    tern_registrations_release(&fabric_port_of(base)->registrations, (tern_registration_t *)region);
}

static void finish(fabric_port_t *port, const fabric_peer_t *peer, tern_rma_t *rma, int error)
{
    if (error && !port->stats.rma_failures++)
        tern_log(port->host->log, TERN_LOG_SUMMARY, "fabric could not %s rank %u's memory (%s)",
                 rma->kind == TERN_GET ? "read" : "write", tern_name_rank(&peer->card.name),
                 fi_strerror(error));
    rma->done(rma, !error);
}

static void was_accessed(fabric_port_t *port, const fabric_completion_t *completion)
{
    const access_t *access = completion->entry.op_context;
    if (port->is_closing)
        return;
    access->peer->accesses--;
    access->peer->stalled_ns = 0;
    /* The news that a read is over can travel with the application's reply. */
    if (completion->entry.flags & FI_READ)
        fabric_begin_run(access->peer);
    finish(port, access->peer, TERN_CONTAINER(access, tern_rma_t, scratch), completion->error);
}

/* Whether a message that is sent after a write has completed finds the data in place. */
static bool keeps_writes_ahead(const fabric_port_t *port)
{
    return port->profile->places_writes ||
           (port->profile->orders_writes && port->info->tx_attr->msg_order & FI_ORDER_SAW);
}

static bool start(tern_endpoint_t *endpoint, tern_rma_t *rma)
{
    fabric_peer_t *peer = fabric_peer_of(endpoint);
    fabric_port_t *port = fabric_port_for(peer);
    if (peer->accesses >= port->depth || peer->state != FABRIC_OPEN)
        return false;
    if (rma->kind == TERN_GET && port->profile->cannot_read) {
        rma->done(rma, false);
        return true;
    }
    access_t *access = (access_t *)rma->scratch;
    access->work.complete = was_accessed;
    access->peer = peer;
    void *descriptor = fi_mr_desc(((tern_registration_t *)rma->region)->handle);
    const struct iovec local = {rma->local, rma->bytes};
    const struct fi_rma_iov remote = {rma->remote.address, rma->bytes,
                                      rma->remote.key[KEY_PROVIDER]};
    const struct fi_msg_rma message = {&local,  &descriptor, 1,      peer->address,
                                       &remote, 1,           access, 0};
    const uint64_t placement = keeps_writes_ahead(port) ? 0 : FI_DELIVERY_COMPLETE;
    const ssize_t result = rma->kind == TERN_GET
                               ? fi_readmsg(port->endpoint, &message, FI_COMPLETION)
                               : fi_writemsg(port->endpoint, &message, FI_COMPLETION | placement);
    peer->access_was_refused = result == -FI_EAGAIN;
    if (peer->access_was_refused) {
        port->stats.retries++;
        return false;
    }
    if (result) {
        finish(port, peer, rma, (int)-result);
        return true;
    }
    peer->accesses++;
    port->stats.reads += rma->kind == TERN_GET;
    port->stats.writes += rma->kind == TERN_PUT;
    port->stats.rma_bytes += rma->bytes;
    return true;
}

static tern_route_t route(tern_endpoint_t *endpoint, TERN_UNUSED const tern_remote_t *source,
                          TERN_UNUSED const tern_remote_t *target, TERN_UNUSED size_t bytes,
                          TERN_UNUSED bool attended)
{
    return fabric_port_of(endpoint->port)->profile->route;
}

void fabric_memory_init(fabric_port_t *port)
{
    if (!port->settings[TERN_FABRIC_RMA].flag || !(port->info->caps & FI_RMA) ||
        port->info->domain_attr->mr_key_size > sizeof(uint64_t))
        return;
    /* Registering costs next to nothing where it pins nothing, and then no hook is needed. */
    const tern_port_host_t *host = port->host;
    const size_t cache_bytes = (size_t)port->settings[TERN_FABRIC_CACHE_SIZE].integer;
    const bool caches =
        cache_bytes && host->watch_releases && has_rule(port, FI_MR_ALLOCATED | FI_MR_LOCAL);
    const tern_registrations_config_t config = {
        .pin = pin,
        .unpin = unpin,
        .context = port,
        .releases = caches ? host->watch_releases(host->context) : NULL,
        .idle_bytes = cache_bytes,
    };
    tern_registrations_init(&port->registrations, &config);
    port->rma.expose = expose;
    port->rma.withdraw = withdraw;
    port->rma.start = start;
    port->rma.route = port->profile->route == TERN_BY_GET ? NULL : route;
    port->base.rma = &port->rma;
}
