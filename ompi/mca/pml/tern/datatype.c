/* Layouts: a position in the buffer's pattern, or else a convertor. */
#include "ompi/mca/pml/tern/datatype.h"

#include "ompi/engine/send.h"
#include "ompi/mca/pml/tern/convertor.h"
#include "ompi/mca/pml/tern/description.h"
#include "opal/class/free_list.h"

#include <pthread.h>

enum {
    /* A message up to this size is packed on the stack and sent without an operation. */
    AT_ONCE_BYTES = 4096,
    POOLS = 16,
    CURSORS_PER_SLAB = 256,
};

/* Threads take the pools in turn, so they seldom share one. A cursor goes back to its own. */
typedef struct pool {
    _Alignas(TERN_CACHE_PAIR) tern_free_list_t cursors;
    pthread_mutex_t mutex; /* used under MPI_THREAD_MULTIPLE only */
} pool_t;

typedef struct cursor {
    tern_layout_t layout;
    const tern_pattern_t *pattern;
    uintptr_t address;
    size_t position;
    tern_pack_history_t history;
    ompi_datatype_t *datatype;
    pool_t *pool;
    tern_pattern_t room;
} cursor_t;

static pool_t pools[POOLS] = {
    [0 ... POOLS - 1] = {.mutex = PTHREAD_MUTEX_INITIALIZER},
};

static cursor_t *get_from(pool_t *pool)
{
    static const tern_free_list_config_t config = {.item_bytes = sizeof(cursor_t),
                                                   .initial = CURSORS_PER_SLAB,
                                                   .increment = CURSORS_PER_SLAB,
                                                   .maximum = SIZE_MAX};
    if (TERN_UNLIKELY(!pool->cursors.config.item_bytes)) {
        tern_free_list_init(&pool->cursors, &config);
    }
    cursor_t *cursor = tern_free_list_get(&pool->cursors);
    if (TERN_LIKELY(cursor)) {
        cursor->pool = pool;
    }
    return cursor;
}

static TERN_NOINLINE cursor_t *get_among_threads(void)
{
    static atomic_uint threads;
    static _Thread_local pool_t *pool;
    if (!pool) {
        pool = &pools[atomic_fetch_add(&threads, 1) % POOLS];
    }
    pthread_mutex_lock(&pool->mutex);
    cursor_t *cursor = get_from(pool);
    pthread_mutex_unlock(&pool->mutex);
    return cursor;
}

static TERN_NOINLINE void put_among_threads(pool_t *pool, cursor_t *cursor)
{
    pthread_mutex_lock(&pool->mutex);
    tern_free_list_put(&pool->cursors, cursor);
    pthread_mutex_unlock(&pool->mutex);
}

static void put(cursor_t *cursor)
{
    if (TERN_UNLIKELY(tern_pml.threaded)) {
        put_among_threads(cursor->pool, cursor);
    } else {
        tern_free_list_put(&pools->cursors, cursor);
    }
}

static void pack(tern_layout_t *layout, void *to, size_t bytes)
{
    cursor_t *cursor = TERN_CONTAINER(layout, cursor_t, layout);
    cursor->position += bytes;
    if (bytes) {
        tern_pattern_pack(cursor->pattern, cursor->address, cursor->position - bytes, to, bytes,
                          &cursor->history);
    }
}

static void unpack(tern_layout_t *layout, const void *from, size_t bytes)
{
    cursor_t *cursor = TERN_CONTAINER(layout, cursor_t, layout);
    cursor->position += bytes;
    if (bytes) {
        tern_pattern_unpack(cursor->pattern, cursor->address, cursor->position - bytes, from,
                            bytes);
    }
}

static tern_layout_t *complain(void)
{
    tern_log(&tern_pml.log, TERN_LOG_ALWAYS, "out of memory for a derived datatype's message");
    return NULL;
}

tern_layout_t *tern_layout_create(void *address, size_t count, ompi_datatype_t *datatype,
                                  bool sending)
{
    const tern_buffer_t buffer = {address, count, datatype};
    cursor_t *cursor = TERN_UNLIKELY(tern_pml.threaded) ? get_among_threads() : get_from(pools);
    if (TERN_UNLIKELY(!cursor)) {
        return complain();
    }
    cursor->pattern = tern_buffer_pattern(buffer, &cursor->room);
    if (TERN_UNLIKELY(!cursor->pattern)) {
        put(cursor);
        tern_layout_t *converted = tern_convertor_create(buffer, sending);
        return converted ? converted : complain();
    }
    cursor->layout = (tern_layout_t){pack, unpack};
    cursor->address = (uintptr_t)address;
    cursor->position = 0;
    cursor->history = (tern_pack_history_t){0};
    cursor->datatype = datatype;
    OMPI_DATATYPE_RETAIN(datatype);
    return &cursor->layout;
}

void tern_layout_destroy(tern_layout_t *layout)
{
    if (TERN_UNLIKELY(layout->pack != pack)) {
        tern_convertor_destroy(layout);
        return;
    }
    cursor_t *cursor = TERN_CONTAINER(layout, cursor_t, layout);
    ompi_datatype_t *datatype = cursor->datatype;
    put(cursor);
    OMPI_DATATYPE_RELEASE(datatype);
}

void tern_layouts_finalize(void)
{
    for (pool_t *pool = pools; pool < pools + POOLS; pool++) {
        tern_free_list_destroy(&pool->cursors);
    }
    tern_descriptions_finalize();
}

bool tern_send_packed_at_once(const void *address, size_t count, ompi_datatype_t *datatype,
                              int rank, int tag, tern_context_t *context)
{
    const tern_buffer_t buffer = {(void *)address, count, datatype};
    const size_t bytes = tern_buffer_bytes(buffer);
    if (bytes > AT_ONCE_BYTES ||
        !tern_may_send_at_once(tern_context_known_peer(context, rank), bytes)) {
        return false;
    }
    tern_pattern_t room;
    const tern_pattern_t *pattern = tern_buffer_pattern(buffer, &room);
    if (TERN_UNLIKELY(!pattern)) {
        return false;
    }
    _Alignas(TERN_CACHE_LINE) char packed[AT_ONCE_BYTES];
    tern_pattern_gather(pattern, (uintptr_t)address, packed);
    return tern_send_in_burst(context, rank, tag, packed, bytes) ||
           tern_send_at_once(context, rank, tag, packed, bytes);
}
