/* The simulated transport's gets and puts. The bytes move when an operation ends, so a region that
 * is withdrawn too early is noticed. */
#include "test/unit/sim/network.h"

struct tern_region {
    tern_link_t link;
    char *base;
    size_t bytes;
    unsigned access;
    uint64_t key;
    unsigned users; /* own operations under way */
};

typedef struct transfer {
    tern_link_t link;
    tern_rma_t *rma;
    unsigned peer;
    uint64_t due_ns;
} transfer_t;

/* An address of the peer's is not one of this rank's. */
#define REMOTE_BASE (UINT64_C(1) << 60)

static tern_region_t *expose(tern_port_t *base, void *memory_base, size_t bytes, unsigned access,
                             tern_remote_t *remote)
{
    sim_port_t *port = TERN_CONTAINER(base, sim_port_t, base);
    sim_network_t *network = port->network;
    if (dice_percent(&network->dice, network->conditions.expose_failure_percent[port->rank]))
        return NULL;
    tern_region_t *region = fixture_allocate(sizeof *region);
    *region = (tern_region_t){
        .base = memory_base, .bytes = bytes, .access = access, .key = ++network->last_key};
    tern_list_append(&port->regions, &region->link);
    *remote = (tern_remote_t){.address = REMOTE_BASE, .key = {region->key}};
    return region;
}

static void withdraw(TERN_UNUSED tern_port_t *base, tern_region_t *region)
{
    REQUIRE(!region->users, "a region is withdrawn under an own operation");
    tern_list_remove(&region->link);
    fixture_free(region);
}

static bool holds(const tern_region_t *region, uint64_t offset, size_t bytes)
{
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

/* NULL if the peer has failed, and withdrawn it. */
static char *remote_memory(sim_port_t *peer, const tern_rma_t *rma)
{
    TERN_LIST_EACH (link, &peer->regions) {
        const tern_region_t *region = TERN_CONTAINER(link, tern_region_t, link);
        if (region->key != rma->remote.key[0])
            continue;
        const uint64_t offset = rma->remote.address - REMOTE_BASE;
        REQUIRE(holds(region, offset, rma->bytes), "an access outside the peer's region");
        REQUIRE(region->access & (rma->kind == TERN_GET ? TERN_PEERS_READ : TERN_PEERS_WRITE),
                "an access that the peer did not allow");
        return region->base + offset;
    }
    REQUIRE(peer->failed, "rank %u has withdrawn a region that is in use", peer->rank);
    return NULL;
}

static void stage(sim_network_t *network, tern_rma_t *rma, char *target)
{
    for (size_t done = 0, part; done < rma->bytes; done += part) {
        part = 1 + dice_below(&network->dice, rma->bytes - done);
        rma->fill(rma, target + done, part);
    }
    network->counters.staged_bytes += rma->bytes;
}

static void carry_out(sim_port_t *port, unsigned peer, tern_rma_t *rma)
{
    sim_network_t *network = port->network;
    const bool get = rma->kind == TERN_GET;
    char *remote = remote_memory(network->ports[peer], rma);
    const bool succeeded =
        remote && !dice_percent(&network->dice, get ? network->conditions.get_failure_percent
                                                    : network->conditions.put_failure_percent);
    if (!succeeded) {
        network->counters.rma_failures++;
    } else if (get) {
        memcpy(rma->local, remote, rma->bytes);
        network->counters.got_bytes += rma->bytes;
    } else {
        if (rma->region)
            memcpy(remote, rma->local, rma->bytes);
        else
            stage(network, rma, remote);
        network->counters.put_bytes += rma->bytes;
    }
    if (rma->region)
        rma->region->users--;
    rma->done(rma, succeeded);
}

static bool start(tern_endpoint_t *base, tern_rma_t *rma)
{
    const sim_endpoint_t *endpoint = TERN_CONTAINER(base, sim_endpoint_t, base);
    sim_port_t *port = endpoint->port;
    sim_network_t *network = port->network;
    REQUIRE(rma->bytes && rma->bytes <= port->rma.max_bytes, "%zu bytes in one go", rma->bytes);
    REQUIRE(rma->region ? holds(rma->region, (size_t)(rma->local - rma->region->base), rma->bytes)
                        : rma->kind == TERN_PUT && port->rma.stages,
            "local memory that is not exposed");
    if (dice_percent(&network->dice, network->conditions.full_percent))
        return false;

    if (rma->region)
        rma->region->users++;
    if (dice_percent(&network->dice, network->conditions.at_once_percent)) {
        carry_out(port, endpoint->peer, rma);
    } else {
        transfer_t *transfer = fixture_allocate(sizeof *transfer);
        *transfer = (transfer_t){.rma = rma, .peer = endpoint->peer, .due_ns = sim_due_ns(network)};
        tern_list_append(&port->transfers, &transfer->link);
    }
    return true;
}

static tern_route_t route(tern_endpoint_t *base, TERN_UNUSED const tern_remote_t *source,
                          TERN_UNUSED const tern_remote_t *target, TERN_UNUSED size_t bytes,
                          TERN_UNUSED bool attended)
{
    static const tern_route_t routes[] = {TERN_BY_GET, TERN_BY_PUT, TERN_BY_BOTH, TERN_BY_MESSAGES};
    sim_network_t *network = TERN_CONTAINER(base, sim_endpoint_t, base)->port->network;
    return network->conditions.routing == SIM_ANY_ROUTE ? DICE_PICK(&network->dice, routes)
                                                        : network->conditions.route;
}

void sim_rma_open(sim_port_t *port)
{
    const sim_conditions_t *conditions = &port->network->conditions;
    tern_list_init(&port->regions);
    tern_list_init(&port->transfers);
    port->rma = (tern_rma_ops_t){
        .expose = expose,
        .withdraw = withdraw,
        .start = start,
        .route = conditions->routing == SIM_NO_ROUTE ? NULL : route,
        .min_bytes = conditions->rma_min_bytes,
        .max_bytes = conditions->rma_max_bytes,
        .stages = conditions->stages,
    };
    port->base.rma = conditions->routing == SIM_NO_RMA ? NULL : &port->rma;
}

int sim_rma_progress(sim_port_t *port)
{
    int ended = 0;
    TERN_LIST_EACH (link, &port->transfers) {
        transfer_t *transfer = TERN_CONTAINER(link, transfer_t, link);
        if (transfer->due_ns > port->network->now_ns)
            continue;
        tern_list_remove(link);
        carry_out(port, transfer->peer, transfer->rma);
        fixture_free(transfer);
        ended++;
    }
    return ended;
}

void sim_rma_close(sim_port_t *port)
{
    TERN_LIST_EACH (link, &port->transfers)
        fixture_free(TERN_CONTAINER(link, transfer_t, link));
    TERN_LIST_EACH (link, &port->regions)
        fixture_free(TERN_CONTAINER(link, tern_region_t, link));
}
