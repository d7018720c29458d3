/* The component: how Open MPI loads, selects and unloads Tern. */
#include "ompi/mca/pml/tern/pml.h"

#include "ompi/mca/pml/tern/wait.h"
#include "opal/mca/btl/bridge/variables.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    PRIORITY = 100
};

tern_pml_t tern_pml;
extern mca_pml_base_component_t mca_pml_tern_component TERN_EXPORT;

static tern_value_t variables[TERN_ENGINE_PARAM_COUNT];

static int register_variables(void)
{
    return tern_variables_register(&mca_pml_tern_component.pmlm_version, &tern_engine_params,
                                   variables);
}

/* Open MPI checks only a component's interface version, but its structures change between releases.
 */
static bool runs_under_own_release(void)
{
    char built_for[64];
    char running[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    (void)snprintf(built_for, sizeof built_for, "Open MPI v%d.%d.%d", OMPI_MAJOR_VERSION,
                   OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
    PMPI_Get_library_version(running, &length);
    if (strncmp(running, built_for, strlen(built_for)) == 0 &&
        !isdigit((unsigned char)running[strlen(built_for)])) {
        return true;
    }
    (void)fprintf(stderr,
                  "[tern] this Tern was built for %s and cannot run under %.*s; build it again "
                  "against that installation\n",
                  built_for, (int)strcspn(running, ","), running);
    return false;
}

static mca_pml_base_module_t *initialise(int *priority, TERN_UNUSED bool progress_threads,
                                         bool mpi_threads)
{
    if (!runs_under_own_release()) {
        return NULL;
    }
    tern_reason_t why = {0};
    tern_pml.threaded = mpi_threads;
    tern_pml.log.rank = OPAL_PROC_MY_NAME.vpid;
    if (tern_variables_resolve(&tern_engine_params, variables, tern_pml.settings, &why)) {
        tern_pml.log.verbosity = (tern_log_level_t)tern_pml.settings[TERN_PARAM_VERBOSE].integer;
        if (tern_pml_open_lanes(&why)) {
            tern_progress_init();
            tern_wait_install();
            tern_alloc_mem_install();
            if (tern_pml.threaded) {
                tern_pml_module.pml_isend = tern_pml_isend_threaded;
                tern_pml_module.pml_irecv = tern_pml_irecv_threaded;
            }
            *priority = PRIORITY;
            return &tern_pml_module;
        }
    }
    tern_log(&tern_pml.log, TERN_LOG_ALWAYS, "cannot start: %s", why.text);
    tern_pml_close_lanes();
    return NULL;
}

static int finalise(void)
{
    tern_alloc_mem_uninstall();
    tern_wait_uninstall();
    tern_pml_close_lanes();
    tern_layouts_finalize();
    return OMPI_SUCCESS;
}

mca_pml_base_component_t mca_pml_tern_component = {
    .pmlm_version =
        {
            TERN_PML_BASE_VERSION,
            .mca_component_name = "tern",
            MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                  OMPI_RELEASE_VERSION),
            .mca_register_component_params = register_variables,
        },
    .pmlm_init = initialise,
    .pmlm_finalize = finalise,
};
