/* Receiving: the lent rings and the inbox, polled in turn. */
#include "opal/mca/btl/shm/port.h"

#include <string.h>

enum {
    /* How much one poll takes from one source, counting a short message as 1. */
    POLL_BUDGET = 128,
    CHUNK_COST = 16,
};

/* How a poll of one source ended. */
typedef struct outcome {
    int delivered;
    bool go_on; /* the host would take more */
} outcome_t;

static TERN_NOINLINE bool reject(const shm_port_t *port, const shm_endpoint_t *sender)
{
    tern_reason_t cause = {0};
    tern_reason_add(
        &cause,
        "a message from rank %u in shared memory is corrupt; look for a stray write in either rank",
        tern_name_rank(&sender->segment.head->name));
    port->host->fail(port->host->context, cause.text);
    return false;
}

static TERN_NOINLINE bool deliver_chunk(const shm_port_t *port, shm_endpoint_t *sender,
                                        tern_header_t header, const char *body)
{
    shm_chunk_reference_t reference;
    memcpy(&reference, body, sizeof reference);
    if (reference.chunk >= SHM_MAX_CHUNKS ||
        (uint64_t)reference.offset + reference.bytes > sender->segment.geometry.segment_bytes)
        return reject(port, sender);
    bool go_on = port->deliver(sender->base.owner, header,
                               shm_segment_at(&sender->segment, reference.offset), reference.bytes);
    shm_chunk_return(sender->segment.head, &reference);
    return go_on;
}

/* Returns the host's hint. */
TERN_INLINE bool deliver(const shm_port_t *port, shm_endpoint_t *sender, const shm_record_t *record,
                         uint64_t control, size_t max_body_bytes)
{
    const tern_header_t header = shm_header(control, record->word);
    if (TERN_UNLIKELY(control & SHM_IN_CHUNK))
        return deliver_chunk(port, sender, header, record->body);
    if (TERN_UNLIKELY(shm_body_bytes(control) > max_body_bytes))
        return reject(port, sender);
    return port->deliver(sender->base.owner, header, record->body, shm_body_bytes(control));
}

static int cost_of(uint64_t control)
{
    return control & SHM_IN_CHUNK ? CHUNK_COST : 1;
}

/* `control` is that of the next record, which is there. */
static TERN_NOINLINE outcome_t read_ring(const shm_port_t *port, shm_source_t *source,
                                         uint64_t control)
{
    shm_ring_t *ring = &source->ring;
    outcome_t outcome = {0};
    int budget = POLL_BUDGET;
    do {
        outcome.go_on =
            deliver(port, source->sender, (shm_record_t *)ring->next, control, SHM_RING_BODY_BYTES);
        outcome.delivered++;
        shm_ring_skip(ring, control);
        budget -= cost_of(control);
        /* After a lone record, looking for the next would be a cache miss for nothing. */
    } while (outcome.go_on && budget > 0 && !(control & SHM_LONE) &&
             (control = shm_ring_peek(ring)));
    shm_ring_release(ring);
    return outcome;
}

static void lend_ring(shm_port_t *port, shm_endpoint_t *sender, unsigned number)
{
    const shm_geometry_t *geometry = &port->segment.geometry;
    if (number >= geometry->ring_count || port->source_count == geometry->ring_count) {
        reject(port, sender);
        return;
    }
    port->sources[port->source_count++] = (shm_source_t){
        .ring = shm_ring_at(shm_segment_ring(&port->segment, number), geometry->ring_bytes,
                            &port->segment.head->rings[number].consumed),
        .sender = sender,
        .number = number,
    };
}

/* Delivers what is left in the sender's ring: all of it was written before the marker. */
static void take_ring_back(shm_port_t *port, const shm_endpoint_t *sender)
{
    for (unsigned i = 0; i < port->source_count; i++) {
        shm_source_t *source = &port->sources[i];
        if (source->sender != sender)
            continue;
        for (uint64_t control; (control = shm_ring_peek(&source->ring));)
            read_ring(port, source, control);
        /* Pairs with the acquire in the next borrower's borrow_ring. */
        atomic_fetch_and_explicit(&port->segment.head->lent_rings, ~(UINT64_C(1) << source->number),
                                  memory_order_release);
        *source = port->sources[--port->source_count];
        return;
    }
}

static TERN_NOINLINE shm_endpoint_t *meet(shm_port_t *port, const shm_locator_t *locator)
{
    tern_reason_t cause = {"a rank on this host sent a message, but shm cannot reach it"};
    shm_endpoint_t *sender = shm_endpoint_find(port, locator, &cause);
    if (!sender)
        port->host->fail(port->host->context, cause.text);
    return sender;
}

/* Returns the host's hint. */
static bool read_slot(shm_port_t *port, shm_slot_t *slot, uint64_t control)
{
    shm_endpoint_t *sender = tern_map_get(&port->endpoints, slot->sender.token);
    if (!sender && !(sender = meet(port, &slot->sender)))
        return false;
    if (control & SHM_RING_OPENED)
        lend_ring(port, sender, (uint32_t)control);
    else if (control & SHM_RING_CLOSED)
        take_ring_back(port, sender);
    else
        return deliver(port, sender, shm_slot_record(slot), control, SHM_SLOT_BODY_BYTES);
    return true;
}

/* `slot` is the next, which is there. */
static TERN_NOINLINE outcome_t read_inbox(shm_port_t *port, shm_slot_t *slot)
{
    shm_inbox_t *inbox = &port->segment.head->inbox;
    outcome_t outcome = {0};
    int budget = POLL_BUDGET;
    do {
        const uint64_t control =
            atomic_load_explicit(&shm_slot_record(slot)->control, memory_order_relaxed);
        outcome.go_on = read_slot(port, slot, control);
        outcome.delivered++;
        port->inbox_position++;
        budget -= cost_of(control);
    } while (outcome.go_on && budget > 0 && (slot = shm_inbox_peek(inbox, port->inbox_position)));
    shm_inbox_release(inbox, port->inbox_position);
    return outcome;
}

/* Reads the sources from `turn` on, and round to it again. When the host has had enough, the next
 * source goes first next time, so that each sender is served in turn. */
static TERN_NOINLINE int read_sources(shm_port_t *port)
{
    int delivered = 0;
    for (unsigned left = port->source_count + 1; left; left--) {
        outcome_t outcome = {.go_on = true};
        if (port->turn < port->source_count) {
            shm_source_t *source = &port->sources[port->turn++];
            const uint64_t control = shm_ring_peek(&source->ring);
            if (control)
                outcome = read_ring(port, source, control);
        } else {
            port->turn = 0;
            shm_slot_t *slot = shm_inbox_peek(&port->segment.head->inbox, port->inbox_position);
            if (slot)
                outcome = read_inbox(port, slot);
        }
        delivered += outcome.delivered;
        if (!outcome.go_on)
            break;
    }
    return delivered;
}

int shm_progress(tern_port_t *base)
{
    shm_port_t *port = shm_port_of(base);
    port->epoch++;
    for (unsigned i = 0; i < port->source_count; i++)
        if (shm_ring_peek(&port->sources[i].ring))
            return read_sources(port);
    return shm_inbox_peek(&port->segment.head->inbox, port->inbox_position) ? read_sources(port)
                                                                            : 0;
}
