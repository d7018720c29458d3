/* A verbs port: one lane's device, its datagram queue pair, and what its connections share. */
#ifndef TERN_VERBS_PORT_H
#define TERN_VERBS_PORT_H

#include "opal/class/map.h"
#include "opal/mca/btl/verbs/memory.h"
#include "opal/mca/btl/verbs/pool.h"
#include "opal/mca/btl/verbs/queue.h"
#include "opal/reliable/channel.h"
#include "opal/runtime/registrations.h"

typedef enum tern_verbs_mode {
    TERN_VERBS_AUTO,
    TERN_VERBS_CONNECTED,
    TERN_VERBS_DATAGRAM,
} tern_verbs_mode_t;

/* The way to one site, which all peers there share. */
typedef struct tern_verbs_route {
    struct tern_verbs_route *next; /* with the same hash */
    tern_verbs_site_t site;
    struct ibv_ah *handle;
    bool is_proven; /* a probe has been answered */
    bool is_dead;   /* or has not */
} tern_verbs_route_t;

typedef struct tern_verbs_port {
    tern_port_t base;
    int events;        /* of this `progress` */
    uint64_t now_ns;   /* as of the last look at the clock */
    uint64_t due_ns;   /* no later than the deadline of any timed peer */
    bool is_receiving; /* inside a call to the host, so a channel must only be written to */
    bool is_probing;   /* inside `connect`, where nothing may be delivered */
    bool is_closing;
    bool is_down;
    bool wanted_help; /* since the last `tend` */
    tern_verbs_mode_t mode;
    const tern_port_host_t *host;
    const tern_value_t *settings;

    tern_link_t ready;      /* peers that may have datagrams to send */
    tern_link_t timed;      /* peers with a deadline */
    tern_link_t active;     /* connections that await a completion */
    tern_link_t outcomes;   /* operations whose `done` is still to be called */
    tern_map_t peers;       /* by key */
    tern_map_t connections; /* by the number of the queue pair */
    tern_map_t routes;      /* by a hash of the site */
    unsigned proven_routes; /* to other sites than the own */
    unsigned dead_routes;
    uint64_t trimmed_ns;
    uint64_t fault_random;

    tern_verbs_pool_t shared_pool; /* opened with the first connection */
    tern_verbs_pool_t datagram_pool;
    tern_verbs_device_t device;
    tern_verbs_sizes_t sizes;
    tern_verbs_card_t card;
    tern_rma_ops_t rma;
    tern_verbs_queue_t datagrams;
    tern_channel_group_t group;
    tern_registrations_t registrations;
} tern_verbs_port_t;

TERN_EXPORT tern_port_open_t tern_btl_verbs_open;

static inline tern_verbs_port_t *tern_verbs_port_of(tern_port_t *base)
{
    return TERN_CONTAINER(base, tern_verbs_port_t, base);
}

static inline size_t tern_verbs_setting(const tern_verbs_port_t *port, tern_verbs_param_t param)
{
    return (size_t)port->settings[param].integer;
}

/* port.c: the settings that every send queue has in common. */
tern_verbs_queue_config_t tern_verbs_queue_defaults(tern_verbs_port_t *port);
/* Says why registering failed. The locked-memory limit is news once in a process. */
void tern_verbs_note_shortage(const tern_verbs_port_t *port, int error, const char *consequence);

/* progress.c */
int tern_verbs_progress(tern_port_t *base);
uint64_t tern_verbs_prepare_wait(tern_port_t *base, uint64_t now_ns);
/* Asks the host to look in soon, because something waits that the device will not send unaided. */
void tern_verbs_want_help(tern_verbs_port_t *port);
/* Where a peer's messages go. Its count is for the caller to add to the events. */
tern_record_sink_t tern_verbs_sink(tern_verbs_port_t *port, void *owner);

/* faults.c: looks for errors that no pending work reports. */
void tern_verbs_check_health(tern_verbs_port_t *port);
/* Datagrams alone cannot tell a dead peer from a stopped one. */
void tern_verbs_check_deaths(tern_verbs_port_t *port);

/* route.c: NULL with the reason. */
tern_verbs_route_t *tern_verbs_route_to(tern_verbs_port_t *port, const tern_verbs_card_t *card,
                                        tern_reason_t *why);
/* Finds out whether datagrams of full size get to the card's site, and answers come back. */
bool tern_verbs_route_prove(tern_verbs_port_t *port, const tern_verbs_card_t *card,
                            tern_reason_t *why);
void tern_verbs_take_probe(tern_verbs_port_t *port, tern_verbs_kind_t kind,
                           const tern_verbs_card_t *card);
void tern_verbs_routes_destroy(tern_verbs_port_t *port);

/* datagram.c: false with errno set. */
bool tern_verbs_datagrams_open(tern_verbs_port_t *port);
void tern_verbs_take_datagram(void *context, const struct ibv_wc *completion, const char *data);
/* Sends a greeting, or nothing for a farewell, padded to at least `bytes`. False: full. */
bool tern_verbs_send_notice(tern_verbs_port_t *port, const tern_verbs_route_t *route,
                            const tern_verbs_card_t *to, tern_verbs_kind_t kind,
                            const tern_verbs_greeting_t *greeting, size_t bytes);

/* rma.c */
void tern_verbs_rma_init(tern_verbs_port_t *port);

/* farewell.c: waits a bounded time for what is unacknowledged, then tells the peers. */
void tern_verbs_leave(tern_verbs_port_t *port);

#endif
