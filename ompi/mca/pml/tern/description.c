/* A datatype's pattern is in its `pml_data`. An attribute frees it: Open MPI deletes attributes
 * when the last reference to a datatype goes, and every layout holds one. */
#include "ompi/mca/pml/tern/description.h"

#include "ompi/attribute/attribute.h"
#include "ompi/engine/pattern_builder.h"

#include <pthread.h>

enum {
    /* Patterns are walked by recursion, also on the helper thread's stack. */
    MAX_LOOP_DEPTH = 12,
    /* Translating costs as much as the convertor does for several short messages, and many types
     * are made for only one. A send asks twice. */
    SHORT_MESSAGE_BYTES = 16384,
    SHORT_REFUSALS = 2,
    /* `pml_data` counts those refusals from zero. Then it is this, or a pattern's address. */
    NO_PATTERN = SHORT_REFUSALS + 1,
};

static pthread_mutex_t translating = PTHREAD_MUTEX_INITIALIZER;
static int keyval = MPI_KEYVAL_INVALID;

// NOLINTNEXTLINE(misc-no-recursion): up to MAX_LOOP_DEPTH
static void add_entries(tern_pattern_builder_t *builder, const dt_elem_desc_t *entry,
                        const dt_elem_desc_t *end, int depth)
{
    builder->failed |= depth > MAX_LOOP_DEPTH;
    for (; entry < end && !builder->failed; entry++) {
        if (entry->elem.common.type == OPAL_DATATYPE_LOOP) {
            /* The entry that ends the loop is `items` further on. */
            tern_pattern_builder_t body = {0};
            add_entries(&body, entry + 1, entry + entry->loop.items, depth + 1);
            tern_pattern_add_loop(builder, &body, entry->loop.loops, entry->loop.extent);
            entry += entry->loop.items;
        } else {
            tern_pattern_add_blocks(builder, entry->elem.disp,
                                    tern_description_block_bytes(&entry->elem), entry->elem.count,
                                    entry->elem.extent);
        }
    }
}

static int forget(TERN_UNUSED MPI_Datatype datatype, TERN_UNUSED int key, void *pattern,
                  TERN_UNUSED void *state)
{
    tern_pattern_destroy(pattern);
    return MPI_SUCCESS;
}

static bool free_with(ompi_datatype_t *datatype, tern_pattern_t *pattern)
{
    const ompi_attribute_fn_ptr_union_t copy = {.attr_datatype_copy_fn =
                                                    (void *)MPI_TYPE_NULL_COPY_FN};
    const ompi_attribute_fn_ptr_union_t delete = {.attr_datatype_delete_fn = forget};
    return (keyval != MPI_KEYVAL_INVALID ||
            ompi_attr_create_keyval(TYPE_ATTR, copy, delete, &keyval, NULL, 0, NULL) ==
                OMPI_SUCCESS) &&
           ompi_attr_set_c(TYPE_ATTR, datatype, &datatype->d_keyhash, keyval, pattern, false) ==
               OMPI_SUCCESS;
}

static uint64_t translate(ompi_datatype_t *datatype)
{
    const dt_type_desc_t *description = &datatype->super.opt_desc;
    tern_pattern_builder_t builder = {0};
    add_entries(&builder, description->desc, description->desc + description->used, 0);
    tern_pattern_t *pattern = tern_pattern_finish(&builder);
    /* Predefined datatypes outlive both attributes and this component. */
    if (pattern && pattern->bytes == datatype->super.size &&
        (ompi_datatype_is_predefined(datatype) || free_with(datatype, pattern))) {
        tern_pattern_tune(pattern, datatype->super.ub - datatype->super.lb);
        return (uintptr_t)pattern;
    }
    tern_pattern_destroy(pattern);
    return NO_PATTERN;
}

static TERN_NOINLINE uint64_t translate_if_due(ompi_datatype_t *datatype, size_t message_bytes)
{
    pthread_mutex_lock(&translating);
    uint64_t state = datatype->pml_data;
    if (state < NO_PATTERN) {
        const bool due = state == SHORT_REFUSALS || message_bytes > SHORT_MESSAGE_BYTES;
        state = due ? translate(datatype) : state + 1;
        __atomic_store_n(&datatype->pml_data, state, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&translating);
    return state;
}

tern_pattern_t *tern_description_translate(ompi_datatype_t *datatype, size_t message_bytes)
{
    uint64_t state = __atomic_load_n(&datatype->pml_data, __ATOMIC_ACQUIRE);
    if (TERN_UNLIKELY(state < NO_PATTERN)) {
        state = translate_if_due(datatype, message_bytes);
    }
    return state > NO_PATTERN ? (tern_pattern_t *)(uintptr_t)state : NULL;
}

void tern_descriptions_finalize(void)
{
    if (keyval != MPI_KEYVAL_INVALID) {
        ompi_attr_free_keyval(TYPE_ATTR, &keyval, false);
    }
}
