/* The hash table, against an array. */
#include "opal/class/map.h"
#include "test/unit/harness/memory.h"

enum {
    KEYS = 700
};

typedef struct model {
    uint64_t keys[KEYS];
    const void *values[KEYS];
    size_t count;
} model_t;

static void compare(const tern_map_t *map, const model_t *model)
{
    for (size_t i = 0; i < KEYS; i++)
        REQUIRE(tern_map_get(map, model->keys[i]) == model->values[i], "key %zu differs", i);
    size_t visited = 0;
    TERN_MAP_EACH (slot, map) {
        assert_ptr_equal(tern_map_get(map, slot->key), slot->value);
        visited++;
    }
    assert_int_equal(visited, model->count);
    assert_int_equal(map->count, model->count);
}

static void put(tern_map_t *map, model_t *model, size_t i, const void *value)
{
    const size_t refusals = memory.refusals;
    if (tern_map_put(map, model->keys[i], (void *)value)) {
        model->count += !model->values[i];
        model->values[i] = value;
    } else {
        REQUIRE(memory.refusals > refusals, "a put failed with memory to spare");
    }
}

static void random_operations(unsigned seed)
{
    dice_t dice = dice_seeded(seed);
    tern_map_t map = {0};
    model_t model = {0};
    memory_reset();
    const size_t shift = dice_below(&dice, 54);
    for (size_t i = 0; i < KEYS; i++)
        model.keys[i] = i % 2 ? ~((uint64_t)i << shift) : (uint64_t)i << shift;

    for (unsigned phase = 0; phase < 12; phase++) {
        const size_t range = 1 + dice_below(&dice, KEYS);
        const unsigned put_percent = DICE_PICK(&dice, ((unsigned[]){0, 50, 95}));
        for (size_t step = 0; step < 2000; step++) {
            const size_t i = dice_below(&dice, range);
            memory_refuse(0, dice_percent(&dice, 50));
            if (dice_percent(&dice, put_percent)) {
                put(&map, &model, i, payload_numbered(step));
            } else {
                REQUIRE(tern_map_remove(&map, model.keys[i]) == model.values[i], "wrong removal");
                model.count -= model.values[i] != NULL;
                model.values[i] = NULL;
            }
        }
        compare(&map, &model);
        tern_map_trim(&map);
        compare(&map, &model);
    }
    tern_map_clear(&map);
    assert_null(tern_map_get(&map, 0));
    assert_no_leaks();
}

static void agrees_with_an_array(TERN_UNUSED void **state)
{
    for_each_seed(40, random_operations);
}

static void put_after_reserve_needs_no_memory(TERN_UNUSED void **state)
{
    tern_map_t map = {0};
    for (uint64_t key = 0; key < 1000; key++) {
        memory_restore();
        assert_true(tern_map_reserve(&map));
        memory_exhaust();
        assert_true(tern_map_put(&map, key, &map));
    }
    memory_restore();
    tern_map_clear(&map);
}

static void only_trim_shrinks(TERN_UNUSED void **state)
{
    tern_map_t map = {0};
    memory_reset();
    for (uint64_t key = 0; key < 10000; key++)
        assert_true(tern_map_put(&map, key, &map));
    const size_t capacity = map.capacity;
    for (uint64_t key = 1; key < 10000; key++)
        tern_map_remove(&map, key);
    assert_int_equal(map.capacity, capacity);
    tern_map_trim(&map);
    assert_in_range(map.capacity, 2, capacity / 10);
    assert_ptr_equal(tern_map_get(&map, 0), &map);
    tern_map_clear(&map);
}

SUBJECT(map, CASE(agrees_with_an_array), CASE(put_after_reserve_needs_no_memory),
        CASE(only_trim_shrinks))
