/* Layouts through Open MPI's convertor, for the datatypes that have no pattern. */
#ifndef TERN_PML_CONVERTOR_H
#define TERN_PML_CONVERTOR_H

#include "ompi/mca/pml/tern/datatype.h"

/* NULL when out of memory. */
tern_layout_t *tern_convertor_create(tern_buffer_t buffer, bool sending);
void tern_convertor_destroy(tern_layout_t *layout);

#endif
