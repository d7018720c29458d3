/* The optional part of the transport contract: access to a peer's memory. */
#ifndef TERN_BTL_RMA_H
#define TERN_BTL_RMA_H

#include "opal/class/compiler.h"

struct tern_port;
struct tern_endpoint;

/* A port's hold on local memory. Its contents are the port's own business. */
typedef struct tern_region tern_region_t;

/* What peers may do to a region. With none of these it serves only the own operations. */
enum {
    TERN_PEERS_READ = 1,
    TERN_PEERS_WRITE = 2,
    TERN_PEERS_ATOMIC = 4
};

/* How a peer names a byte in a region. The host passes it on, and adds offsets to `address`. */
typedef struct tern_remote {
    uint64_t address;
    uint64_t key[3];
} tern_remote_t;

typedef enum tern_rma_kind {
    TERN_GET,
    TERN_PUT,
    /* On 8 aligned bytes, whose old value lands in `local`. */
    TERN_FETCH_ADD,
    TERN_COMPARE_SWAP,
} tern_rma_kind_t;

/* One operation. It is the host's memory, and the port's to use from `start` until `done`. */
typedef struct tern_rma {
    tern_rma_kind_t kind;
    char *local;
    size_t bytes;          /* from 1 to `max_bytes` */
    tern_region_t *region; /* holds `local`; NULL for a staged put */
    tern_remote_t remote;
    uint64_t operand;
    uint64_t expected; /* for compare-swap */
    /* A staged put's source: writes exactly the next `bytes` into the port's own memory. */
    void (*fill)(struct tern_rma *rma, void *to, size_t bytes);
    /* Called exactly once, from `progress` or from `start`, unless the port closes first. After a
     * put succeeds, a message sent next finds the data in place. After a failure the host may fall
     * back on messages, unless the port has also reported the peer as failed. */
    void (*done)(struct tern_rma *rma, bool succeeded);
    void *scratch[12]; /* the port's */
} tern_rma_t;

/* How a long payload should reach a receiver whose buffer is a region. */
typedef enum tern_route {
    TERN_BY_GET,
    TERN_BY_PUT,
    TERN_BY_BOTH,     /* each end moves half */
    TERN_BY_MESSAGES, /* and by get only while the sender is away */
} tern_route_t;

typedef struct tern_rma_ops {
    /* Prepares memory for this port's operations and, with `access`, for peers'; fills `remote`.
     * NULL when that cannot be done, such as at the limit of locked memory: messages then carry the
     * data. */
    tern_region_t *(*expose)(struct tern_port *port, void *base, size_t bytes, unsigned access,
                             tern_remote_t *remote);
    /* Once for each expose, with no own operation on the region under way. */
    void (*withdraw)(struct tern_port *port, tern_region_t *region);
    /* False: full, and nothing has happened. */
    bool (*start)(struct tern_endpoint *endpoint, tern_rma_t *rma);
    /* Optional; without it a get is used, or a put when the sender has exposed nothing. `source` is
     * what the sender exposed, or NULL; `attended` is false when the application is outside MPI. */
    tern_route_t (*route)(struct tern_endpoint *endpoint, const tern_remote_t *source,
                          const tern_remote_t *target, size_t bytes, bool attended);

    size_t min_bytes; /* a shorter payload is better sent in messages */
    size_t max_bytes; /* of one get or put */
    bool stages;      /* takes staged puts */
    bool atomics;
} tern_rma_ops_t;

#endif
