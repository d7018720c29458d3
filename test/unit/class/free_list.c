/* The free list. */
#include "opal/class/free_list.h"
#include "test/unit/harness/memory.h"

static tern_free_list_t list_of(size_t item_bytes, size_t initial, size_t increment, size_t maximum)
{
    tern_free_list_t list;
    memory_reset();
    tern_free_list_init(&list, &(tern_free_list_config_t){.item_bytes = item_bytes,
                                                          .initial = initial,
                                                          .increment = increment,
                                                          .maximum = maximum});
    return list;
}

static void destroy(tern_free_list_t *list)
{
    tern_free_list_destroy(list);
    assert_no_leaks();
}

static void grows_by_the_increment_up_to_the_maximum(TERN_UNUSED void **state)
{
    tern_free_list_t list = list_of(40, 3, 4, 9);
    assert_null(tern_free_list_pop(&list));
    assert_int_equal(memory.requests, 0);

    const size_t capacities[] = {3, 3, 3, 7, 7, 7, 7, 9, 9};
    void *item = NULL;
    for (size_t i = 0; i < TERN_COUNT(capacities); i++) {
        item = tern_free_list_get(&list);
        REQUIRE(item, "no item %zu", i);
        assert_int_equal(list.capacity, capacities[i]);
    }
    assert_null(tern_free_list_get(&list));
    tern_free_list_put(&list, item);
    assert_ptr_equal(tern_free_list_get(&list), item);
    destroy(&list);
}

static void the_maximum_caps_the_first_slab(TERN_UNUSED void **state)
{
    for (size_t maximum = 0; maximum < 3; maximum++) {
        tern_free_list_t list = list_of(16, 100, 100, maximum);
        for (size_t i = 0; i < maximum; i++)
            assert_non_null(tern_free_list_get(&list));
        assert_null(tern_free_list_get(&list));
        destroy(&list);
    }
}

static void recovers_from_a_refusal(TERN_UNUSED void **state)
{
    for (size_t granted = 0; granted < 2; granted++) {
        tern_free_list_t list = list_of(16, 1, 1, SIZE_MAX);
        for (size_t slab = 0; slab < 3; slab++) {
            memory_refuse(granted, 1);
            assert_null(tern_free_list_get(&list));
            assert_non_null(tern_free_list_get(&list));
        }
        assert_int_equal(list.capacity, 3);
        destroy(&list);
    }
}

static void trim_keeps_the_first_slab_and_those_in_use(TERN_UNUSED void **state)
{
    tern_free_list_t list = list_of(64, 2, 10, SIZE_MAX);
    void *items[35];
    for (size_t i = 0; i < TERN_COUNT(items); i++)
        items[i] = tern_free_list_get(&list);
    for (size_t i = 0; i < TERN_COUNT(items); i++)
        if (i != 15)
            tern_free_list_put(&list, items[i]);
    tern_free_list_trim(&list);
    assert_int_equal(memory.mapped_bytes, 12 * list.stride_bytes);
    tern_free_list_put(&list, items[15]);
    tern_free_list_trim(&list);
    assert_int_equal(memory.mapped_bytes, 2 * list.stride_bytes);
    destroy(&list);
}

static void number_item(void *item, void *constructed)
{
    ((size_t *)item)[1] = ++*(size_t *)constructed;
}

static void constructs_each_item_once(TERN_UNUSED void **state)
{
    size_t constructed = 0;
    tern_free_list_t list = list_of(16, 0, 8, SIZE_MAX);
    list.config.construct = number_item;
    list.config.context = &constructed;
    size_t *first = tern_free_list_get(&list);
    size_t *second = tern_free_list_get(&list);
    assert_int_equal(first[1], 1);
    tern_free_list_put(&list, second);
    tern_free_list_trim(&list);
    assert_ptr_equal(tern_free_list_get(&list), second);
    assert_int_equal(second[1], 2);
    assert_int_equal(constructed, 2);
    destroy(&list);
}

static void random_use(unsigned seed)
{
    dice_t dice = dice_seeded(seed);
    const size_t bytes = DICE_PICK(&dice, ((size_t[]){8, 24, 64, 100, 192, 5000}));
    const size_t initial = dice_below(&dice, 5);
    const size_t maximum = 5 + dice_below(&dice, 100);
    tern_free_list_t list = list_of(bytes, initial, 1 + dice_below(&dice, 9), maximum);
    char *items[80] = {0};
    size_t used = 0;
    for (size_t step = 0; step < 2000; step++) {
        const size_t i = dice_below(&dice, TERN_COUNT(items));
        if (items[i]) {
            REQUIRE(!memcmp(items[i], payload_numbered(i), bytes), "an item in use changed");
            tern_free_list_put(&list, items[i]);
            items[i] = NULL;
            used--;
        } else if (step / 250 % 2) {
            tern_free_list_trim(&list);
        } else if ((items[i] = tern_free_list_get(&list))) {
            assert_int_equal((uintptr_t)items[i] % (bytes % 64 ? 16 : 64), 0);
            memcpy(items[i], payload_numbered(i), bytes);
            REQUIRE(++used <= maximum, "more items than the maximum");
        } else {
            REQUIRE(used == maximum, "no item with %zu of %zu in use", used, maximum);
        }
    }
    destroy(&list);
}

static void items_stay_intact_under_random_use(TERN_UNUSED void **state)
{
    for_each_seed(60, random_use);
}

static void the_sanitizer_sees_overruns_and_stale_use(TERN_UNUSED void **state)
{
#if TERN_ADDRESS_SANITIZER
    tern_free_list_t list = list_of(64, 4, 4, SIZE_MAX);
    char *item = tern_free_list_get(&list);
    assert_non_null(tern_free_list_get(&list));
    assert_null(__asan_region_is_poisoned(item, 64));
    assert_true(__asan_address_is_poisoned(item + 64));
    tern_free_list_put(&list, item);
    for (size_t at = 0; at < 64; at++)
        assert_true(__asan_address_is_poisoned(item + at));
    destroy(&list);
    assert_null(__asan_region_is_poisoned(item, 64));
#else
    print_message("skipped: needs --enable-sanitizer=address\n");
    skip();
#endif
}

SUBJECT(free_list, CASE(grows_by_the_increment_up_to_the_maximum),
        CASE(the_maximum_caps_the_first_slab), CASE(recovers_from_a_refusal),
        CASE(trim_keeps_the_first_slab_and_those_in_use), CASE(constructs_each_item_once),
        CASE(items_stay_intact_under_random_use), CASE(the_sanitizer_sees_overruns_and_stale_use))
