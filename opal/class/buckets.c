#include "opal/class/buckets.h"

#define SLAB_BYTES (256 * TERN_KIB)

void tern_buckets_init(tern_buckets_t *buckets)
{
    for (size_t i = 0; i < TERN_COUNT(buckets->lists); i++) {
        size_t bytes = (size_t)1 << (TERN_BUCKET_MIN_LOG2 + i);
        tern_free_list_config_t config = {
            .item_bytes = bytes,
            .increment = tern_max(SLAB_BYTES / bytes, 1),
            .maximum = SIZE_MAX,
        };
        tern_free_list_init(&buckets->lists[i], &config);
    }
}

void tern_buckets_destroy(tern_buckets_t *buckets)
{
    for (size_t i = 0; i < TERN_COUNT(buckets->lists); i++)
        tern_free_list_destroy(&buckets->lists[i]);
}

void tern_buckets_trim(tern_buckets_t *buckets)
{
    for (size_t i = 0; i < TERN_COUNT(buckets->lists); i++)
        tern_free_list_trim(&buckets->lists[i]);
}

static tern_free_list_t *list_for(tern_buckets_t *buckets, size_t bytes)
{
    return &buckets->lists[tern_log2_ceil(tern_buckets_footprint(bytes)) - TERN_BUCKET_MIN_LOG2];
}

void *tern_buckets_get(tern_buckets_t *buckets, size_t bytes)
{
    if (bytes > (size_t)1 << TERN_BUCKET_MAX_LOG2)
        return NULL;
    tern_free_list_t *list = list_for(buckets, bytes);
    char *buffer = tern_free_list_get(list);
    if (buffer)
        TERN_POISON(buffer + bytes, list->config.item_bytes - bytes);
    return buffer;
}

void tern_buckets_put(tern_buckets_t *buckets, void *buffer, size_t bytes)
{
    tern_free_list_t *list = list_for(buckets, bytes);
    TERN_UNPOISON((char *)buffer + bytes, list->config.item_bytes - bytes);
    tern_free_list_put(list, buffer);
}
