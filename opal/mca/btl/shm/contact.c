/* First contact: mapping a peer's segment through /proc, or else by swapping descriptors over the
 * two bells, which works across user and PID namespaces. */
#include "opal/mca/btl/shm/port.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An endpoint is full until the peer's segment has come and the own is on its way. */
static bool refuse_send(TERN_UNUSED tern_endpoint_t *base, TERN_UNUSED tern_header_t header,
                        TERN_UNUSED const void *body, TERN_UNUSED size_t bytes)
{
    return false;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the contract's signature
static void *refuse_reserve(TERN_UNUSED tern_endpoint_t *base, TERN_UNUSED size_t *bytes)
{
    return NULL;
}

static shm_endpoint_t *create(shm_port_t *port, const shm_locator_t *locator,
                              const tern_name_t *name, tern_reason_t *why)
{
    shm_endpoint_t *endpoint =
        tern_map_reserve(&port->endpoints) ? calloc(1, sizeof *endpoint) : NULL;
    if (endpoint) {
        endpoint->base =
            (tern_endpoint_t){.send = refuse_send, .reserve = refuse_reserve, .port = &port->base};
        endpoint->port = port;
        endpoint->locator = *locator;
        endpoint->rank = tern_name_rank(name);
        tern_list_init(&endpoint->meeting);
        shm_chunks_init(&endpoint->chunks, &port->pool, &endpoint->segment);
        if (port->host->admit(port->host->context, &endpoint->base, name)) {
            tern_map_put(&port->endpoints, locator->token, endpoint);
            return endpoint;
        }
    }
    free(endpoint);
    tern_reason_add(why, "out of memory");
    return NULL;
}

/* Gives a segment to its endpoint, which is made if there is none. */
static shm_endpoint_t *adopt(shm_port_t *port, shm_segment_t *segment, const shm_locator_t *locator,
                             tern_reason_t *why)
{
    const tern_name_t name = segment->head->name;
    shm_endpoint_t *endpoint = tern_map_get(&port->endpoints, locator->token);
    if (!endpoint && !(endpoint = create(port, locator, &name, why))) {
        shm_segment_detach(segment);
        return NULL;
    }
    endpoint->segment = *segment;
    endpoint->bell = segment->head->bell;
    return endpoint;
}

shm_endpoint_t *shm_attach(shm_port_t *port, const shm_locator_t *locator, tern_reason_t *why)
{
    shm_segment_t segment;
    shm_endpoint_t *endpoint =
        shm_segment_open(&segment, locator, why) ? adopt(port, &segment, locator, why) : NULL;
    if (endpoint)
        shm_sender_init(endpoint);
    return endpoint;
}

static void fail(const shm_port_t *port, const char *problem)
{
    tern_reason_t cause = {0};
    tern_reason_add(
        &cause, "shm cannot swap memory with a rank in another namespace (%s); try --mca btl ^shm",
        problem);
    port->host->fail(port->host->context, cause.text);
}

/* Hands over the own segment unless that has been done. The endpoint stays among the port's
 * meetings until both ends have the other's. */
static void meet(shm_endpoint_t *endpoint)
{
    shm_port_t *port = endpoint->port;
    const shm_introduction_t introduction = {endpoint->locator.token, port->address.locator.token};
    if (!endpoint->introduced)
        endpoint->introduced = shm_bell_introduce(port->base.wait_fd, endpoint->bell, &introduction,
                                                  port->address.locator.fd);
    const bool failed = !endpoint->introduced && errno != EAGAIN;
    if (failed)
        fail(port, strerror(errno));
    const bool met = endpoint->introduced && endpoint->segment.head;
    if (met)
        shm_sender_init(endpoint);
    if (failed || met)
        tern_list_detach(&endpoint->meeting);
    else
        tern_list_enrol(&port->meetings, &endpoint->meeting);
}

/* Returns whether a peer has become reachable. */
static bool receive_segment(shm_port_t *port, const shm_introduction_t *introduction, int fd)
{
    /* Its pid means nothing here. */
    const shm_locator_t locator = {.token = introduction->sender_token};
    shm_endpoint_t *endpoint = tern_map_get(&port->endpoints, locator.token);
    if (introduction->receiver_token != port->address.locator.token)
        return false;
    if (!endpoint || !endpoint->segment.head) {
        shm_segment_t segment;
        tern_reason_t why = {0};
        if (!shm_segment_map(&segment, fd, locator.token)) {
            fail(port, strerror(errno));
            return false;
        }
        if (!(endpoint = adopt(port, &segment, &locator, &why)))
            return false;
    }
    meet(endpoint);
    return true;
}

int shm_answer_bell(shm_port_t *port)
{
    int reached = 0;
    shm_introduction_t introduction;
    for (int fd; (fd = shm_bell_answer(port->base.wait_fd, &introduction)) >= 0; close(fd))
        reached += receive_segment(port, &introduction, fd);
    TERN_LIST_EACH (link, &port->meetings) {
        meet(TERN_CONTAINER(link, shm_endpoint_t, meeting));
        reached += tern_list_is_empty(link);
    }
    port->bell_epoch = port->epoch + (tern_list_is_empty(&port->meetings) ? SHM_RARE_BELL_POLLS
                                                                          : SHM_EAGER_BELL_POLLS);
    return reached;
}

tern_endpoint_t *shm_connect(tern_port_t *base, const tern_name_t *peer, const void *address,
                             size_t address_bytes, tern_reason_t *why)
{
    shm_port_t *port = shm_port_of(base);
    shm_address_t other;
    if (address_bytes != sizeof other) {
        tern_reason_add(why, "its address is malformed");
        return NULL;
    }
    memcpy(&other, address, sizeof other);
    shm_endpoint_t *endpoint = tern_map_get(&port->endpoints, other.locator.token);
    if (endpoint)
        return &endpoint->base;

    const shm_reach_t reach = shm_circles_reach(&port->address.circle, &other.circle, why);
    if (reach == SHM_OUT_OF_REACH)
        return NULL;
    if (reach == SHM_THROUGH_PROC && (endpoint = shm_attach(port, &other.locator, why)))
        return &endpoint->base;
    endpoint = create(port, &(shm_locator_t){.token = other.locator.token}, peer, why);
    if (!endpoint)
        return NULL;
    endpoint->bell = other.bell;
    meet(endpoint);
    port->bell_epoch = port->epoch + 1;
    return &endpoint->base;
}
