#include "opal/tools/btltest/lanes.h"

#include "opal/mca/btl/card.h"
#include "opal/mca/btl/registry.h"
#include "opal/runtime/clock.h"
#include "opal/runtime/directory.h"
#include "opal/tools/btltest/job.h"
#include "opal/tools/btltest/link.h"
#include "opal/tools/btltest/settings.h"

#include <hwloc.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>

enum {
    IDLE_TURNS_BEFORE_REST = 16
};

#define LONGEST_SLEEP_NS (10 * TERN_MILLISECOND)
#define TEND_INTERVAL_NS (TERN_TEND_INTERVAL_MS * TERN_MILLISECOND - LONGEST_SLEEP_NS)

typedef struct lane {
    tern_port_host_t host;
    tern_port_t *ports[MAX_TRANSPORTS];
    bool *has_met; /* by rank, then lane */
} lane_t;

static const options_t *options;
static results_t *results;
static hwloc_topology_t topology;
static tern_value_t settings[MAX_TRANSPORTS][TERN_MAX_PARAMS];
static lane_t lanes[TERN_MAX_LANES];
static unsigned port_count; /* of each lane */
static tern_link_t links;
static size_t link_count;
static uint64_t tended_ns;

static tern_port_t *port_at(unsigned index)
{
    return lanes[index / port_count].ports[index % port_count];
}

static bool starts_on(unsigned from, unsigned to)
{
    if (options->traffic == TRAFFIC_PAIRS)
        return from < job.size / 2 && to == from + job.size / 2;
    return from != to && (options->traffic == TRAFFIC_ALL || to == 0);
}

static bool admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *peer)
{
    lane_t *lane = context;
    const tern_port_t *port = endpoint->port;
    const unsigned rank = tern_name_rank(peer);
    if (peer->process >= job.size || peer->lane >= options->lanes ||
        peer->lane_count != options->lanes)
        job_fail("%s announced rank %u's lane %u of %u, which is not in this job; give every rank "
                 "the same arguments",
                 port->transport, rank, peer->lane, peer->lane_count);
    bool *has_met = &lane->has_met[rank * options->lanes + peer->lane];
    if (*has_met)
        job_fail("%s announced rank %u's lane %u, which was known already; if the two ranks prefer "
                 "different transports, name one with --mca btl",
                 port->transport, rank, peer->lane);
    *has_met = true;

    for (unsigned i = 0; i < options->mix_count && !options->mix_is_default; i++)
        if (!port_offers(port, options->mix[i].kind))
            job_fail("%s does not offer '%s'; take it out of the mix", port->transport,
                     kind_names[options->mix[i].kind]);
    unsigned transport = 0;
    while (tern_transports[transport] != tern_transport_named(port->transport))
        transport++;
    results->endpoints[transport]++;

    link_t *link =
        link_create(endpoint, options, &lane->host.name, peer, results->tallies[transport]);
    link->own.due = starts_on(job.log.rank, rank) ? options->count : 0;
    link->served.due = starts_on(rank, job.log.rank) ? options->count : 0;
    tern_list_append(&links, &link->listed);
    link_count++;
    endpoint->owner = link;
    return true;
}

static void port_failed(TERN_UNUSED void *context, const char *cause)
{
    job_fail("%s", cause);
}

/* Patience is read before every sleep, so there is nobody to wake. */
static void port_alerted(TERN_UNUSED void *context)
{
}

static const tern_releases_t *watch_releases(TERN_UNUSED void *context)
{
    return &access_releases;
}

static void open_transport(const tern_param_table_t *transport, choice_t choice)
{
    settings_read(transport, settings[port_count]);
    for (unsigned i = 0; i < options->lanes; i++) {
        tern_reason_t why = {0};
        lanes[i].host.named = choice == CHOICE_NAMED;
        lanes[i].ports[port_count] =
            tern_transport_open(transport, &lanes[i].host, settings[port_count], &why);
        if (lanes[i].ports[port_count])
            continue;
        if (i || choice == CHOICE_NAMED)
            job_fail("%s cannot start: %s", transport->component, why.text);
        tern_log(&job.log, TERN_LOG_DETAIL, "%s is not used: %s", transport->component, why.text);
        return;
    }
    port_count++;
}

static void publish(void)
{
    tern_card_t card = {0};
    bool is_whole = tern_card_begin(&card, options->lanes);
    for (unsigned i = 0; i < options->lanes * port_count; i++)
        is_whole = is_whole && tern_card_add(&card, i / port_count, port_at(i));
    tern_reason_t why = {0};
    if (!is_whole || !tern_directory_publish(card.bytes, card.size, &why))
        job_fail("%s", is_whole ? why.text : "out of memory");
    free(card.bytes);
}

void lanes_open(const options_t *chosen, results_t *measured)
{
    options = chosen;
    results = measured;
    tern_list_init(&links);
    if (hwloc_topology_init(&topology) ||
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) ||
        hwloc_topology_load(topology))
        job_fail("hwloc cannot describe this host; try lstopo");
    for (unsigned i = 0; i < options->lanes; i++) {
        lanes[i].has_met = job_allocate((size_t)job.size * options->lanes, sizeof(bool));
        lanes[i].host = (tern_port_host_t){
            .context = &lanes[i],
            .name = {job.log.rank, i, options->lanes},
            .log = &job.log,
            .topology = topology,
            .admit = admit,
            .deliver = link_deliver,
            .fail = port_failed,
            .alert = port_alerted,
            .watch_releases = watch_releases,
        };
    }
    for (const tern_param_table_t *const *transport = tern_transports; *transport; transport++) {
        const choice_t choice = settings_choice((*transport)->component);
        if (choice != CHOICE_EXCLUDED)
            open_transport(*transport, choice);
    }
    if (!port_count)
        job_fail("no transport is open; leave the btl setting unset, or name one of Tern's");
    publish();
}

static void connect_rank(unsigned rank)
{
    tern_reason_t why = {0};
    tern_card_t card;
    card.bytes = tern_directory_look_up(job.name, rank, &card.size, &why);
    for (unsigned i = 0; i < options->lanes * options->lanes; i++)
        if (!card.bytes || !tern_card_connect(&card, rank, i % options->lanes,
                                              lanes[i / options->lanes].ports, port_count, &why))
            job_fail("cannot reach rank %u: %s", rank, why.text);
    free(card.bytes);
}

void lanes_connect(void)
{
    for (unsigned rank = 0; rank < job.size; rank++)
        if (starts_on(job.log.rank, rank))
            connect_rank(rank);
}

static void poll_ports(uint64_t now_ns)
{
    const bool tends = now_ns - tended_ns >= TEND_INTERVAL_NS;
    if (tends)
        tended_ns = now_ns;
    for (unsigned i = 0; i < options->lanes * port_count; i++) {
        if (tends)
            port_at(i)->tend(port_at(i), now_ns);
        tern_port_poll(port_at(i));
    }
}

void lanes_serve(void)
{
    poll_ports(tern_now_ns());
}

static void sleep_until_due(uint64_t now_ns)
{
    struct pollfd fds[TERN_MAX_LANES * MAX_TRANSPORTS];
    nfds_t fd_count = 0;
    uint64_t due_ns = now_ns + LONGEST_SLEEP_NS;
    for (unsigned i = 0; i < options->lanes * port_count; i++) {
        tern_port_t *port = port_at(i);
        const uint64_t patience_ns = atomic_load_explicit(&port->patience_ns, memory_order_relaxed);
        if (patience_ns)
            due_ns = tern_min(due_ns, now_ns + patience_ns);
        if (port->prepare_wait) {
            due_ns = tern_min(due_ns, port->prepare_wait(port, now_ns));
            fds[fd_count++] = (struct pollfd){.fd = port->wait_fd, .events = POLLIN};
        }
    }
    const struct timespec timeout = tern_timespec(due_ns > now_ns ? due_ns - now_ns : 0);
    ppoll(fds, fd_count, &timeout, NULL);
}

static _Noreturn void give_up(size_t expected_links)
{
    TERN_LIST_EACH (item, &links) {
        const link_t *link = TERN_CONTAINER(item, link_t, listed);
        if (!link_is_done(link))
            tern_log(&job.log, TERN_LOG_ALWAYS,
                     "%s, lane %u with rank %u's lane %u: %u of %u own operations have ended, and "
                     "%u of %u of the peer's",
                     link->endpoint->port->transport, link->lane, tern_name_rank(&link->peer),
                     link->peer.lane, link->own.ended, link->own.due, link->served.ended,
                     link->served.due);
    }
    job_fail("nothing has arrived for %u s, and %zu endpoints have not called yet; if the network "
             "is only slow, raise --timeout",
             options->timeout_s, expected_links - link_count);
}

void lanes_run(void)
{
    size_t expected_links = 0;
    for (unsigned rank = 0; rank < job.size; rank++)
        if (starts_on(job.log.rank, rank) || starts_on(rank, job.log.rank))
            expected_links += (size_t)options->lanes * options->lanes;

    uint64_t turn_ns = tern_now_ns();
    uint64_t idle_ns = 0;
    uint64_t last_messages = 0;
    for (unsigned idle_turns = 0;; idle_turns++) {
        const uint64_t now_ns = tern_now_ns();
        /* Time for which the job was suspended does not count. */
        idle_ns += tern_min(now_ns - turn_ns, TEND_INTERVAL_NS);
        turn_ns = now_ns;
        poll_ports(now_ns);
        size_t links_done = 0;
        uint64_t messages = 0;
        int steps = 0;
        TERN_LIST_EACH (item, &links) {
            link_t *link = TERN_CONTAINER(item, link_t, listed);
            steps += link_advance(link);
            messages += link->served.messages;
            links_done += link_is_done(link);
        }
        if (links_done == expected_links)
            return;
        if (steps || messages != last_messages) {
            last_messages = messages;
            idle_ns = 0;
            idle_turns = 0;
        } else if (idle_ns > options->timeout_s * TERN_SECOND) {
            give_up(expected_links);
        } else if (idle_turns >= IDLE_TURNS_BEFORE_REST && options->sleeps) {
            sleep_until_due(now_ns);
        } else if (idle_turns >= IDLE_TURNS_BEFORE_REST) {
            sched_yield();
        }
    }
}

void lanes_close(void)
{
    for (unsigned i = 0; i < options->lanes * port_count; i++) {
        if (port_at(i)->report)
            port_at(i)->report(port_at(i));
        port_at(i)->close(port_at(i));
    }
    TERN_LIST_EACH (item, &links)
        link_destroy(TERN_CONTAINER(item, link_t, listed));
    for (unsigned i = 0; i < options->lanes; i++)
        free(lanes[i].has_met);
    hwloc_topology_destroy(topology);
}
