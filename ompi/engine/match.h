/* Envelope matching in MPI's order, at a cost that does not depend on queue depth.
 *
 * Both queues are first-in first-out lists, whose head usually is the answer. A search that has to
 * pass over more than a few entries moves them into a hash index, each at most once. */
#ifndef TERN_MATCH_H
#define TERN_MATCH_H

#include "opal/class/list.h"
#include "opal/class/map.h"

/* A key is a source rank and a tag. In a receive's key either may be TERN_ANY. */
enum {
    TERN_ANY = -1
};
#define TERN_ANY_SOURCE_BITS UINT64_C(0xffffffff00000000)
#define TERN_ANY_TAG_BITS UINT64_C(0x00000000ffffffff)

static inline uint64_t tern_key(int source, int tag)
{
    return (uint64_t)(uint32_t)source << 32 | (uint32_t)tag;
}

static inline int tern_key_source(uint64_t key)
{
    return (int)(uint32_t)(key >> 32);
}

static inline int tern_key_tag(uint64_t key)
{
    return (int)(uint32_t)key;
}

static inline bool tern_key_matches(uint64_t receive, uint64_t message)
{
    return TERN_LIKELY(receive == message) || receive == (message | TERN_ANY_SOURCE_BITS) ||
           receive == (message | TERN_ANY_TAG_BITS) || receive == UINT64_MAX;
}

/* The ways to use wildcards, as a bit for the source and a bit for the tag. */
enum {
    TERN_PATTERN_COUNT = 4,
    TERN_PATTERN_ANYTHING = 3
};

typedef struct tern_posted {
    tern_link_t link; /* in `recent`, or in the index's ring of receives with this key */
    uint64_t key;
    uint64_t order; /* 0 in `recent`; otherwise rises with the time of posting */
} tern_posted_t;

/* Posted receives. Every indexed one is older than every recent one. */
typedef struct tern_posted_queue {
    tern_link_t recent;
    tern_map_t index; /* key -> the link of the oldest receive with that key */
    size_t indexed[TERN_PATTERN_COUNT];
    uint64_t last_order;
} tern_posted_queue_t;

void tern_posted_init(tern_posted_queue_t *queue);
void tern_posted_destroy(tern_posted_queue_t *queue);
void tern_posted_remove(tern_posted_queue_t *queue, tern_posted_t *receive);
/* Removes the oldest receive that accepts a message. NULL if there is none. */
tern_posted_t *tern_posted_take(tern_posted_queue_t *queue, uint64_t message_key);
/* Removes every receive, and appends them to `list` in no particular order. */
void tern_posted_take_all(tern_posted_queue_t *queue, tern_link_t *list);

static inline void tern_posted_append(tern_posted_queue_t *queue, tern_posted_t *receive)
{
    receive->order = 0;
    tern_list_append(&queue->recent, &receive->link);
}

/* The oldest receive if none is indexed; the others then follow it in `recent`. Otherwise NULL. */
static inline tern_posted_t *tern_posted_oldest(tern_posted_queue_t *queue)
{
    if (TERN_UNLIKELY(queue->index.count || tern_list_is_empty(&queue->recent)))
        return NULL;
    return TERN_CONTAINER(queue->recent.next, tern_posted_t, link);
}

/* Removes all that are before a link in `recent`. */
static inline void tern_posted_drop_before(tern_posted_queue_t *queue, tern_link_t *link)
{
    queue->recent.next = link;
    link->prev = &queue->recent;
}

/* For prefetching in a queue that has an index: the first place that a match will look at, and
 * later the receive that is there, if any. */
static inline void tern_posted_prefetch_place(const tern_posted_queue_t *queue,
                                              uint64_t message_key)
{
    __builtin_prefetch(&queue->index.slots[tern_map_home(&queue->index, message_key)]);
}

static inline tern_posted_t *tern_posted_guess(const tern_posted_queue_t *queue,
                                               uint64_t message_key)
{
    return queue->index.slots[tern_map_home(&queue->index, message_key)].value;
}

static inline bool tern_posted_is_empty(const tern_posted_queue_t *queue)
{
    return tern_list_is_empty(&queue->recent) && !queue->index.count;
}

enum {
    TERN_DEEP_QUEUE = 256
};

/* A message that came before its receive. Its key has no wildcard. */
typedef struct tern_early {
    /* The rings of messages that each pattern accepts; the last is for a receive with no wildcard,
     * and lies next to the other members that such a match touches. */
    tern_link_t alike[TERN_PATTERN_ANYTHING];
    tern_link_t arrival;
    uint64_t key;
    uint32_t indexed; /* a bit for each pattern that it is indexed under */
    uint32_t spare;   /* the owner's */
} tern_early_t;

typedef struct tern_early_queue {
    tern_link_t arrivals;
    /* Per pattern, the last arrival that is indexed, as are all before it. */
    tern_link_t *indexed_through[TERN_PATTERN_ANYTHING];
    tern_map_t
        index; /* a receive's key -> the `alike` link of the oldest message that it accepts */
    size_t count;
    unsigned
        wanted_patterns; /* a bit for each that searches have had to index since the last trim */
} tern_early_queue_t;

void tern_early_init(tern_early_queue_t *queue);
void tern_early_destroy(tern_early_queue_t *queue);
void tern_early_trim(tern_early_queue_t *queue);
void tern_early_index_all(tern_early_queue_t *queue);
void tern_early_remove(tern_early_queue_t *queue, tern_early_t *message);
/* The oldest message that a receive accepts, or NULL. Not removed. */
tern_early_t *tern_early_find(tern_early_queue_t *queue, uint64_t receive_key);

static inline void tern_early_append(tern_early_queue_t *queue, tern_early_t *message)
{
    message->indexed = 0;
    tern_list_append(&queue->arrivals, &message->arrival);
    /* If it will probably be indexed anyway, that is cheapest now, while it is in the cache. */
    if (TERN_UNLIKELY(++queue->count > TERN_DEEP_QUEUE && queue->wanted_patterns))
        tern_early_index_all(queue);
}

static inline bool tern_early_is_empty(const tern_early_queue_t *queue)
{
    return tern_list_is_empty(&queue->arrivals);
}

#endif
