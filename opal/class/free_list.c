#include "opal/class/free_list.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef struct tern_slab {
    char *base;
    size_t bytes;
    size_t items;
    size_t idle; /* meaningful only during a trim */
    bool permanent;
} slab_t;

void tern_free_list_init(tern_free_list_t *list, const tern_free_list_config_t *config)
{
    size_t alignment = config->item_bytes % TERN_CACHE_LINE ? 16 : TERN_CACHE_LINE;
    *list = (tern_free_list_t){
        .config = *config,
        .stride_bytes = tern_round_up(config->item_bytes + TERN_REDZONE_BYTES, alignment),
    };
}

static void release(const slab_t *slab)
{
    TERN_UNPOISON(slab->base, slab->bytes);
    munmap(slab->base, slab->bytes);
}

void tern_free_list_destroy(tern_free_list_t *list)
{
    for (size_t i = 0; i < list->slab_count; i++)
        release(&list->slabs[i]);
    free(list->slabs);
    *list = (tern_free_list_t){0};
}

/* Slabs come from mmap because malloc would keep the pages of a finished burst. */
static bool add_slab(tern_free_list_t *list)
{
    slab_t slab = {.permanent = !list->slab_count && list->config.initial};
    slab.items = tern_min(slab.permanent ? list->config.initial : list->config.increment,
                          list->config.maximum - list->capacity);
    if (!slab.items)
        return false;

    size_t room = (size_t)1 << tern_log2_ceil(list->slab_count + 1);
    slab_t *slabs = reallocarray(list->slabs, room, sizeof *slabs);
    if (!slabs)
        return false;
    list->slabs = slabs;

    slab.bytes = slab.items * list->stride_bytes;
    slab.base = mmap(NULL, slab.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab.base == MAP_FAILED)
        return false;
    TERN_POISON(slab.base, slab.bytes);
    slabs[list->slab_count++] = slab;
    list->uncarved = slab.base;
    list->capacity += slab.items;
    return true;
}

void *tern_free_list_carve(tern_free_list_t *list)
{
    if (list->carved == list->capacity && !add_slab(list))
        return NULL;
    void *item = list->uncarved;
    list->uncarved += list->stride_bytes;
    list->carved++;
    TERN_UNPOISON(item, list->config.item_bytes);
    if (list->config.construct)
        list->config.construct(item, list->config.context);
    return item;
}

static int compare_slabs(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const slab_t *)a)->base;
    uintptr_t right = (uintptr_t)((const slab_t *)b)->base;
    return (left > right) - (left < right);
}

static int compare_item_with_slab(const void *item, const void *element)
{
    const slab_t *slab = element;
    if ((uintptr_t)item < (uintptr_t)slab->base)
        return -1;
    return (uintptr_t)item - (uintptr_t)slab->base >= slab->bytes;
}

static slab_t *slab_of(const tern_free_list_t *list, const void *item)
{
    return bsearch(item, list->slabs, list->slab_count, sizeof(slab_t), compare_item_with_slab);
}

static bool is_spare(const slab_t *slab)
{
    return slab->idle == slab->items && !slab->permanent;
}

void tern_free_list_trim(tern_free_list_t *list)
{
    if (!list->slab_count || (list->slab_count == 1 && list->slabs[0].permanent))
        return;
    qsort(list->slabs, list->slab_count, sizeof(slab_t), compare_slabs);

    void **idle = NULL;
    for (void **item; (item = tern_free_list_pop(list)); idle = item) {
        slab_of(list, item)->idle++;
        *item = idle;
    }
    if (list->carved < list->capacity) {
        slab_t *newest = slab_of(list, list->uncarved);
        newest->idle += list->capacity - list->carved;
        if (is_spare(newest))
            list->carved = list->capacity;
    }
    for (void **next; idle; idle = next) {
        next = *idle;
        if (!is_spare(slab_of(list, idle)))
            tern_free_list_put(list, idle);
    }

    size_t kept = 0;
    for (size_t i = 0; i < list->slab_count; i++) {
        slab_t slab = list->slabs[i];
        if (is_spare(&slab)) {
            list->capacity -= slab.items;
            list->carved -= slab.items;
            release(&slab);
        } else {
            slab.idle = 0;
            list->slabs[kept++] = slab;
        }
    }
    list->slab_count = kept;
}
