/* The simulated transport's ports and messages. */
#include "test/unit/sim/network.h"

enum {
    MAX_DELIVERIES_PER_POLL = 12
};

static sim_endpoint_t *endpoint_of(tern_endpoint_t *base)
{
    return TERN_CONTAINER(base, sim_endpoint_t, base);
}

static sim_port_t *port_of(tern_port_t *base)
{
    return TERN_CONTAINER(base, sim_port_t, base);
}

static sim_message_t *message_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, sim_message_t, link);
}

static sim_message_t *create_message(size_t bytes)
{
    sim_message_t *message = fixture_allocate(offsetof(sim_message_t, body) + bytes);
    message->bytes = bytes;
    return message;
}

static void enqueue(sim_network_t *network, unsigned from, unsigned to, tern_header_t header,
                    sim_message_t *message)
{
    REQUIRE(header.handler < SIM_HANDLERS, "handler %u is too high", header.handler);
    network->counters.messages[header.handler]++;
    network->counters.body_bytes[header.handler] += message->bytes;
    message->header = header;
    message->due_ns = sim_due_ns(network);
    tern_list_append(&network->queues[from][to].messages, &message->link);
    network->queues[from][to].count++;
}

static sim_message_t *dequeue(sim_queue_t *queue)
{
    sim_message_t *message = message_at(queue->messages.next);
    queue->messages.next = message->link.next;
    queue->messages.next->prev = &queue->messages;
    queue->count--;
    return message;
}

void sim_inject(sim_network_t *network, unsigned from, unsigned to, tern_header_t header,
                const void *body, size_t bytes)
{
    sim_message_t *message = create_message(bytes);
    if (bytes)
        memcpy(message->body, body, bytes);
    enqueue(network, from, to, header, message);
}

static tern_window_t window_on(char burst[SIM_BURST_BYTES])
{
    static const _Atomic uint32_t awake;
    return (tern_window_t){.next = burst,
                           .last = burst + SIM_BURST_BYTES - TERN_MAX_PLAIN_RECORD_BYTES,
                           .reader_asleep = &awake};
}

/* Queues the records that the host has written. */
static void shut_window(sim_endpoint_t *endpoint)
{
    sim_network_t *network = endpoint->port->network;
    tern_window_t *window = &endpoint->base.window;
    for (char *next = endpoint->burst; window->last && next < window->next;) {
        const tern_record_t *record = (tern_record_t *)next;
        const uint64_t control = tern_record_peek(next);
        const tern_header_t header = {record->word, (uint32_t)control, (uint8_t)(control >> 32)};
        sim_inject(network, endpoint->port->rank, endpoint->peer, header, record->body,
                   tern_record_body_bytes(control));
        network->counters.records_written++;
        next = tern_record_end(next, tern_record_body_bytes(control));
    }
    window->last = NULL;
}

static bool is_full(sim_endpoint_t *endpoint)
{
    sim_network_t *network = endpoint->port->network;
    REQUIRE(!endpoint->port->reserved, "a send between reserve and commit");
    shut_window(endpoint);
    const bool full = network->queues[endpoint->port->rank][endpoint->peer].count >=
                          network->conditions.queue_messages ||
                      dice_percent(&network->dice, network->conditions.full_percent);
    network->counters.fulls += full;
    return full;
}

static bool send_message(tern_endpoint_t *base, tern_header_t header, const void *body,
                         size_t bytes)
{
    sim_endpoint_t *endpoint = endpoint_of(base);
    sim_network_t *network = endpoint->port->network;
    REQUIRE(bytes <= base->port->limits.max_message_bytes, "%zu bytes are too many", bytes);
    if (is_full(endpoint))
        return false;
    sim_inject(network, endpoint->port->rank, endpoint->peer, header, body, bytes);
    if (network->conditions.records)
        base->window = window_on(endpoint->burst);
    return true;
}

static void *reserve(tern_endpoint_t *base, size_t *bytes)
{
    sim_port_t *port = endpoint_of(base)->port;
    sim_network_t *network = port->network;
    if (is_full(endpoint_of(base)))
        return NULL;
    *bytes = tern_min(*bytes, port->base.limits.max_message_bytes);
    if (*bytes > TERN_MIN_MESSAGE_BYTES &&
        dice_percent(&network->dice, network->conditions.short_grant_percent)) {
        *bytes -= 1 + dice_below(&network->dice, *bytes - TERN_MIN_MESSAGE_BYTES);
        network->counters.short_grants++;
    }
    port->reserved = create_message(*bytes);
    return port->reserved->body;
}

static void commit(tern_endpoint_t *base, tern_header_t header, size_t bytes)
{
    sim_port_t *port = endpoint_of(base)->port;
    REQUIRE(port->reserved && port->reserved->bytes == bytes, "a commit of what was not granted");
    enqueue(port->network, port->rank, endpoint_of(base)->peer, header, port->reserved);
    port->reserved = NULL;
}

/* NULL if the host does not admit it. */
static sim_endpoint_t *find_endpoint(sim_port_t *port, unsigned peer)
{
    if (port->endpoints[peer])
        return port->endpoints[peer];
    sim_endpoint_t *endpoint = fixture_allocate(sizeof *endpoint);
    endpoint->base = (tern_endpoint_t){
        .send = send_message, .reserve = reserve, .commit = commit, .port = &port->base};
    endpoint->port = port;
    endpoint->peer = peer;
    if (port->host->admit(port->host->context, &endpoint->base,
                          &port->network->ports[peer]->host->name))
        return port->endpoints[peer] = endpoint;
    fixture_free(endpoint);
    return NULL;
}

static tern_endpoint_t *connect_to(tern_port_t *base, const tern_name_t *peer,
                                   TERN_UNUSED const void *address,
                                   TERN_UNUSED size_t address_bytes, tern_reason_t *why)
{
    sim_port_t *port = port_of(base);
    const unsigned rank = tern_name_rank(peer);
    const bool exists = rank < SIM_MAX_RANKS && port->network->ports[rank];
    sim_endpoint_t *endpoint = exists ? find_endpoint(port, rank) : NULL;
    if (!endpoint)
        tern_reason_add(why, exists ? "out of memory" : "it has no port");
    return endpoint ? &endpoint->base : NULL;
}

static bool is_due(const sim_network_t *network, sim_queue_t *queue, tern_link_t *link)
{
    return link != &queue->messages && message_at(link)->due_ns <= network->now_ns;
}

/* Offers the short messages at the front of a queue as records. Returns how many were taken. */
static int deliver_run(const sim_endpoint_t *sender, sim_queue_t *queue, bool *go_on)
{
    sim_network_t *network = sender->port->network;
    _Alignas(uint64_t) char run[SIM_BURST_BYTES];
    tern_window_t window = window_on(run);
    for (tern_link_t *link = queue->messages.next;
         is_due(network, queue, link) && tern_window_takes(&window, message_at(link)->bytes);
         link = link->next) {
        const sim_message_t *message = message_at(link);
        tern_window_append(&window, message->header.id, message->header.handler,
                           message->header.word, message->body, message->bytes);
    }
    if (window.next == run)
        return 0;

    const char *bound = run + 1 + dice_below(&network->dice, SIM_BURST_BYTES);
    const char *end = sender->port->host->deliver_records(sender->base.owner, run, bound, go_on);
    int taken = 0;
    for (char *next = run; next != end; taken++) {
        REQUIRE(next < bound && next < window.next, "a record beyond the bound was taken");
        next = tern_record_end(next, tern_record_body_bytes(tern_record_peek(next)));
        fixture_free(dequeue(queue));
    }
    network->counters.runs_taken += taken > 0;
    return taken;
}

/* Returns the number of messages delivered. */
static int receive_from(sim_port_t *port, unsigned peer)
{
    sim_network_t *network = port->network;
    sim_queue_t *queue = &network->queues[peer][port->rank];
    if (network->ports[peer]->endpoints[port->rank])
        shut_window(network->ports[peer]->endpoints[port->rank]);

    int delivered = 0;
    while (delivered < MAX_DELIVERIES_PER_POLL && is_due(network, queue, queue->messages.next)) {
        const sim_endpoint_t *sender = find_endpoint(port, peer);
        bool go_on = true;
        int taken = sender && network->conditions.records ? deliver_run(sender, queue, &go_on) : 0;
        if (!taken) {
            sim_message_t *message = dequeue(queue);
            go_on = sender && port->host->deliver(sender->base.owner, message->header,
                                                  message->body, message->bytes);
            fixture_free(message);
            taken = 1;
        }
        delivered += taken;
        if (!go_on && dice_percent(&network->dice, 50))
            break;
    }
    return delivered;
}

static int progress(tern_port_t *base)
{
    sim_port_t *port = port_of(base);
    REQUIRE(!port->reserved, "a poll between reserve and commit");
    int events = sim_rma_progress(port);
    const size_t first = dice_below(&port->network->dice, SIM_MAX_RANKS);
    for (size_t i = 0; i < SIM_MAX_RANKS; i++) {
        const unsigned peer = (first + i) % SIM_MAX_RANKS;
        if (port->network->ports[peer])
            events += receive_from(port, peer);
    }
    return events;
}

static void tend(TERN_UNUSED tern_port_t *base, TERN_UNUSED uint64_t now_ns)
{
    /* The contract asks for the function, and this port has no housekeeping. */
}

static void close_port(tern_port_t *base)
{
    sim_port_t *port = port_of(base);
    sim_rma_close(port);
    for (size_t i = 0; i < SIM_MAX_RANKS; i++)
        fixture_free(port->endpoints[i]);
    port->network->ports[port->rank] = NULL;
    fixture_free(port);
}

tern_port_t *sim_port_open(sim_network_t *network, const tern_port_host_t *host)
{
    sim_port_t *port = fixture_allocate(sizeof *port);
    port->base = (tern_port_t){
        .progress = progress,
        .tend = tend,
        .wait_fd = -1,
        .connect = connect_to,
        .close = close_port,
        .transport = "sim",
        .limits = network->conditions.limits,
    };
    port->network = network;
    port->host = host;
    port->rank = tern_name_rank(&host->name);
    sim_rma_open(port);
    network->ports[port->rank] = port;
    return &port->base;
}

void sim_network_init(sim_network_t *network, const sim_conditions_t *conditions, unsigned seed)
{
    *network = (sim_network_t){.conditions = *conditions, .dice = dice_seeded(~seed)};
    for (size_t from = 0; from < SIM_MAX_RANKS; from++)
        for (size_t to = 0; to < SIM_MAX_RANKS; to++)
            tern_list_init(&network->queues[from][to].messages);
}

void sim_network_destroy(sim_network_t *network)
{
    for (size_t from = 0; from < SIM_MAX_RANKS; from++)
        for (size_t to = 0; to < SIM_MAX_RANKS; to++)
            TERN_LIST_EACH (link, &network->queues[from][to].messages)
                fixture_free(message_at(link));
}
