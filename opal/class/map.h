/* A hash table from 64-bit keys to non-null pointers. A zeroed table is empty. */
#ifndef TERN_MAP_H
#define TERN_MAP_H

#include "opal/class/compiler.h"

typedef struct tern_map_slot {
    uint64_t key;
    void *value; /* NULL in a free slot */
} tern_map_slot_t;

/* Linear probing, at most half full. */
typedef struct tern_map {
    tern_map_slot_t *slots;
    size_t count;
    size_t capacity; /* zero or a power of two */
    unsigned shift;  /* 64 - log2(capacity) */
} tern_map_t;

/* The body must not add or remove entries. */
#define TERN_MAP_EACH(slot, map)                                        \
    for (tern_map_slot_t * (slot) = tern_map_next((map), NULL); (slot); \
         (slot) = tern_map_next((map), (slot)))

static inline size_t tern_map_home(const tern_map_t *map, uint64_t key)
{
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> map->shift);
}

/* The slot that holds `key`, or else the free one where it belongs. Needs a capacity. */
static inline tern_map_slot_t *tern_map_probe(const tern_map_t *map, uint64_t key)
{
    size_t at = tern_map_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static inline void *tern_map_get(const tern_map_t *map, uint64_t key)
{
    return map->count ? tern_map_probe(map, key)->value : NULL;
}

/* Adds or replaces an entry. False means out of memory, with the table unchanged. */
bool tern_map_put(tern_map_t *map, uint64_t key, void *value);

bool tern_map_grow(tern_map_t *map);

/* Makes sure that the next new entry needs no memory. Moves the slots. */
static inline bool tern_map_reserve(tern_map_t *map)
{
    return TERN_LIKELY(2 * map->count < map->capacity) || tern_map_grow(map);
}

/* Stores into a free slot that tern_map_probe returned after tern_map_reserve. */
static inline void tern_map_fill(tern_map_t *map, tern_map_slot_t *slot, uint64_t key, void *value)
{
    slot->key = key;
    slot->value = value;
    map->count++;
}

/* Frees an occupied slot. Moves other entries. */
static inline void tern_map_vacate(tern_map_t *map, tern_map_slot_t *slot)
{
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);

    /* Pull back each later entry whose probe passes through the hole: no tombstones pile up. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t distance = (at - tern_map_home(map, map->slots[at].key)) & mask;
        if (distance >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}

/* Returns the value that was removed, or NULL. */
void *tern_map_remove(tern_map_t *map, uint64_t key);

/* The first occupied slot after `slot` (NULL: the first of all), or NULL. */
tern_map_slot_t *tern_map_next(const tern_map_t *map, const tern_map_slot_t *slot);

/* Shrinks a table that is mostly free. Removal never does, so that a burst can repeat cheaply. */
void tern_map_trim(tern_map_t *map);

/* Empties the table and frees its memory. */
void tern_map_clear(tern_map_t *map);

#endif
