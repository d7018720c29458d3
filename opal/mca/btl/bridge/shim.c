/* Compiled once for each transport, with its name as TERN_TRANSPORT. */
#include "opal/mca/btl/bridge/shim.h"

#include "opal/mca/btl/registry.h"

#include <stdlib.h>

#ifndef TERN_TRANSPORT
#define TERN_TRANSPORT shm
#endif
#define QUOTED(name) #name
#define NAME_OF(transport) QUOTED(transport)
#define JOINED(name) mca_btl_##name##_component
#define SYMBOL_OF(transport) JOINED(transport)
#define SHIM SYMBOL_OF(TERN_TRANSPORT)

extern tern_shim_t SHIM TERN_EXPORT;

static int register_variables(void)
{
    return tern_variables_register(&SHIM.component.btl_version,
                                   tern_transport_named(NAME_OF(TERN_TRANSPORT)), SHIM.values);
}

/* An empty array: NULL would make Open MPI unload the component and delete its variables. */
static mca_btl_base_module_t **offer_no_modules(int *count, TERN_UNUSED bool progress_threads,
                                                TERN_UNUSED bool mpi_threads)
{
    *count = 0;
    return calloc(1, sizeof(mca_btl_base_module_t *));
}

tern_shim_t SHIM = {
    .component =
        {
            .btl_version =
                {
                    MCA_BTL_DEFAULT_VERSION(NAME_OF(TERN_TRANSPORT)),
                    .mca_register_component_params = register_variables,
                },
            .btl_init = offer_no_modules,
        },
};
