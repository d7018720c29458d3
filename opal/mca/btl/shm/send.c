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
};

static void borrow_ring(shm_endpoint_t *endpoint)
{
    shm_head_t *head = endpoint->segment.head;
    endpoint->until_ring = RETRY_MESSAGES;
    uint64_t lent = atomic_load_explicit(&head->lent_rings, memory_order_relaxed);
    const unsigned number = ~lent ? (unsigned)__builtin_ctzll(~lent) : TERN_SHM_MAX_RINGS;
    if (number >= endpoint->segment.geometry.ring_count)
        return;
    /* Pairs with the release in the owner's take_ring_back. */
    const uint64_t bit = UINT64_C(1) << number;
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
    shm_ring_reset(&endpoint->out);
    shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator,
                      shm_control((tern_header_t){.id = number}, SHM_RING_OPENED, 0), 0);
}

void shm_sender_tend(shm_endpoint_t *endpoint)
{
    endpoint->until_ring = BUSY_MESSAGES;
    if (!endpoint->out.start)
        return;
    endpoint->idle_tends =
        endpoint->out.next == endpoint->tended_next ? endpoint->idle_tends + 1 : 0;
    endpoint->tended_next = endpoint->out.next;
    if (endpoint->idle_tends >= IDLE_TENDS && shm_inbox_claim(&endpoint->inbox)) {
        shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator,
                          shm_control((tern_header_t){0}, SHM_RING_CLOSED, 0), 0);
        endpoint->out = (shm_ring_t){0};
        endpoint->cleared = NULL;
    }
}

/* The first message since the last poll is probably what the peer waits for, so it gets cache lines
 * of its own. Those that follow it share lines. */
static inline uint64_t burst_flag(const shm_endpoint_t *endpoint)
{
    return endpoint->sent_epoch == endpoint->port->epoch ? 0 : SHM_LONE;
}

/* Room for a record on the current path, or NULL when that is full. */
static shm_record_t *claim_record(shm_endpoint_t *endpoint, uint64_t flags, size_t body_bytes)
{
    shm_ring_t *ring = &endpoint->out;
    endpoint->reserved_body_bytes = body_bytes;
    endpoint->reserved_flags = flags;
    if (!ring->start)
        return shm_inbox_claim(&endpoint->inbox);

    endpoint->reserved_flags |= burst_flag(endpoint);
    char *end = shm_record_end(
        ring->next, shm_control((tern_header_t){0}, endpoint->reserved_flags, body_bytes));
    endpoint->reserved_after = end < ring->bound ? end : shm_ring_find_room(ring, end);
    return endpoint->reserved_after ? (shm_record_t *)ring->next : NULL;
}

/* Zeroing the next control word would hold up a lone record by one more cache miss. So it is done
 * after the record before, on the guess that both have the same size. */
TERN_INLINE void publish(shm_endpoint_t *endpoint, uint64_t control, uint64_t word, char *after)
{
    shm_ring_t *ring = &endpoint->out;
    if (!(control & SHM_LONE) || after != endpoint->cleared)
        atomic_store_explicit(shm_control_at(after), 0, memory_order_relaxed);
    shm_ring_publish(ring, control, word, after);
    if (control & SHM_LONE) {
        char *guess = shm_record_end(after, control);
        endpoint->sent_epoch = endpoint->port->epoch;
        endpoint->cleared = guess < ring->bound ? guess : NULL;
        if (endpoint->cleared)
            atomic_store_explicit(shm_control_at(guess), 0, memory_order_relaxed);
    }
}

static void shm_commit(tern_endpoint_t *base, tern_header_t header, TERN_UNUSED size_t bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    const uint64_t control =
        shm_control(header, endpoint->reserved_flags, endpoint->reserved_body_bytes);
    if (!endpoint->out.start) {
        shm_inbox_publish(&endpoint->inbox, &endpoint->port->address.locator, control, header.word);
        if (--endpoint->until_ring <= 0)
            borrow_ring(endpoint);
        return;
    }
    if (endpoint->reserved_after == endpoint->out.start) {
        shm_ring_begin_lap(&endpoint->out);
        endpoint->cleared = NULL;
    }
    publish(endpoint, control, header.word, endpoint->reserved_after);
}

static size_t inline_bytes(const shm_endpoint_t *endpoint)
{
    return endpoint->out.start ? SHM_RING_BODY_BYTES : SHM_SLOT_BODY_BYTES;
}

static void *reserve_inline(shm_endpoint_t *endpoint, size_t bytes)
{
    shm_record_t *record = claim_record(endpoint, 0, bytes);
    return record ? record->body : NULL;
}

static unsigned pool_for(const shm_port_t *port, size_t bytes)
{
    return bytes <= port->pools[SHM_SMALL].chunk_bytes ? SHM_SMALL : SHM_LARGE;
}

/* Room for exactly `bytes`, or NULL. */
static void *reserve_whole(shm_endpoint_t *endpoint, size_t bytes)
{
    if (bytes <= inline_bytes(endpoint))
        return reserve_inline(endpoint, bytes);

    shm_port_t *port = endpoint->port;
    const unsigned size = pool_for(port, bytes);
    if (!shm_pool_can_lend(&port->pools[size], &endpoint->borrowed[size]))
        return NULL;
    shm_record_t *record = claim_record(endpoint, SHM_IN_CHUNK, sizeof(shm_chunk_reference_t));
    if (!record)
        return NULL;
    const shm_chunk_reference_t reference =
        shm_pool_lend(&port->pools[size], &endpoint->borrowed[size], bytes);
    memcpy(record->body, &reference, sizeof reference);
    return shm_segment_at(&port->segment, reference.offset);
}

static void *shm_reserve(tern_endpoint_t *base, size_t *bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    const shm_port_t *port = endpoint->port;
    *bytes = tern_min(*bytes, port->base.limits.max_message_bytes);
    void *room = reserve_whole(endpoint, *bytes);
    const unsigned size = pool_for(port, *bytes);
    if (room || *bytes <= inline_bytes(endpoint) || endpoint->borrowed[size] ||
        port->pools[size].available)
        return room;
    /* Other peers hold every chunk, and this one must not wait for them. */
    *bytes = inline_bytes(endpoint);
    return reserve_inline(endpoint, *bytes);
}

static TERN_NOINLINE bool send_any(tern_endpoint_t *base, tern_header_t header, const void *body,
                                   size_t bytes)
{
    void *room = reserve_whole(shm_endpoint_of(base), bytes);
    if (!room)
        return false;
    tern_copy(room, body, bytes);
    shm_commit(base, header, bytes);
    return true;
}

/* A short message into a ring that is known to have room makes no call. */
TERN_INLINE bool send_short(tern_endpoint_t *base, tern_header_t header, const void *body,
                            size_t bytes, uint64_t flags)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    char *record = endpoint->out.next;
    const uint64_t control = shm_control(header, flags, bytes);
    char *end = shm_record_end(record, control);
    if (TERN_UNLIKELY(end >= endpoint->out.bound))
        return send_any(base, header, body, bytes);
    tern_copy_small(((shm_record_t *)record)->body, body, bytes);
    publish(endpoint, control, header.word, end);
    return true;
}

static bool shm_send(tern_endpoint_t *base, tern_header_t header, const void *body, size_t bytes)
{
    shm_endpoint_t *endpoint = shm_endpoint_of(base);
    if (TERN_UNLIKELY(bytes > TERN_SMALL_COPY_BYTES || !endpoint->out.start))
        return send_any(base, header, body, bytes);
    return burst_flag(endpoint) ? send_short(base, header, body, bytes, SHM_LONE)
                                : send_short(base, header, body, bytes, 0);
}

void shm_sender_init(shm_endpoint_t *endpoint)
{
    endpoint->base.send = shm_send;
    endpoint->base.reserve = shm_reserve;
    endpoint->base.commit = shm_commit;
    endpoint->inbox.inbox = &endpoint->segment.head->inbox;
    endpoint->until_ring = BUSY_MESSAGES;
}
