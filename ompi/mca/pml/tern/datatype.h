/* MPI datatypes as the engine sees them: one block of memory, or a layout. */
#ifndef TERN_PML_DATATYPE_H
#define TERN_PML_DATATYPE_H

#include "ompi/mca/pml/tern/pml.h"

/* A buffer as MPI describes it. */
typedef struct tern_buffer {
    void *address;
    size_t count;
    ompi_datatype_t *datatype;
} tern_buffer_t;

static inline size_t tern_buffer_bytes(tern_buffer_t buffer)
{
    return buffer.count * buffer.datatype->super.size;
}

/* The usual reason for being one block. */
static inline bool tern_buffer_is_dense(tern_buffer_t buffer)
{
    return buffer.datatype->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS;
}

static inline bool tern_buffer_is_block(tern_buffer_t buffer)
{
    return TERN_LIKELY(tern_buffer_is_dense(buffer)) ||
           (buffer.count == 1 && (buffer.datatype->super.flags & OPAL_DATATYPE_FLAG_CONTIGUOUS)) ||
           !tern_buffer_bytes(buffer);
}

/* Where a block starts. The address may be MPI_BOTTOM, which is null. */
static inline char *tern_buffer_start(tern_buffer_t buffer)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic on null is undefined
    return (char *)((uintptr_t)buffer.address + (uintptr_t)buffer.datatype->super.true_lb);
}

/* A layout holds on to its datatype. NULL, after telling the user, when out of memory. */
tern_layout_t *tern_layout_create(void *address, size_t count, ompi_datatype_t *datatype,
                                  bool sending);
void tern_layout_destroy(tern_layout_t *layout);
/* Frees what is kept for later layouts. None may be in use. */
void tern_layouts_finalize(void);

/* tern_send_at_once for a buffer that is not one block. */
bool tern_send_packed_at_once(const void *address, size_t count, ompi_datatype_t *datatype,
                              int rank, int tag, tern_context_t *context);

TERN_INLINE void tern_op_set_block(tern_op_t *op, tern_buffer_t buffer)
{
    op->base = tern_buffer_start(buffer);
    op->bytes = tern_buffer_bytes(buffer);
    op->layout = NULL;
}

/* Points an operation at any buffer. False when out of memory. */
TERN_INLINE bool tern_op_set_buffer(tern_op_t *op, tern_buffer_t buffer, bool sending)
{
    tern_op_set_block(op, buffer);
    if (TERN_LIKELY(tern_buffer_is_block(buffer))) {
        return true;
    }
    op->layout = tern_layout_create(buffer.address, buffer.count, buffer.datatype, sending);
    return op->layout != NULL;
}

#endif
