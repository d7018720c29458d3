/* Open MPI's internal headers, and whatever differs between its releases. */
#ifndef TERN_PML_RELEASE_H
#define TERN_PML_RELEASE_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/pml/base/base.h"
#include "ompi/mca/pml/base/pml_base_bsend.h"
#include "ompi/mca/pml/pml.h"
#include "ompi/message/message.h"
#include "ompi/proc/proc.h"
#include "ompi/request/request.h"
#include "ompi/win/win.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/hwloc/base/base.h"
#include "opal/mca/mpool/base/base.h"
#include "opal/mca/pmix/pmix.h"
#include "opal/runtime/opal_progress.h"

/* Other releases lack these. Were they plain references, the component would fail to load under
 * them before it could say why it does not run. */
#pragma weak opal_pmix
#pragma weak ompi_group_get_proc_ptr_raw

#define TERN_PML_BASE_VERSION MCA_PML_BASE_VERSION_2_0_0

static inline uint32_t tern_ompi_context_id(const ompi_communicator_t *comm)
{
    return comm->c_contextid;
}

/* A job's PMIx namespace. */
static inline const char *tern_ompi_job_name(opal_jobid_t job)
{
    return opal_pmix.get_nspace(job);
}

#endif
