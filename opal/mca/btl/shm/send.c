/* Sending: through the peer's inbox at first, and through one of its rings while there is traffic.
 * A marker in the inbox announces each change of path, which keeps the order. */
#include "opal/mca/btl/shm/port.h"

#include "opal/class/copy.h"

enum {
    /* Messages within one tend interval that make a sender worth a ring. */
    BUSY_MESSAGES = 8,
    /* Messages before it asks again when every ring was lent. */
    RETRY_MESSAGES = 256,
    IDLE_TENDS = 2,

    /* For so many polls after a long shuttle has come, another is expected. */
    EXCHANGE_POLLS = 300,
    EXCHANGE_PIECE_BYTES = 32768,
    /* Above this a payload keeps its place in a cache line. The receiver's buffer most likely has
     * the same, and then both copies are about 15% faster. */
    SKEW_FROM_BYTES = 4096,
};

static void borrow_ring(shm_endpoint_t *endpoint)
{
    shm_head_t *head = endpoint->segment.head;
    endpoint->until_ring = RETRY_MESSAGES;
    uint64_t lent = atomic_load_explicit(&head->lent_rings, memory_order_relaxed);
    const uint64_t bit = ~lent & (lent + 1);
    const unsigned number = tern_log2_ceil(bit);
    if (!bit || number >= endpoint->segment.geometry.ring_count)
        return;
    /* Pairs with the release in the owner's take_ring_back. */
    if (atomic_fetch_or_explicit(&head->lent_rings, bit, memory_order_acquire) & bit) {
        endpoint->until_ring = 1;
        return;
    }
    if (!shm_inbox_claim(&endpoint->inbox)) {
        atomic_fetch_and_explicit(&head->lent_rings, ~bit, memory_order_release);
        endpoint->until_ring = 1;
        return;
    }
    endpoint->out =
        shm_ring_at(shm_segment_ring(&endpoint->segment, number),
                    endpoint->segment.geometry.ring_bytes, &head->rings[number].consumed);
    endpoint->idle_tends = 0;
    endpoint->base.window.next = endpoint->out.start;
    shm_ring_reset(&endpoint->out);
    shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator,
                      shm_control((tern_header_t){.id = number}, SHM_RING_OPENED, 0), 0);
}

void shm_give_ring_back(shm_endpoint_t *endpoint)
{
    if (!endpoint->out.start || !shm_inbox_claim(&endpoint->inbox))
        return;
    shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator,
                      shm_control((tern_header_t){0}, SHM_RING_CLOSED, 0), 0);
    endpoint->out = (shm_ring_t){0};
    endpoint->base.window.next = NULL;
    endpoint->base.window.last = NULL;
    endpoint->cleared = NULL;
}

void shm_sender_tend(shm_endpoint_t *endpoint)
{
    endpoint->until_ring = BUSY_MESSAGES;
    endpoint->idle_tends =
        endpoint->base.window.next == endpoint->tended_next ? endpoint->idle_tends + 1 : 0;
    endpoint->tended_next = endpoint->base.window.next;
    if (endpoint->idle_tends && endpoint->out.start &&
        shm_ring_is_drained(&endpoint->out, endpoint->base.window.next))
        shm_chunks_close_open(&endpoint->chunks);
    if (endpoint->idle_tends >= IDLE_TENDS)
        shm_give_ring_back(endpoint);
}

/* Room for a record on the current path, or NULL when that is full. The first message since the
 * last poll is probably what the peer waits for, so it gets cache lines of its own. */
static tern_record_t *claim_record(shm_endpoint_t *endpoint, uint64_t flags, size_t body_bytes)
{
    endpoint->reserved_body_bytes = body_bytes;
    endpoint->reserved_flags = flags;
    if (!endpoint->out.start)
        return endpoint->reserved_record = shm_inbox_claim(&endpoint->inbox);

    char *record = endpoint->base.window.next;
    endpoint->reserved_flags |= endpoint->in_burst ? 0 : SHM_LONE;
    endpoint->reserved_after =
        shm_ring_find_room(&endpoint->out, shm_record_end(record, body_bytes, !endpoint->in_burst));
    return endpoint->reserved_record = endpoint->reserved_after ? (tern_record_t *)record : NULL;
}

/* Lets the host write the rest of a burst itself, as far as the ring is known to be free. */
static inline void open_window(shm_endpoint_t *endpoint)
{
    endpoint->base.window.last = endpoint->out.bound - TERN_MAX_PLAIN_RECORD_BYTES;
}

/* Clearing the next record would hold this one up by another cache miss. So that is done after the
 * lone record before, on the guess that both have the same size. */
TERN_INLINE void publish_lone(shm_endpoint_t *endpoint, uint64_t control, uint64_t word,
                              char *after)
{
    if (after != endpoint->cleared)
        tern_record_clear(after);
    tern_record_publish(endpoint->base.window.next, control, word);
    endpoint->base.window.next = after;

    char *guess = shm_record_end(after, tern_record_body_bytes(control), true);
    endpoint->cleared = guess < endpoint->out.bound ? guess : NULL;
    if (endpoint->cleared)
        tern_record_clear(guess);
    endpoint->in_burst = true;
    endpoint->next_in_burst = endpoint->port->in_burst;
    endpoint->port->in_burst = endpoint;
    open_window(endpoint);
}

static void publish_in_burst(shm_endpoint_t *endpoint, uint64_t control, uint64_t word, char *after)
{
    char *record = endpoint->base.window.next;
    tern_record_clear(after);
    tern_record_publish(record, control, word);
    endpoint->base.window.next = after;
    open_window(endpoint);
    const size_t distance = tern_max(TERN_WRITE_AHEAD_BYTES, 4 * tern_record_body_bytes(control));
    for (const char *line = record; line < after; line += TERN_CACHE_LINE)
        tern_prefetch_for_write(line + distance);
}

static void shm_commit(tern_endpoint_t *base, tern_header_t header, TERN_UNUSED size_t bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    const uint64_t control =
        shm_control(header, endpoint->reserved_flags, endpoint->reserved_body_bytes);
    /* Written last, so that the line which the peer polls is taken from it only once. */
    if (control & SHM_IN_CHUNK)
        memcpy(endpoint->reserved_record->body, &endpoint->reserved_chunk,
               sizeof endpoint->reserved_chunk);
    if (!endpoint->out.start) {
        shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator, control, header.word);
        if (--endpoint->until_ring <= 0)
            borrow_ring(endpoint);
        shm_wake_if_asleep(endpoint, SHM_WAKE_FOR_MESSAGES);
        return;
    }
    if (endpoint->reserved_after == endpoint->out.start) {
        shm_ring_begin_lap(&endpoint->out);
        endpoint->cleared = NULL;
    }
    if (control & SHM_LONE)
        publish_lone(endpoint, control, header.word, endpoint->reserved_after);
    else
        publish_in_burst(endpoint, control, header.word, endpoint->reserved_after);
    shm_wake_if_asleep(endpoint, SHM_WAKE_FOR_MESSAGES);
}

static size_t inline_bytes(const shm_endpoint_t *endpoint)
{
    return endpoint->out.start ? SHM_RING_BODY_BYTES : SHM_SLOT_BODY_BYTES;
}

static void *reserve_inline(shm_endpoint_t *endpoint, size_t bytes)
{
    tern_record_t *record = claim_record(endpoint, 0, bytes);
    return record ? record->body : NULL;
}

/* While long messages flow both ways, a shuttle is worth waiting for. */
static bool awaits_shuttle(const shm_endpoint_t *endpoint, size_t bytes)
{
    return bytes >= EXCHANGE_PIECE_BYTES && endpoint->exchanging &&
           endpoint->port->epoch - endpoint->exchange_epoch < EXCHANGE_POLLS;
}

static bool take_chunk(shm_endpoint_t *endpoint, size_t bytes)
{
    shm_chunks_t *chunks = &endpoint->chunks;
    shm_chunk_reference_t *chunk = &endpoint->reserved_chunk;
    if (shm_chunks_may_have_shuttle(chunks) && endpoint->out.start &&
        shm_chunks_take_shuttle(chunks, bytes, endpoint->base.following_bytes, chunk))
        return true;
    return !awaits_shuttle(endpoint, bytes) && shm_chunks_take_plain(chunks, bytes, chunk);
}

/* Room for exactly `bytes`, or NULL. In a chunk it starts `skew` bytes into a cache line. */
static char *reserve_whole(shm_endpoint_t *endpoint, size_t bytes, size_t skew)
{
    if (bytes <= inline_bytes(endpoint))
        return reserve_inline(endpoint, bytes);
    /* Room in a ring can be left unused, but a slot in the inbox cannot. */
    if (endpoint->out.start && !claim_record(endpoint, SHM_IN_CHUNK, sizeof(shm_chunk_reference_t)))
        return NULL;
    if (!take_chunk(endpoint, skew + bytes))
        return NULL;
    if (!endpoint->out.start &&
        !claim_record(endpoint, SHM_IN_CHUNK, sizeof(shm_chunk_reference_t))) {
        shm_chunk_sign(&endpoint->port->segment, &endpoint->reserved_chunk);
        return NULL;
    }
    endpoint->reserved_chunk.start += (uint32_t)skew;
    endpoint->reserved_chunk.bytes = (uint32_t)bytes;
    return shm_chunks_outgoing(&endpoint->chunks, &endpoint->reserved_chunk);
}

static void *shm_reserve(tern_endpoint_t *base, size_t *bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    *bytes = tern_min(*bytes, base->port->limits.max_message_bytes);
    void *room = reserve_whole(endpoint, *bytes, 0);
    /* If other peers hold the pool, this one must not wait for them. */
    while (!room && *bytes > inline_bytes(endpoint) && !endpoint->chunks.plain.loans &&
           !awaits_shuttle(endpoint, *bytes)) {
        *bytes = *bytes > SHM_PAGE_BYTES ? tern_round_up(*bytes / 4, TERN_CACHE_LINE)
                                         : inline_bytes(endpoint);
        room = reserve_whole(endpoint, *bytes, 0);
    }
    if (!room)
        endpoint->port->refused_epoch = endpoint->port->epoch;
    return room;
}

static TERN_NOINLINE TERN_FLATTEN bool send_any(tern_endpoint_t *base, tern_header_t header,
                                                const void *body, size_t bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    char *room = reserve_whole(endpoint, bytes,
                               bytes > SKEW_FROM_BYTES ? (uintptr_t)body % TERN_CACHE_LINE : 0);
    if (!room) {
        endpoint->port->refused_epoch = endpoint->port->epoch;
        return false;
    }

    tern_copy_outward(room, body, bytes, endpoint->in_burst);
    shm_commit(base, header, bytes);
    return true;
}

/* A short, lone message into a ring that is known to have room makes no call. Without a ring there
 * is never room: both pointers are null. */
static bool shm_send(tern_endpoint_t *base, tern_header_t header, const void *body, size_t bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    char *record = base->window.next;
    if (TERN_UNLIKELY(bytes > TERN_SMALL_COPY_BYTES || endpoint->in_burst ||
                      endpoint->out.bound - record <= 2 * (ptrdiff_t)TERN_CACHE_PAIR))
        return send_any(base, header, body, bytes);
    tern_copy_small(((tern_record_t *)record)->body, body, bytes);
    publish_lone(endpoint, shm_control(header, SHM_LONE, bytes), header.word,
                 shm_record_end(record, bytes, true));
    shm_wake_if_asleep(endpoint, SHM_WAKE_FOR_MESSAGES);
    return true;
}

void shm_sender_init(shm_endpoint_t *endpoint)
{
    endpoint->base.send = shm_send;
    endpoint->base.reserve = shm_reserve;
    endpoint->base.commit = shm_commit;
    endpoint->base.window.reader_asleep = &endpoint->segment.head->asleep;
    endpoint->inbox.inbox = &endpoint->segment.head->inbox;
    endpoint->until_ring = BUSY_MESSAGES;
}
