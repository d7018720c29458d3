/* The transport contract: what a BTL offers its host, and what it may ask of it.
 *
 * A transport opens one port per lane. A port has an endpoint for each peer in use, and a peer is
 * one lane of another process. Between two ports, messages arrive reliably, once and in order.
 * The host never calls into one port from two threads at once, but the thread may change from
 * call to call. */
#ifndef TERN_BTL_CONTRACT_H
#define TERN_BTL_CONTRACT_H

#include "opal/mca/btl/records.h"
#include "opal/mca/btl/rma.h"
#include "opal/runtime/params.h"

#include <stdatomic.h>

enum {
    /* Raised whenever anything that two processes exchange changes. Compared at first contact. */
    TERN_WIRE_VERSION = 1,
    TERN_MAX_LANES = 64,
    TERN_MAX_ADDRESS_BYTES = 1024,
    /* Every port carries a message of this size whole. */
    TERN_MIN_MESSAGE_BYTES = 64,
    /* How often, at least, a host calls `tend`. */
    TERN_TEND_INTERVAL_MS = 100,
};

typedef struct tern_port tern_port_t;
typedef struct tern_endpoint tern_endpoint_t;
struct hwloc_topology;
struct tern_releases;

/* What travels with every body. All three fields are the host's, and `handler` is below 256.
 * Passed by value, it takes two registers. */
typedef struct tern_header {
    uint64_t word;
    uint32_t id;
    uint32_t handler;
} tern_header_t;

/* Who a port belongs to. A transport tells it to each peer at first contact. */
typedef struct tern_name {
    uint64_t process; /* the job in the high half, the rank in the low half */
    uint32_t lane;
    uint32_t lane_count;
} tern_name_t;

static inline unsigned tern_name_rank(const tern_name_t *name)
{
    return (uint32_t)name->process;
}

/* What a port may ask of its host, from inside any call that the host makes on it. */
typedef struct tern_port_host {
    void *context;
    tern_name_t name;
    const tern_log_t *log;
    struct hwloc_topology *topology; /* read-only; NULL when unknown */
    bool named; /* the user chose the transports by name, so none need prove that it works */
    unsigned local_processes; /* of this job on this node; 0 when unknown */

    /* Announces a new endpoint, whichever side began the contact; the host sets its `owner`.
     * False means out of memory: the host has reported that, and the port drops the endpoint. */
    bool (*admit)(void *context, tern_endpoint_t *endpoint, const tern_name_t *peer);
    /* Hands over one message, only from `progress`. `body` has any alignment and is valid until the
     * call returns. The host may send from inside the call, on any endpoint. The message is always
     * taken. False is a hint that the host has what it waited for: later messages are cheaper left
     * where they are until the next `progress`, if the port can do that. */
    bool (*deliver)(void *owner, tern_header_t header, const void *body, size_t bytes);
    /* Optional, and only from `progress`. Takes, as `deliver` would, as many as it likes of the
     * plain records from `first` on that start before `bound`. Returns the end of the last one
     * taken, with the hint in `go_on` if there was any. */
    char *(*deliver_records)(void *owner, char *first, const char *bound, bool *go_on);
    /* Says that messages to or from a peer are lost for good. `cause` names the peer, the reason
     * and the remedy. The endpoint stays valid and may answer "full" from then on. */
    void (*fail)(void *context, const char *cause);
    /* Says that the port has lowered its `patience_ns`. May cost a system call. */
    void (*alert)(void *context);
    /* Optional, and only while the port opens. Returns the journal of memory that the process
     * releases, or NULL if there can be none; without one, no registration may be cached. The first
     * call hooks the C library, so a port asks only once it knows that it will run. */
    const struct tern_releases *(*watch_releases)(void *context);
} tern_port_host_t;

/* The first member of a transport's own state for a peer. Valid until its port closes. The port may
 * change the functions between messages. "Full" is an ordinary answer, and passes without help from
 * any other peer: the host tries again after `progress`. */
struct tern_endpoint {
    /* Reserves, copies and commits a whole message of at most `max_message_bytes`. False: full. */
    bool (*send)(tern_endpoint_t *endpoint, tern_header_t header, const void *body, size_t bytes);
    /* Returns room for the next body, or NULL when full. Takes the size wanted and gives the size
     * granted: less is allowed, but not below TERN_MIN_MESSAGE_BYTES. The host's next call on this
     * port is `commit`. */
    void *(*reserve)(tern_endpoint_t *endpoint, size_t *bytes);
    /* Sends what was written, `bytes` being the size granted. It arrives with no further call from
     * the application. */
    void (*commit)(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes);
    tern_port_t *port;
    void *owner;
    /* A hint that the host may set around a send or reserve: so much more of the same payload is
     * ready to follow. */
    size_t following_bytes;
    /* Optional. While it is open the host may write plain records into it instead of calling
     * `send`. */
    tern_window_t window;
};

/* The numbers from which the host chooses a protocol. */
typedef struct tern_port_limits {
    size_t max_message_bytes; /* the largest body, and the largest that is sent in one piece */
    size_t eager_bytes;       /* a longer payload waits until its receive is posted */
    size_t lead_bytes;        /* how much can be sent in the time of one round trip */
    size_t piece_bytes;       /* the least that is worth sending alone so that both ends overlap */
} tern_port_limits_t;

/* The first member of a transport's own state for a lane. */
struct tern_port {
    /* Receives, sends what is due and runs timers, in bounded time. Returns the number of messages
     * delivered, or of other events that may have made room to send. */
    int (*progress)(tern_port_t *port);
    /* A port with nothing to do may set this; the host then leaves out so many calls of `progress`,
     * counting it down. */
    unsigned calls_to_skip;
    /* Housekeeping that is too slow or too rare for `progress`. */
    void (*tend)(tern_port_t *port, uint64_t now_ns);
    /* Optional. Called before the host sleeps: returns the time by which `progress` is due even if
     * `wait_fd` has not become readable, or TERN_NEVER. */
    uint64_t (*prepare_wait)(tern_port_t *port, uint64_t now_ns);
    int wait_fd;
    /* A peer pays a system call to make `wait_fd` readable, so the helper thread polls instead. */
    bool waking_costs_peers;
    /* While the application is outside MPI, the host's helper thread calls `progress`. This is how
     * soon it must notice that, or 0 for the host's own pace. It wakes this often, so raise the
     * value again in `tend`. Relaxed accesses suffice. */
    _Atomic uint64_t patience_ns;

    /* Returns the endpoint for the port that published `address`, admitting it if it is new,
     * without waiting for the peer. NULL, with the reason, when this transport cannot reach it. To
     * find that out, a transport that is not `named` may wait a bounded time, once for each host.
     */
    tern_endpoint_t *(*connect)(tern_port_t *port, const tern_name_t *peer, const void *address,
                                size_t address_bytes, tern_reason_t *why);
    /* For a port with windows: wakes the peer that is to read one. */
    void (*wake)(tern_endpoint_t *endpoint);
    /* Optional. Logs the port's counters as NAME=VALUE words, whatever the verbosity. */
    void (*report)(tern_port_t *port);
    /* Frees the port and its endpoints. Calls nothing of the host's but the log. */
    void (*close)(tern_port_t *port);

    const char *transport; /* its name; set by the loader */
    tern_port_limits_t limits;
    const tern_rma_ops_t *rma; /* NULL without access to peers' memory */
    const void *address;       /* what peers pass to `connect`; at most TERN_MAX_ADDRESS_BYTES */
    size_t address_bytes;
};

/* How a host calls `progress`. */
TERN_INLINE int tern_port_poll(tern_port_t *port)
{
    if (!port->calls_to_skip)
        return port->progress(port);
    port->calls_to_skip--;
    return 0;
}

/* The one symbol that tern_btl_NAME.so exports, as `tern_btl_NAME_open`. `settings` follow the
 * transport's parameter table and are in range; they and `host` outlive the port. Returns NULL,
 * with the reason, when the transport cannot run here. */
typedef tern_port_t *tern_port_open_t(const tern_port_host_t *host, const tern_value_t *settings,
                                      tern_reason_t *why);

#endif
