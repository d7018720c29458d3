/* A udp port: one lane's socket, buffers and peers. */
#ifndef TERN_UDP_PORT_H
#define TERN_UDP_PORT_H

#include "opal/class/map.h"
#include "opal/mca/btl/udp/interfaces.h"
#include "opal/mca/btl/udp/output.h"
#include "opal/mca/btl/udp/params.h"
#include "opal/reliable/channel.h"
#include "opal/reliable/faults.h"

typedef struct tern_udp_port {
    tern_port_t base;
    unsigned polls;     /* counts the calls of `progress` */
    bool is_receiving;  /* the host may be inside `deliver` */
    bool has_delivered; /* in this poll */
    bool is_closing;
    bool has_faults;
    bool wanted_help;      /* since the last `tend` */
    int events;            /* of this poll */
    uint64_t now_ns;       /* as last read */
    uint64_t heard_ns;     /* when a datagram last came or a message was last sent */
    uint64_t next_read_ns; /* of the main socket, while it is quiet */
    uint64_t due_ns;       /* when to look through `timed` */
    tern_link_t ready;     /* peers with something to do before `progress` returns */
    tern_link_t batching;
    tern_link_t timed;
    unsigned unbatched;      /* how many messages of a run leave one by one */
    unsigned prompt_batches; /* in a row */
    tern_map_t peers;        /* by key */

    const tern_port_host_t *host;
    const tern_value_t *settings;
    uint64_t stats_since_ns;
    uint64_t faults_due_ns;
    uint64_t trimmed_ns;
    tern_channel_group_t group;
    tern_faults_t faults;
    tern_udp_interfaces_t interfaces;
    tern_udp_card_t card;
    tern_udp_socket_t socket;
    tern_udp_hotline_t hotline;
    tern_udp_output_t output; /* last: its pages stay untouched until it is used */
} tern_udp_port_t;

TERN_EXPORT tern_port_open_t tern_btl_udp_open;

static inline tern_udp_port_t *tern_udp_port_of(tern_port_t *base)
{
    return TERN_CONTAINER(base, tern_udp_port_t, base);
}

static inline uint64_t tern_udp_seconds_ns(const tern_udp_port_t *port, tern_udp_param_t param)
{
    return (uint64_t)port->settings[param].integer * TERN_SECOND;
}

/* Asks that the helper thread step in soon, should the application leave MPI now. */
static inline void tern_udp_want_help(tern_udp_port_t *port)
{
    port->wanted_help = true;
    if (atomic_load_explicit(&port->base.patience_ns, memory_order_relaxed) || port->is_closing)
        return;
    atomic_store_explicit(&port->base.patience_ns,
                          (uint64_t)port->settings[TERN_UDP_PATIENCE].integer * TERN_MICROSECOND,
                          memory_order_relaxed);
    port->host->alert(port->host->context);
}

/* progress.c */
int tern_udp_progress(tern_port_t *base);
uint64_t tern_udp_prepare_wait(tern_port_t *base, uint64_t now_ns);

/* receive.c */
/* Handles the datagrams that one read has put in a slot. */
void tern_udp_take_slot(tern_udp_port_t *port, const tern_sockaddr_t *source, const char *data,
                        size_t bytes);
tern_packet_consumer_t tern_udp_take_datagram;

#endif
