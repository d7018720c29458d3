/* Once prepared, a convertor for host memory touches nothing but itself and the two buffers, so the
 * helper thread may run it too. */
#include "ompi/mca/pml/tern/convertor.h"

#include <string.h>

/* More than any one element of a datatype, so the convertor can always produce something. */
enum {
    CARRY_BYTES = 64
};

typedef struct converted {
    tern_layout_t layout;
    ompi_datatype_t *datatype;
    /* The convertor packs only whole elements; this holds the rest of one that a piece ended in. */
    size_t carry_start;
    size_t carry_end;
    char carry[CARRY_BYTES];
    opal_convertor_t convertor;
} converted_t;

static converted_t *converted_of(tern_layout_t *layout)
{
    return TERN_CONTAINER(layout, converted_t, layout);
}

static size_t pack_elements(converted_t *converted, void *to, size_t bytes)
{
    struct iovec vector = {to, bytes};
    uint32_t count = 1;
    opal_convertor_pack(&converted->convertor, &vector, &count, &bytes);
    return bytes;
}

static void pack(tern_layout_t *layout, void *to, size_t bytes)
{
    converted_t *converted = converted_of(layout);
    for (char *next = to, *end = next + bytes; next < end;) {
        const size_t wanted = (size_t)(end - next);
        if (converted->carry_start < converted->carry_end) {
            const size_t part = tern_min(wanted, converted->carry_end - converted->carry_start);
            memcpy(next, converted->carry + converted->carry_start, part);
            converted->carry_start += part;
            next += part;
        } else if (wanted >= CARRY_BYTES) {
            next += pack_elements(converted, next, wanted);
        } else {
            converted->carry_start = 0;
            converted->carry_end = pack_elements(converted, converted->carry, CARRY_BYTES);
        }
    }
}

static void unpack(tern_layout_t *layout, const void *from, size_t bytes)
{
    struct iovec vector = {(void *)from, bytes};
    uint32_t count = 1;
    opal_convertor_unpack(&converted_of(layout)->convertor, &vector, &count, &bytes);
}

tern_layout_t *tern_convertor_create(tern_buffer_t buffer, bool sending)
{
    converted_t *converted = malloc(sizeof *converted);
    if (!converted) {
        return NULL;
    }
    converted->layout = (tern_layout_t){pack, unpack};
    converted->datatype = buffer.datatype;
    converted->carry_start = 0;
    converted->carry_end = 0;
    OMPI_DATATYPE_RETAIN(buffer.datatype);
    OBJ_CONSTRUCT(&converted->convertor, opal_convertor_t);
    (sending ? opal_convertor_copy_and_prepare_for_send : opal_convertor_copy_and_prepare_for_recv)(
        ompi_proc_local()->super.proc_convertor, &buffer.datatype->super, buffer.count,
        buffer.address, 0, &converted->convertor);
    return &converted->layout;
}

void tern_convertor_destroy(tern_layout_t *layout)
{
    converted_t *converted = converted_of(layout);
    OBJ_DESTRUCT(&converted->convertor);
    OMPI_DATATYPE_RELEASE(converted->datatype);
    free(converted);
}
