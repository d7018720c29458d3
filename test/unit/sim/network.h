/* A simulated transport, which takes every liberty that the contract allows and checks that its
 * host takes none. Its choices come from one seed, and its time from whoever runs it. */
#ifndef TERN_SIM_NETWORK_H
#define TERN_SIM_NETWORK_H

#include "opal/class/list.h"
#include "opal/mca/btl/contract.h"
#include "test/unit/harness/memory.h"

enum {
    SIM_MAX_RANKS = 8,
    SIM_HANDLERS = 256,
    SIM_BURST_BYTES = 512
};

typedef enum sim_routing {
    SIM_NO_RMA,
    SIM_NO_ROUTE,    /* the port has no `route` */
    SIM_FIXED_ROUTE, /* always `route` */
    SIM_ANY_ROUTE,
} sim_routing_t;

/* Those that ports do not copy when they open may change at any time. */
typedef struct sim_conditions {
    tern_port_limits_t limits;
    size_t queue_messages; /* from one port to another */
    uint64_t max_delay_ns;
    unsigned full_percent; /* although there is room */
    unsigned short_grant_percent;
    bool records; /* opens windows, and delivers runs of records */

    sim_routing_t routing;
    tern_route_t route;
    size_t rma_min_bytes;
    size_t rma_max_bytes;
    bool stages;
    unsigned at_once_percent; /* gets and puts that are done inside `start` */
    unsigned get_failure_percent;
    unsigned put_failure_percent;
    unsigned expose_failure_percent[SIM_MAX_RANKS];
} sim_conditions_t;

typedef struct sim_counters {
    size_t messages[SIM_HANDLERS];
    size_t body_bytes[SIM_HANDLERS];
    size_t got_bytes;
    size_t put_bytes;
    size_t staged_bytes; /* of those put */
    size_t rma_failures;
    size_t fulls;
    size_t short_grants;
    size_t records_written;
    size_t runs_taken;
} sim_counters_t;

typedef struct sim_message {
    tern_link_t link;
    uint64_t due_ns;
    tern_header_t header;
    size_t bytes;
    char odd; /* a body may have any alignment */
    char body[];
} sim_message_t;

typedef struct sim_endpoint {
    tern_endpoint_t base;
    struct sim_port *port;
    unsigned peer;
    _Alignas(uint64_t) char burst[SIM_BURST_BYTES]; /* behind the window */
} sim_endpoint_t;

typedef struct sim_port {
    tern_port_t base;
    struct sim_network *network;
    const tern_port_host_t *host;
    unsigned rank;
    sim_endpoint_t *endpoints[SIM_MAX_RANKS];
    sim_message_t *reserved;
    tern_rma_ops_t rma;
    tern_link_t regions;
    tern_link_t transfers; /* gets and puts under way */
    bool failed;           /* so has its host, which may withdraw regions that peers still use */
} sim_port_t;

typedef struct sim_queue {
    tern_link_t messages;
    size_t count;
} sim_queue_t;

typedef struct sim_network {
    sim_conditions_t conditions;
    sim_counters_t counters;
    dice_t dice;
    uint64_t now_ns;
    uint64_t last_key;
    sim_port_t *ports[SIM_MAX_RANKS];
    sim_queue_t queues[SIM_MAX_RANKS][SIM_MAX_RANKS]; /* by sender, then receiver */
} sim_network_t;

void sim_network_init(sim_network_t *network, const sim_conditions_t *conditions, unsigned seed);
/* After its ports have closed. */
void sim_network_destroy(sim_network_t *network);

/* The port for the rank in the host's name. Addresses are not used. */
tern_port_t *sim_port_open(sim_network_t *network, const tern_port_host_t *host);

/* Queues a message as if `from` had sent it, even in a full queue. */
void sim_inject(sim_network_t *network, unsigned from, unsigned to, tern_header_t header,
                const void *body, size_t bytes);

/* The rest is for the transport's own files. */

static inline uint64_t sim_due_ns(sim_network_t *network)
{
    return network->now_ns + dice_below(&network->dice, network->conditions.max_delay_ns + 1);
}

void sim_rma_open(sim_port_t *port);
/* Returns the number of gets and puts that have ended. */
int sim_rma_progress(sim_port_t *port);
void sim_rma_close(sim_port_t *port);

#endif
