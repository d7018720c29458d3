#include "opal/class/map.h"

#include <stdlib.h>

enum {
    MIN_CAPACITY = 8,
    NEVER_TRIMMED_CAPACITY = 256
};

static bool resize(tern_map_t *map, size_t capacity)
{
    tern_map_t resized = {
        .slots = calloc(capacity, sizeof(tern_map_slot_t)),
        .capacity = capacity,
        .shift = 64 - tern_log2_ceil(capacity),
    };
    if (!resized.slots)
        return false;
    TERN_MAP_EACH (slot, map)
        tern_map_fill(&resized, tern_map_probe(&resized, slot->key), slot->key, slot->value);
    free(map->slots);
    *map = resized;
    return true;
}

bool tern_map_grow(tern_map_t *map)
{
    return resize(map, tern_max(2 * map->capacity, MIN_CAPACITY));
}

bool tern_map_put(tern_map_t *map, uint64_t key, void *value)
{
    if (!tern_map_reserve(map))
        return false;
    tern_map_slot_t *slot = tern_map_probe(map, key);
    if (slot->value)
        slot->value = value;
    else
        tern_map_fill(map, slot, key, value);
    return true;
}

void *tern_map_remove(tern_map_t *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    tern_map_slot_t *slot = tern_map_probe(map, key);
    void *value = slot->value;
    if (value)
        tern_map_vacate(map, slot);
    return value;
}

tern_map_slot_t *tern_map_next(const tern_map_t *map, const tern_map_slot_t *slot)
{
    for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].value)
            return &map->slots[at];
    return NULL;
}

void tern_map_trim(tern_map_t *map)
{
    if (map->capacity > NEVER_TRIMMED_CAPACITY && 16 * map->count < map->capacity)
        resize(map, (size_t)1 << tern_log2_ceil(tern_max(4 * map->count, MIN_CAPACITY)));
}

void tern_map_clear(tern_map_t *map)
{
    free(map->slots);
    *map = (tern_map_t){0};
}
