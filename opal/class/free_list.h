/* A pool of items of one size. It grows on demand by slabs of pages and gives idle slabs back.
 * Not thread-safe. */
#ifndef TERN_FREE_LIST_H
#define TERN_FREE_LIST_H

#include "opal/class/compiler.h"
#include "opal/class/poison.h"

typedef struct tern_free_list_config {
    size_t item_bytes;
    size_t initial;   /* items in the first slab, which is kept for good */
    size_t increment; /* items in each later slab; at least 1 */
    size_t maximum;   /* items in all slabs together; SIZE_MAX for no limit */
    /* Optional, run once per item. What it writes past the first word survives put and get. */
    void (*construct)(void *item, void *context);
    void *context;
} tern_free_list_config_t;

typedef struct tern_free_list {
    void *top; /* free items, chained through their first word */
    tern_free_list_config_t config;
    size_t stride_bytes;
    size_t capacity; /* items in all slabs */
    size_t carved;   /* of those, how many have been handed out at least once */
    char *uncarved;  /* the rest, at the end of the newest slab, with their pages untouched */
    struct tern_slab *slabs;
    size_t slab_count;
} tern_free_list_t;

/* Allocates nothing: the first slab is made by the first get. */
void tern_free_list_init(tern_free_list_t *list, const tern_free_list_config_t *config);
/* Frees every item, also those in use. */
void tern_free_list_destroy(tern_free_list_t *list);
/* Gives back each slab that has no item in use. Takes time in proportion to the free items. */
void tern_free_list_trim(tern_free_list_t *list);
void *tern_free_list_carve(tern_free_list_t *list);

/* NULL when every item is in use; never grows the list. */
static inline void *tern_free_list_pop(tern_free_list_t *list)
{
    void **item = list->top;
    if (TERN_LIKELY(item)) {
        TERN_UNPOISON(item, list->config.item_bytes);
        list->top = *item;
    }
    return item;
}

/* NULL when the list is at its maximum or out of memory. Items are aligned to 16 bytes, or to a
 * cache line when their size is a multiple of one. */
static inline void *tern_free_list_get(tern_free_list_t *list)
{
    void *item = tern_free_list_pop(list);
    return TERN_LIKELY(item) ? item : tern_free_list_carve(list);
}

static inline void tern_free_list_put(tern_free_list_t *list, void *item)
{
    *(void **)item = list->top;
    list->top = item;
    TERN_POISON(item, list->config.item_bytes);
}

#endif
