/* mca_btl_NAME.so: the face that a Tern transport shows to Open MPI. Through it `--mca btl` can
 * name or exclude the transport, and its parameters are MCA variables. */
#ifndef TERN_BRIDGE_SHIM_H
#define TERN_BRIDGE_SHIM_H

#include "opal/mca/btl/bridge/variables.h"

#include "opal/mca/btl/btl.h"

typedef struct tern_shim {
    mca_btl_base_component_t component;
    tern_value_t values[TERN_MAX_PARAMS];
} tern_shim_t;

#endif
