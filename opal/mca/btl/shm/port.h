/* The shm transport's private state. docs/architecture.md describes how it works. */
#ifndef TERN_SHM_PORT_H
#define TERN_SHM_PORT_H

#include "opal/class/map.h"
#include "opal/mca/btl/shm/inbox.h"
#include "opal/mca/btl/shm/params.h"
#include "opal/mca/btl/shm/pool.h"
#include "opal/mca/btl/shm/ring.h"
#include "opal/mca/btl/shm/segment.h"

enum {
    SHM_SMALL,
    SHM_LARGE,
    SHM_POOL_COUNT
};

typedef struct shm_port shm_port_t;

typedef struct shm_endpoint {
    tern_endpoint_t base;
    shm_port_t *port;
    shm_ring_t out;      /* borrowed from the peer */
    char *cleared;       /* a place ahead in `out` that is known to be zero */
    unsigned sent_epoch; /* the port's `epoch` at the last send */

    /* Between reserve and commit. */
    uint64_t reserved_flags;
    size_t reserved_body_bytes;
    char *reserved_after;

    shm_segment_t segment;
    shm_inbox_writer_t inbox;
    unsigned borrowed[SHM_POOL_COUNT]; /* chunks that the peer holds */
    int until_ring;                    /* messages through the inbox before a ring is asked for */
    char *tended_next;                 /* `out.next` at the last tend */
    unsigned idle_tends;

    shm_locator_t locator;
    bool kernel_copy_denied;
} shm_endpoint_t;

/* A ring of this port's that a peer has borrowed. */
typedef struct shm_source {
    shm_ring_t ring;
    shm_endpoint_t *sender;
    unsigned number;
} shm_source_t;

struct shm_port {
    tern_port_t base;
    unsigned epoch; /* counts polls: two sends in one epoch are part of a burst */
    unsigned source_count;
    unsigned turn; /* the source that is polled first; the inbox comes after the last */
    uint64_t inbox_position;
    const tern_port_host_t *host;
    bool (*deliver)(void *owner, tern_header_t header, const void *body, size_t bytes);
    shm_segment_t segment;
    shm_source_t sources[TERN_SHM_MAX_RINGS];

    tern_map_t endpoints; /* by token */
    shm_address_t address;
    shm_pool_t pools[SHM_POOL_COUNT];
};

static inline shm_port_t *shm_port_of(tern_port_t *port)
{
    return TERN_CONTAINER(port, shm_port_t, base);
}

static inline shm_endpoint_t *shm_endpoint_of(tern_endpoint_t *endpoint)
{
    return TERN_CONTAINER(endpoint, shm_endpoint_t, base);
}

/* port.c: the endpoint for a segment, attached and admitted on first use. NULL with the reason. */
shm_endpoint_t *shm_endpoint_find(shm_port_t *port, const shm_locator_t *locator,
                                  tern_reason_t *why);

/* send.c */
void shm_sender_init(shm_endpoint_t *endpoint);
/* Gives back a ring that has been idle. */
void shm_sender_tend(shm_endpoint_t *endpoint);

/* kernel_copy.c */
const tern_rma_ops_t *shm_kernel_copy_enable(void);

/* receive.c */
int shm_progress(tern_port_t *base);

#endif
