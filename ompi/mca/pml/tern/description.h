/* Patterns from the optimised description that Open MPI makes when a datatype is committed. */
#ifndef TERN_PML_DESCRIPTION_H
#define TERN_PML_DESCRIPTION_H

#include "ompi/mca/pml/tern/datatype.h"

#include "ompi/engine/pattern.h"
#include "opal/datatype/opal_datatype_internal.h"

/* Made once and freed with the datatype. NULL if there is none, or none yet. */
tern_pattern_t *tern_description_translate(ompi_datatype_t *datatype, size_t message_bytes);
void tern_descriptions_finalize(void);

static inline size_t tern_description_block_bytes(const ddt_elem_desc_t *entry)
{
    return entry->blocklen * opal_datatype_basicDatatypes[entry->common.type]->size;
}

/* For a buffer that is not empty. The pattern may be put in `room`; NULL if there is none. A plain
 * vector is read afresh each time, since programs such as ScaLAPACK make a new one for every
 * message. */
TERN_INLINE const tern_pattern_t *tern_buffer_pattern(tern_buffer_t buffer, tern_pattern_t *room)
{
    const opal_datatype_t *type = &buffer.datatype->super;
    const ptrdiff_t extent = type->ub - type->lb;
    if (type->opt_desc.used == 1) {
        const ddt_elem_desc_t *entry = &type->opt_desc.desc->elem;
        *room = tern_pattern_strided(entry->disp, tern_description_block_bytes(entry), entry->count,
                                     entry->extent);
        if (buffer.count == 1) {
            return room;
        }
        if (tern_pattern_stays_strided(room, extent)) {
            tern_pattern_lengthen(room, buffer.count, extent);
            return room;
        }
    }
    tern_pattern_t *element =
        tern_description_translate(buffer.datatype, tern_buffer_bytes(buffer));
    if (buffer.count == 1 || !element) {
        return element;
    }
    tern_pattern_repeat(room, element, buffer.count, extent);
    return room;
}

#endif
