/* A fabric port: one reliable-datagram endpoint in a domain of its own, and its peers. */
#ifndef TERN_FABRIC_PORT_H
#define TERN_FABRIC_PORT_H

#include "opal/class/list.h"
#include "opal/class/map.h"
#include "opal/mca/btl/fabric/params.h"
#include "opal/mca/btl/fabric/provider.h"
#include "opal/mca/btl/fabric/wire.h"
#include "opal/runtime/clock.h"
#include "opal/runtime/registrations.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

typedef struct fabric_port fabric_port_t;
typedef struct fabric_peer fabric_peer_t;

/* How a posted operation ended. */
typedef struct fabric_completion {
    struct fi_cq_data_entry entry;
    int error; /* a positive fi_errno, or 0 */
} fabric_completion_t;

/* The start of everything that is posted. */
typedef struct fabric_work {
    struct fi_context2 context; /* the provider's */
    void (*complete)(fabric_port_t *port, const fabric_completion_t *completion);
} fabric_work_t;

typedef struct fabric_packet {
    fabric_work_t work;
    tern_link_t link;   /* among the port's spare, used or abandoned ones */
    tern_link_t queued; /* in its peer's backlog */
    fabric_peer_t *peer;
    struct fid_mr *registration; /* NULL unless the provider needs one */
    size_t bytes;
    _Alignas(TERN_CACHE_LINE) char data[];
} fabric_packet_t;

typedef struct fabric_buffer {
    fabric_work_t work;
    tern_link_t link; /* while it waits to be posted */
    char *data;
    size_t arrived_bytes;
    size_t extent_bytes; /* the end of the furthest packet */
    bool is_released;
} fabric_buffer_t;

typedef struct fabric_error {
    int code; /* a positive fi_errno, or 0 */
    uint64_t time_ns;
} fabric_error_t;

typedef enum fabric_peer_state {
    FABRIC_KNOWN, /* the host has not been told of it */
    FABRIC_OPEN,
    FABRIC_FAILED,
    FABRIC_LEFT,
} fabric_peer_state_t;

struct fabric_peer {
    tern_endpoint_t endpoint;
    /* The free part of the open packet; both NULL without one. */
    char *cursor;
    char *end;
    /* In the port's `waiting` while it has anything unposted. Messages then join the open packet.
     */
    tern_link_t waiting;
    fabric_packet_t *open;
    tern_link_t backlog; /* finished packets that the provider had no room for */
    unsigned packets;    /* open, in the backlog or posted */
    unsigned accesses;   /* reads and writes under way */
    /* Messages sent alone in close succession; when the last was, and after how many polls. */
    unsigned run;
    uint64_t run_ns;
    uint64_t run_polls;

    fabric_peer_state_t state;
    fi_addr_t address;
    uint64_t packets_sealed;
    uint64_t packets_taken;
    tern_link_t watched; /* while it has not answered, or has an error that is not yet reported */
    uint64_t silent_ns;
    uint64_t stalled_ns;     /* for how long none of its work has moved */
    bool access_was_refused; /* the provider had no room for the latest read or write */
    fabric_error_t error;
    fabric_card_t card;
};

typedef struct fabric_stats {
    uint64_t messages_sent;
    uint64_t packets_sent;
    uint64_t packets_injected;
    uint64_t bytes_sent;
    uint64_t packets_received;
    uint64_t packets_reordered;
    uint64_t strays;
    uint64_t retries;
    uint64_t reads;
    uint64_t writes;
    uint64_t rma_bytes;
    uint64_t rma_failures;
} fabric_stats_t;

struct fabric_port {
    tern_port_t base;
    bool is_progressing;
    bool is_closing;
    const tern_port_host_t *host;
    const tern_value_t *settings;
    const fabric_profile_t *profile;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    size_t packet_bytes;
    size_t inject_bytes;
    unsigned depth;
    uint64_t polls;
    uint64_t events;
    fabric_stats_t stats;
    bool has_reported;

    tern_map_t peers; /* by token */
    tern_map_t hosts; /* what probes have shown, by a hash of the host's name */
    tern_link_t watched;
    uint64_t watched_ns;
    fabric_error_t stray_error; /* one that names no peer, and is not yet reported */
    uint64_t farewell_ns;       /* when a peer last left */

    /* Sending. */
    tern_link_t waiting;
    tern_link_t spare_packets;
    tern_link_t used_packets;
    tern_link_t abandoned_packets; /* probes that the provider still holds */
    size_t spare_count;
    unsigned unbatched; /* how many messages of a run leave alone */
    unsigned prompt_batches;
    uint64_t batch_ns; /* when the latest batch was begun; 0 once it is flushed */
    bool wanted_help;

    /* Receiving. */
    fabric_buffer_t *buffers;
    size_t buffer_bytes;
    bool shares_buffers; /* multi-receive */
    char *receive_memory;
    struct fid_mr *receive_registration;
    tern_link_t unposted_buffers;
    tern_map_t early_packets; /* by the sender's token plus the packet's number */
    uint64_t gap_ns;          /* for how long none of those has had its turn */
    tern_link_t deferred;     /* completions that were read outside `progress` */

    /* Sleeping. */
    uint64_t activity_seen;
    uint64_t active_ns;

    /* Access to memory. */
    tern_rma_ops_t rma;
    uint64_t keys_drawn;
    bool has_warned_of_memory;
    bool has_warned_of_release;
    fabric_card_t card;
    tern_registrations_t registrations;
};

static inline fabric_port_t *fabric_port_of(tern_port_t *base)
{
    return TERN_CONTAINER(base, fabric_port_t, base);
}

static inline fabric_peer_t *fabric_peer_of(tern_endpoint_t *endpoint)
{
    return TERN_CONTAINER(endpoint, fabric_peer_t, endpoint);
}

static inline fabric_port_t *fabric_port_for(const fabric_peer_t *peer)
{
    return fabric_port_of(peer->endpoint.port);
}

static inline void *fabric_descriptor(struct fid_mr *registration)
{
    return registration ? fi_mr_desc(registration) : NULL;
}

/* contact.c */
bool fabric_write_card(fabric_port_t *port, tern_reason_t *why);
tern_endpoint_t *fabric_connect(tern_port_t *base, const tern_name_t *name, const void *address,
                                size_t address_bytes, tern_reason_t *why);
/* Takes a peer's first packet, after its head. NULL if that makes no open peer. */
fabric_peer_t *fabric_take_card(fabric_port_t *port, uint64_t token, const void *data,
                                size_t bytes);

/* trouble.c. A NULL peer is an unknown one. */
void fabric_note_error(fabric_port_t *port, fabric_peer_t *peer, int error);
void fabric_peer_fail(fabric_peer_t *peer, const char *format, ...) TERN_PRINTF(2, 3);
void fabric_take_farewell(fabric_peer_t *peer);
void fabric_watch(fabric_port_t *port, uint64_t now_ns);
/* Sees the last packets off, and says farewell. */
void fabric_linger(fabric_port_t *port);

/* packets.c */
bool fabric_packets_init(fabric_port_t *port, tern_reason_t *why);
void fabric_packets_trim(fabric_port_t *port);
void fabric_packets_unregister(fabric_port_t *port);
/* After the endpoint has closed, and every peer has been silenced. */
void fabric_packets_destroy(fabric_port_t *port);
/* NULL when out of memory. */
fabric_packet_t *fabric_packet_borrow(fabric_port_t *port);
void fabric_packet_return(fabric_port_t *port, fabric_packet_t *packet);
/* Posts a packet that completes only once it has arrived. Returns as fi_sendmsg does. */
ssize_t fabric_packet_transmit(const fabric_peer_t *peer, fabric_packet_t *packet);
/* Gives the peer an open packet, in place of any that it has. False: full. */
bool fabric_packet_begin(fabric_peer_t *peer);
/* Posts what the peer has, as far as the provider has room. Returns how many packets that was. */
int fabric_peer_flush(fabric_peer_t *peer);
/* Drops all that is unposted; the peer takes no more. */
void fabric_peer_silence(fabric_peer_t *peer, fabric_peer_state_t state);

/* send.c */
void fabric_endpoint_init(fabric_peer_t *peer, fabric_port_t *port);
/* Leaves the peer's packets for `progress`, and has the helper thread come soon if nobody calls. */
void fabric_peer_wait(fabric_peer_t *peer);
/* Lets the next message wait for company, as if one had just been sent. */
void fabric_begin_run(fabric_peer_t *peer);
int fabric_flush_waiting(fabric_port_t *port);
/* False: full. */
bool fabric_send_farewell(fabric_peer_t *peer);

/* receive.c */
bool fabric_buffers_init(fabric_port_t *port, tern_reason_t *why);
void fabric_buffers_post(fabric_port_t *port);
void fabric_buffers_destroy(fabric_port_t *port);

/* progress.c */
int fabric_progress(tern_port_t *base);
uint64_t fabric_prepare_wait(tern_port_t *base, uint64_t now_ns);
/* Polls without acting: keeps every completion for `progress`, except that of `work`. Returns its
 * error, or -1 while it has not come. */
int fabric_await(fabric_port_t *port, const fabric_work_t *work);
void fabric_deferred_destroy(fabric_port_t *port);

/* memory.c */
void fabric_memory_init(fabric_port_t *port);
/* For the port's own buffers: leaves NULL where the provider needs no registration. Returns a
 * positive fi_errno, or 0. */
int fabric_register_own(fabric_port_t *port, void *base, size_t bytes, uint64_t access,
                        struct fid_mr **registration);
/* False if the provider refuses, and so keeps it. */
bool fabric_unregister(struct fid_mr *registration);

#endif
