#include "ompi/engine/match.h"

/* Comparing this many keys costs about as much as indexing one entry and removing it again. */
enum {
    SHORT_SCAN = 8
};

static const uint64_t pattern_bits[TERN_PATTERN_COUNT] = {0, TERN_ANY_SOURCE_BITS,
                                                          TERN_ANY_TAG_BITS, UINT64_MAX};

static unsigned pattern_of(uint64_t receive_key)
{
    return (unsigned)(tern_key_source(receive_key) == TERN_ANY) |
           (unsigned)(tern_key_tag(receive_key) == TERN_ANY) << 1;
}

/* Makes `link` the youngest in the ring for `key`. False when out of memory: the entry then stays
 * in its list, where a scan still finds it. */
TERN_INLINE bool index_add(tern_map_t *index, uint64_t key, tern_link_t *link)
{
    if (!tern_map_reserve(index))
        return false;
    tern_map_slot_t *slot = tern_map_probe(index, key);
    if (slot->value) {
        tern_list_append(slot->value, link);
    } else {
        tern_list_init(link);
        tern_map_fill(index, slot, key, link);
    }
    return true;
}

TERN_INLINE void index_remove_at(tern_map_t *index, tern_map_slot_t *slot, tern_link_t *link)
{
    if (tern_list_is_empty(link)) {
        tern_map_vacate(index, slot);
        return;
    }
    if (slot->value == link)
        slot->value = link->next;
    tern_list_remove(link);
}

TERN_INLINE void index_remove(tern_map_t *index, uint64_t key, tern_link_t *link)
{
    index_remove_at(index, tern_map_probe(index, key), link);
}

static tern_posted_t *posted_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, tern_posted_t, link);
}

void tern_posted_init(tern_posted_queue_t *queue)
{
    *queue = (tern_posted_queue_t){0};
    tern_list_init(&queue->recent);
}

void tern_posted_destroy(tern_posted_queue_t *queue)
{
    tern_map_clear(&queue->index);
}

void tern_posted_remove(tern_posted_queue_t *queue, tern_posted_t *receive)
{
    if (receive->order) {
        index_remove(&queue->index, receive->key, &receive->link);
        queue->indexed[pattern_of(receive->key)]--;
    } else {
        tern_list_remove(&receive->link);
    }
}

static tern_posted_t *take_indexed_receive(tern_posted_queue_t *queue, uint64_t message_key)
{
    tern_map_slot_t *best = NULL;
    for (unsigned pattern = 0; pattern < TERN_PATTERN_COUNT; pattern++) {
        if (!queue->indexed[pattern])
            continue;
        tern_map_slot_t *slot = tern_map_probe(&queue->index, message_key | pattern_bits[pattern]);
        if (slot->value && (!best || posted_at(slot->value)->order < posted_at(best->value)->order))
            best = slot;
    }
    if (!best)
        return NULL;
    tern_posted_t *receive = posted_at(best->value);
    queue->indexed[pattern_of(best->key)]--;
    index_remove_at(&queue->index, best, &receive->link);
    return receive;
}

/* Indexes the recent receives before `end`. */
TERN_INLINE void index_receives(tern_posted_queue_t *queue, const tern_link_t *end)
{
    while (queue->recent.next != end) {
        tern_posted_t *receive = posted_at(queue->recent.next);
        tern_link_t place = receive->link;
        if (!index_add(&queue->index, receive->key, &receive->link))
            return;
        tern_list_remove(&place);
        receive->order = ++queue->last_order;
        queue->indexed[pattern_of(receive->key)]++;
    }
}

static tern_posted_t *find_recent_receive(tern_posted_queue_t *queue, uint64_t message_key)
{
    size_t passed = 0;
    tern_link_t *link = queue->recent.next;
    while (link != &queue->recent && !tern_key_matches(posted_at(link)->key, message_key)) {
        link = link->next;
        if (++passed > SHORT_SCAN)
            index_receives(queue, link);
    }
    return link == &queue->recent ? NULL : posted_at(link);
}

tern_posted_t *tern_posted_take(tern_posted_queue_t *queue, uint64_t message_key)
{
    tern_posted_t *receive = queue->index.count ? take_indexed_receive(queue, message_key) : NULL;
    if (!receive && (receive = find_recent_receive(queue, message_key)))
        tern_list_remove(&receive->link);
    return receive;
}

/* Moves the links of a ring that has no list head to the end of `list`. */
static void append_ring(tern_link_t *list, tern_link_t *first)
{
    tern_link_t *last = first->prev;
    first->prev = list->prev;
    list->prev->next = first;
    last->next = list;
    list->prev = last;
}

void tern_posted_take_all(tern_posted_queue_t *queue, tern_link_t *list)
{
    TERN_MAP_EACH (slot, &queue->index)
        append_ring(list, slot->value);
    if (!tern_list_is_empty(&queue->recent)) {
        tern_list_remove(&queue->recent);
        append_ring(list, queue->recent.next);
    }
    tern_posted_destroy(queue);
    tern_posted_init(queue);
}

static tern_early_t *early_at(tern_link_t *arrival)
{
    return TERN_CONTAINER(arrival, tern_early_t, arrival);
}

static unsigned ring_number(unsigned pattern)
{
    return TERN_PATTERN_ANYTHING - 1 - pattern;
}

static tern_link_t *ring_link(tern_early_t *message, unsigned pattern)
{
    return &message->alike[ring_number(pattern)];
}

void tern_early_init(tern_early_queue_t *queue)
{
    *queue = (tern_early_queue_t){0};
    tern_list_init(&queue->arrivals);
    for (unsigned pattern = 0; pattern < TERN_PATTERN_ANYTHING; pattern++)
        queue->indexed_through[pattern] = &queue->arrivals;
}

void tern_early_destroy(tern_early_queue_t *queue)
{
    tern_map_clear(&queue->index);
}

void tern_early_trim(tern_early_queue_t *queue)
{
    queue->wanted_patterns = 0;
    tern_map_trim(&queue->index);
}

void tern_early_remove(tern_early_queue_t *queue, tern_early_t *message)
{
    for (unsigned left = message->indexed; left; left &= left - 1) {
        unsigned pattern = (unsigned)__builtin_ctz(left);
        index_remove(&queue->index, message->key | pattern_bits[pattern],
                     ring_link(message, pattern));
        if (queue->indexed_through[pattern] == &message->arrival)
            queue->indexed_through[pattern] = message->arrival.prev;
    }
    tern_list_remove(&message->arrival);
    queue->count--;
}

/* Indexes the messages before `end` under one pattern. */
static void index_messages(tern_early_queue_t *queue, unsigned pattern, const tern_link_t *end)
{
    tern_link_t **through = &queue->indexed_through[pattern];
    while ((*through)->next != end) {
        tern_early_t *message = early_at((*through)->next);
        if (!index_add(&queue->index, message->key | pattern_bits[pattern],
                       ring_link(message, pattern)))
            return;
        message->indexed |= 1U << pattern;
        *through = &message->arrival;
    }
}

void tern_early_index_all(tern_early_queue_t *queue)
{
    for (unsigned left = queue->wanted_patterns; left; left &= left - 1)
        index_messages(queue, (unsigned)__builtin_ctz(left), &queue->arrivals);
}

tern_early_t *tern_early_find(tern_early_queue_t *queue, uint64_t receive_key)
{
    const unsigned pattern = pattern_of(receive_key);
    if (pattern == TERN_PATTERN_ANYTHING)
        return tern_early_is_empty(queue) ? NULL : early_at(queue->arrivals.next);

    tern_link_t *alike = tern_map_get(&queue->index, receive_key);
    if (alike) {
        tern_early_t *message = TERN_CONTAINER(alike - ring_number(pattern), tern_early_t, alike);
        queue->wanted_patterns |= (unsigned)(&message->arrival != queue->arrivals.next) << pattern;
        return message;
    }

    size_t passed = 0;
    tern_link_t *link = queue->indexed_through[pattern]->next;
    while (link != &queue->arrivals &&
           (early_at(link)->key | pattern_bits[pattern]) != receive_key) {
        link = link->next;
        if (++passed > SHORT_SCAN) {
            index_messages(queue, pattern, link);
            queue->wanted_patterns |= 1U << pattern;
        }
    }
    return link == &queue->arrivals ? NULL : early_at(link);
}
