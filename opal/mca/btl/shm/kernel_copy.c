/* Gets and puts by the kernel. On ordinary pages that is a third as fast as two ranks copying
 * through chunks, so it is for when only one of them is there. On huge pages it is fast enough that
 * the two do better copying half each. */
#include "opal/mca/btl/shm/port.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>

/* In a remote's key: where the exposing process keeps its token, and whether the memory is huge
 * pages. */
enum {
    KEY_TOKEN_ADDRESS,
    KEY_HUGE
};

/* Below this the system calls cost more than the second core gains. */
#define SHARED_COPY_BYTES (512 * TERN_KIB)

static tern_region_t *expose(tern_port_t *base, void *memory, size_t bytes,
                             TERN_UNUSED unsigned access, tern_remote_t *remote)
{
    shm_port_t *port = shm_port_of(base);
    *remote = (tern_remote_t){.address = (uintptr_t)memory};
    remote->key[KEY_TOKEN_ADDRESS] = (uintptr_t)&port->address.locator.token;
    remote->key[KEY_HUGE] =
        bytes >= SHARED_COPY_BYTES && tern_pages_are_huge(&port->pages, memory, bytes);
    /* Nothing is held, so any pointer will do. */
    return (tern_region_t *)base;
}

static void withdraw(TERN_UNUSED tern_port_t *base, TERN_UNUSED tern_region_t *region)
{
}

static struct iovec remote_range(uint64_t address, size_t bytes)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
    return (struct iovec){(void *)address, bytes};
}

/* The pid of a peer that has died may be another process's by now. */
static bool is_the_peer(const shm_endpoint_t *endpoint, const tern_remote_t *remote)
{
    uint64_t token = ~endpoint->locator.token;
    const struct iovec to = {&token, sizeof token};
    const struct iovec from = remote_range(remote->key[KEY_TOKEN_ADDRESS], sizeof token);
    errno = ESRCH;
    process_vm_readv(endpoint->locator.pid, &to, 1, &from, 1, 0);
    return token == endpoint->locator.token;
}

static bool copy(shm_endpoint_t *endpoint, const tern_rma_t *rma)
{
    const struct iovec local = {rma->local, rma->bytes};
    const struct iovec remote = remote_range(rma->remote.address, rma->bytes);
    if (!endpoint->pid_checked)
        endpoint->pid_checked = is_the_peer(endpoint, &rma->remote);
    if (endpoint->pid_checked) {
        /* Memory that the kernel cannot pin, such as a device's, fails only this copy. */
        return (rma->kind == TERN_GET ? process_vm_readv : process_vm_writev)(
                   endpoint->locator.pid, &local, 1, &remote, 1, 0) == (ssize_t)rma->bytes;
    }
    endpoint->kernel_copy_denied = true;
    tern_log(endpoint->port->host->log, TERN_LOG_DETAIL,
             "no kernel copy with rank %u (%s); using chunks", endpoint->rank, strerror(errno));
    return false;
}

static bool may_copy(const shm_endpoint_t *endpoint)
{
    return endpoint->locator.pid && !endpoint->kernel_copy_denied;
}

static bool start(tern_endpoint_t *base, tern_rma_t *rma)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    rma->done(rma, may_copy(endpoint) && copy(endpoint, rma));
    return true;
}

static tern_route_t route(tern_endpoint_t *base, const tern_remote_t *source,
                          const tern_remote_t *target, TERN_UNUSED size_t bytes,
                          TERN_UNUSED bool attended)
{
    const bool huge = source && source->key[KEY_HUGE] && target->key[KEY_HUGE];
    return huge && may_copy(shm_endpoint_of(base)) ? TERN_BY_BOTH : TERN_BY_MESSAGES;
}

const tern_rma_ops_t *shm_kernel_copy_enable(void)
{
    static const tern_rma_ops_t ops = {
        .expose = expose,
        .withdraw = withdraw,
        .start = start,
        .route = route,
        .min_bytes = 256 * TERN_KIB,
        .max_bytes = TERN_MIB,
    };
    /* Fails harmlessly on a kernel without Yama. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    return &ops;
}
