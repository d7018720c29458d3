/* The shm transport's private state. docs/architecture.md describes how it works. */
#ifndef TERN_SHM_PORT_H
#define TERN_SHM_PORT_H

#include "opal/class/map.h"
#include "opal/mca/btl/shm/bell.h"
#include "opal/mca/btl/shm/chunks.h"
#include "opal/mca/btl/shm/inbox.h"
#include "opal/mca/btl/shm/params.h"

#include "opal/mca/btl/shm/ring.h"
#include "opal/mca/btl/shm/segment.h"
#include "opal/runtime/pages.h"

/* Looking at the bell is a system call. */
enum {
    SHM_RARE_BELL_POLLS = 1 << 17,
    SHM_EAGER_BELL_POLLS = 16
};

typedef struct shm_port shm_port_t;

typedef struct shm_endpoint {
    tern_endpoint_t base; /* `window.next` is where the next record in `out` starts */
    shm_port_t *port;
    shm_ring_t out; /* borrowed from the peer */
    char *cleared;  /* a record ahead in `out` that is known to be clear */
    bool in_burst;  /* it has sent since the last poll */
    struct shm_endpoint *next_in_burst;

    /* Between reserve and commit. */
    tern_record_t *reserved_record;
    uint64_t reserved_flags;
    size_t reserved_body_bytes;
    char *reserved_after;
    shm_chunk_reference_t reserved_chunk;

    shm_segment_t segment; /* `head` is NULL until it is mapped */
    shm_inbox_writer_t inbox;
    shm_chunks_t chunks;
    bool exchanging;         /* a long shuttle has come, ... */
    unsigned exchange_epoch; /* ... in this epoch */

    int until_ring;    /* messages through the inbox before a ring is asked for */
    char *tended_next; /* `window.next` at the last tend */
    unsigned idle_tends;

    shm_locator_t locator; /* with pid 0 if its segment came over the bell */
    uint64_t bell;
    unsigned rank;
    bool introduced;     /* it has been sent the own segment */
    tern_link_t meeting; /* in the port's `meetings`, or detached */
    bool pid_checked;    /* since the last tend */
    bool kernel_copy_denied;
} shm_endpoint_t;

/* A ring of this port's that a peer has borrowed. */
typedef struct shm_source {
    char *next;
    size_t expected_bytes;     /* of the next record, or 0 */
    uint64_t resting_until_ns; /* 0 when it is polled */
    shm_ring_t ring;
    shm_endpoint_t *sender;
    unsigned number;
    unsigned read_epoch;      /* the last in which something was here */
    const char *caught_up_at; /* where it last caught up with a burst, ... */
    uint64_t caught_up_ns;    /* ... and when */
    uint64_t rest_ns;
} shm_source_t;

struct shm_port {
    tern_port_t base;
    unsigned epoch;         /* counts polls */
    unsigned bell_epoch;    /* when the bell is next looked at */
    unsigned refused_epoch; /* the last in which a send found no room */
    unsigned source_count;
    unsigned turn; /* the source that is polled first; the inbox comes after the last */
    uint64_t inbox_position;
    shm_endpoint_t *in_burst; /* a chain */
    const tern_port_host_t *host;
    shm_segment_t segment;
    shm_source_t sources[TERN_SHM_MAX_RINGS];

    tern_map_t endpoints; /* by token */
    tern_link_t meetings; /* endpoints that are swapping segments */
    shm_address_t address;
    tern_pages_t pages;
    shm_pool_t pool;
};

static inline shm_port_t *shm_port_of(tern_port_t *port)
{
    return TERN_CONTAINER(port, shm_port_t, base);
}

static inline shm_endpoint_t *shm_endpoint_of(tern_endpoint_t *endpoint)
{
    return TERN_CONTAINER(endpoint, shm_endpoint_t, base);
}

/* port.c */
void shm_wake(tern_endpoint_t *base);

static inline void shm_wake_if_asleep(shm_endpoint_t *endpoint, uint32_t reason)
{
    /* Keeps the compiler from looking before the news is out. */
    atomic_signal_fence(memory_order_seq_cst);
    if (TERN_UNLIKELY(atomic_load_explicit(&endpoint->segment.head->asleep, memory_order_relaxed) &
                      reason))
        shm_wake(&endpoint->base);
}

/* contact.c */
tern_endpoint_t *shm_connect(tern_port_t *base, const tern_name_t *peer, const void *address,
                             size_t address_bytes, tern_reason_t *why);
/* Maps a segment through /proc. NULL with the reason. */
shm_endpoint_t *shm_attach(shm_port_t *port, const shm_locator_t *locator, tern_reason_t *why);
/* Empties the bell. Returns how many peers have become reachable. */
int shm_answer_bell(shm_port_t *port);

/* send.c */
void shm_sender_init(shm_endpoint_t *endpoint);
/* Gives back a ring that has been idle. */
void shm_sender_tend(shm_endpoint_t *endpoint);
void shm_give_ring_back(shm_endpoint_t *endpoint);

/* A poll ends every burst. */
static inline void shm_end_bursts(shm_port_t *port)
{
    for (shm_endpoint_t *endpoint = port->in_burst; endpoint; endpoint = endpoint->next_in_burst) {
        endpoint->in_burst = false;
        endpoint->base.window.last = NULL;
    }
    port->in_burst = NULL;
}

/* kernel_copy.c */
const tern_rma_ops_t *shm_kernel_copy_enable(void);

/* receive.c */
int shm_progress(tern_port_t *base);
bool shm_has_mail(shm_port_t *port);

#endif
