/* Receiving: the lent rings and the inbox, polled in turn. */
#include "opal/mca/btl/shm/port.h"

#include "opal/runtime/clock.h"

#include <string.h>

enum {
    /* How much one poll takes from one source, counting a short message as 1. */
    POLL_BUDGET = 128,
    BULK_COST = 16, /* a chunk, or a run of records */
    RUN_BYTES = 2048,
    /* A payload this long is a piece of a pipeline, or takes long enough by itself. */
    LONG_PAYLOAD_BYTES = 8192,
    LONG_SHUTTLE_LOG2 = 16,
    REST_ABOVE_BYTES = 96,
    REST_STEP_NS = 100,
    MAX_REST_NS = 800,
    /* A writer that shares a cache with the reader needs no more for a record. */
    BRISK_NS = 50,
    BRISK_BYTES_PER_NS = 32,
};

/* How a poll of one source ended. */
typedef struct outcome {
    int delivered; /* in units of the budget */
    bool go_on;    /* the host would take more */
} outcome_t;

static TERN_NOINLINE bool reject(const shm_port_t *port, const shm_endpoint_t *sender)
{
    tern_reason_t cause = {0};
    tern_reason_add(
        &cause,
        "a message from rank %u in shared memory is corrupt; look for a stray write in either rank",
        sender->rank);
    port->host->fail(port->host->context, cause.text);
    return false;
}

static inline bool is_inline(uint64_t control, size_t max_body_bytes)
{
    return !(control & SHM_IN_CHUNK) && tern_record_body_bytes(control) <= max_body_bytes;
}

static inline shm_chunk_reference_t chunk_of(const tern_record_t *record)
{
    shm_chunk_reference_t chunk;
    memcpy(&chunk, record->body, sizeof chunk);
    return chunk;
}

/* For any record that is not inline. Returns the host's hint. */
static TERN_NOINLINE bool deliver_chunk(const shm_port_t *port, shm_endpoint_t *sender,
                                        const tern_record_t *record, uint64_t control)
{
    const shm_chunk_reference_t chunk = chunk_of(record);
    const char *payload =
        control & SHM_IN_CHUNK ? shm_chunks_incoming(&sender->chunks, &chunk) : NULL;
    if (!payload)
        return reject(port, sender);
    if (chunk.bytes >= LONG_PAYLOAD_BYTES) {
        /* The host may look at the end first, and the next piece is wanted as soon as this is read.
         */
        __builtin_prefetch(payload + chunk.bytes - 1);
        __builtin_prefetch(shm_record_end((char *)record, sizeof chunk, control & SHM_LONE));
    }
    const bool go_on = port->host->deliver(sender->base.owner, shm_header(control, record->word),
                                           payload, chunk.bytes);
    shm_chunks_finish(&sender->chunks, &chunk);
    if (chunk.flags & SHM_CHUNK_SHUTTLE) {
        sender->exchanging = chunk.size_log2 >= LONG_SHUTTLE_LOG2;
        sender->exchange_epoch = port->epoch;
    }
    return go_on;
}

/* Returns the host's hint. */
TERN_INLINE bool deliver(const shm_port_t *port, shm_endpoint_t *sender,
                         const tern_record_t *record, uint64_t control, size_t max_body_bytes)
{
    if (!is_inline(control, max_body_bytes))
        return deliver_chunk(port, sender, record, control);
    return port->host->deliver(sender->base.owner, shm_header(control, record->word), record->body,
                               tern_record_body_bytes(control));
}

static inline int cost_of(uint64_t control)
{
    return control & SHM_IN_CHUNK ? BULK_COST : 1;
}

/* A lone record is likely to be answered, and to be followed by another like it. */
static inline void anticipate(shm_source_t *source, uint64_t control)
{
    const size_t bytes = sizeof(tern_record_t) + tern_record_body_bytes(control);
    /* Taking the answer's cache line now hides that behind the application's work. More lines would
     * be taken back by the polling peer before they are written. */
    if (bytes <= TERN_CACHE_LINE && source->sender->out.start && !(control & SHM_IN_CHUNK))
        tern_prefetch_for_write(source->sender->base.window.next);
    source->expected_bytes = bytes;
}

/* A reader that is right behind the writer of a burst keeps taking the cache lines that it is about
 * to write. If that seems to slow the writer, the reader falls back, by more each time. */
static TERN_NOINLINE void consider_resting(shm_source_t *source, const tern_record_t *last,
                                           uint64_t control)
{
    const size_t bytes =
        control & SHM_IN_CHUNK ? chunk_of(last).bytes : tern_record_body_bytes(control);
    if (bytes <= REST_ABOVE_BYTES || bytes >= LONG_PAYLOAD_BYTES)
        return;
    const uint64_t now_ns = tern_now_ns();
    const size_t records = (size_t)(source->next - source->caught_up_at) /
                           (sizeof *last + tern_record_body_bytes(control));
    if ((now_ns - source->caught_up_ns) / tern_max(records, 1) >
        BRISK_NS + bytes / BRISK_BYTES_PER_NS)
        source->rest_ns = tern_min(source->rest_ns + REST_STEP_NS, MAX_REST_NS);
    else
        source->rest_ns /= 2;
    source->caught_up_at = source->next;
    source->caught_up_ns = now_ns;
    source->resting_until_ns =
        source->rest_ns >= 2 * (uint64_t)REST_STEP_NS ? now_ns + source->rest_ns : 0;
}

/* Lets the host take a run of plain records, up to the end of the lap or of a poll's budget. */
static inline char *deliver_run(const shm_port_t *port, shm_source_t *source, char *first,
                                bool *go_on)
{
    if (!port->host->deliver_records)
        return first;
    const char *bound = first + tern_min((size_t)(source->ring.bound - first), RUN_BYTES);
    return port->host->deliver_records(source->sender->base.owner, first, bound, go_on);
}

/* Delivers the record at `next`, which is there, and perhaps some behind it. Returns their end. */
static inline char *deliver_from(const shm_port_t *port, shm_source_t *source, char *next,
                                 uint64_t control, outcome_t *outcome)
{
    const tern_record_t *record = (tern_record_t *)next;
    char *end = control & SHM_LONE || !is_inline(control, TERN_SMALL_COPY_BYTES)
                    ? next
                    : deliver_run(port, source, next, &outcome->go_on);
    if (end != next) {
        outcome->delivered += BULK_COST;
        return end;
    }
    outcome->go_on = deliver(port, source->sender, record, control, SHM_RING_BODY_BYTES);
    outcome->delivered += cost_of(control);
    return shm_record_end(next, tern_record_body_bytes(control), control & SHM_LONE);
}

/* `control` is that of the next record, which is there. */
static TERN_NOINLINE outcome_t read_ring(const shm_port_t *port, shm_source_t *source,
                                         uint64_t control)
{
    /* After a lone record that was waited for, looking for the next would be a cache miss for
     * nothing. */
    const bool awaited = (control & SHM_LONE) && source->read_epoch + 1 != port->epoch;
    if (awaited)
        anticipate(source, control);
    else
        source->expected_bytes = 0;
    source->read_epoch = port->epoch;

    outcome_t outcome = {0};
    for (;;) {
        char *record = source->next;
        source->next =
            shm_ring_wrap(&source->ring, deliver_from(port, source, record, control, &outcome));
        if (awaited || !outcome.go_on || outcome.delivered >= POLL_BUDGET)
            break;
        const uint64_t following = tern_record_peek(source->next);
        if (!following) {
            if (!(control & SHM_LONE))
                consider_resting(source, (tern_record_t *)record, control);
            break;
        }
        control = following;
    }
    shm_ring_release(&source->ring, source->next);
    shm_wake_if_asleep(source->sender, SHM_WAKE_FOR_ROOM);
    return outcome;
}

static void lend_ring(shm_port_t *port, shm_endpoint_t *sender, unsigned number)
{
    const shm_geometry_t *geometry = &port->segment.geometry;
    if (number >= geometry->ring_count || port->source_count == geometry->ring_count) {
        reject(port, sender);
        return;
    }
    char *start = shm_segment_ring(&port->segment, number);
    port->sources[port->source_count++] = (shm_source_t){
        .next = start,
        .ring =
            shm_ring_at(start, geometry->ring_bytes, &port->segment.head->rings[number].consumed),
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
        for (uint64_t control; (control = tern_record_peek(source->next));)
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
    /* Its segment may be waiting in the bell. */
    shm_answer_bell(port);
    shm_endpoint_t *sender = tern_map_get(&port->endpoints, locator->token);
    if (!sender || !sender->segment.head)
        sender = shm_attach(port, locator, &cause);
    if (!sender)
        port->host->fail(port->host->context, cause.text);
    return sender;
}

/* Returns the host's hint. */
static bool read_slot(shm_port_t *port, shm_slot_t *slot, uint64_t control, shm_endpoint_t **from)
{
    shm_endpoint_t *sender = tern_map_get(&port->endpoints, slot->sender.token);
    if ((!sender || !sender->segment.head) && !(sender = meet(port, &slot->sender)))
        return false;
    *from = sender;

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

    do {
        const uint64_t control =
            atomic_load_explicit(&shm_slot_record(slot)->control, memory_order_relaxed);
        shm_endpoint_t *sender = NULL;
        outcome.go_on = read_slot(port, slot, control, &sender);
        outcome.delivered += cost_of(control);
        shm_inbox_release(inbox, ++port->inbox_position);
        if (sender)
            shm_wake_if_asleep(sender, SHM_WAKE_FOR_ROOM);

    } while (outcome.go_on && outcome.delivered < POLL_BUDGET &&
             (slot = shm_inbox_peek(inbox, port->inbox_position)));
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
            const uint64_t control = tern_record_peek(source->next);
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

static inline bool has_record(shm_source_t *source)
{
    if (TERN_UNLIKELY(source->resting_until_ns)) {
        if (tern_now_ns() < source->resting_until_ns)
            return false;
        source->resting_until_ns = 0;
    }
    /* Polling all of the expected record fetches its lines side by side, not one after the other.
     */
    for (size_t at = TERN_CACHE_LINE; at < source->expected_bytes; at += TERN_CACHE_LINE)
        __builtin_prefetch(source->next + at);
    return tern_record_peek(source->next);
}

bool shm_has_mail(shm_port_t *port)
{
    for (unsigned i = 0; i < port->source_count; i++)
        if (tern_record_peek(port->sources[i].next))
            return true;
    return shm_inbox_peek(&port->segment.head->inbox, port->inbox_position);
}

int shm_progress(tern_port_t *base)
{
    shm_port_t *port = shm_port_of(base);
    if (TERN_UNLIKELY(++port->epoch == port->bell_epoch))
        shm_answer_bell(port);
    if (port->in_burst)
        shm_end_bursts(port);
    for (unsigned i = 0; i < port->source_count; i++)
        if (has_record(&port->sources[i]))
            return read_sources(port);
    return shm_inbox_peek(&port->segment.head->inbox, port->inbox_position) ? read_sources(port)
                                                                            : 0;
}
