/* The module: its table of entries, and those for processes and communicators. */
#include "ompi/mca/pml/tern/pml.h"

#include "ompi/engine/summary.h"
#include "ompi/mca/pml/tern/wait.h"

#include <limits.h>

/* Peers are connected on first use. */
static int add_procs(ompi_proc_t **procs, size_t count)
{
    if (count > 1 && !tern_pml.lanes[0]->port_count) {
        tern_log(&tern_pml.log, TERN_LOG_ALWAYS,
                 "no transport of Tern's is available; leave --mca btl unset or name one, as in "
                 "--mca btl shm,self (--mca pml_tern_verbose 2 says why one does not start)");
        return OMPI_ERR_UNREACH;
    }
    return mca_pml_base_pml_check_selected("tern", procs, count);
}

static int del_procs(TERN_UNUSED ompi_proc_t **procs, TERN_UNUSED size_t count)
{
    return OMPI_SUCCESS;
}

static int enable(TERN_UNUSED bool enabled)
{
    return OMPI_SUCCESS;
}

static int add_comm(ompi_communicator_t *comm)
{
    const uint32_t id = tern_ompi_context_id(comm);
    tern_lane_t *lane = tern_pml.lanes[id % tern_pml.lane_count];
    tern_lock_enter(&lane->lock);
    comm->c_pml_comm = (struct mca_pml_comm_t *)tern_context_open(lane, id, comm->c_my_rank, comm);
    tern_lock_leave(&lane->lock);
    return comm->c_pml_comm ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
}

static int del_comm(ompi_communicator_t *comm)
{
    tern_context_t *context = tern_pml_context(comm);
    if (context) {
        tern_lane_t *lane = context->lane;
        tern_lock_enter(&lane->lock);
        tern_context_close(context);
        tern_lock_leave(&lane->lock);
        comm->c_pml_comm = NULL;
    }
    return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t *comm, TERN_UNUSED int verbose)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lock_enter(&context->lane->lock);
    tern_summary_log_queues(context, &tern_pml.log);
    tern_lock_leave(&context->lane->lock);
    return OMPI_SUCCESS;
}

mca_pml_base_module_t tern_pml_module = {
    .pml_add_procs = add_procs,
    .pml_del_procs = del_procs,
    .pml_enable = enable,
    .pml_progress = tern_progress_all_lanes,
    .pml_add_comm = add_comm,
    .pml_del_comm = del_comm,
    .pml_irecv_init = tern_pml_irecv_init,
    .pml_irecv = tern_pml_irecv,
    .pml_recv = tern_pml_recv,
    .pml_isend_init = tern_pml_isend_init,
    .pml_isend = tern_pml_isend,
    .pml_send = tern_pml_send,
    .pml_iprobe = tern_pml_iprobe,
    .pml_probe = tern_pml_probe,
    .pml_start = tern_pml_start,
    .pml_improbe = tern_pml_improbe,
    .pml_mprobe = tern_pml_mprobe,
    .pml_imrecv = tern_pml_imrecv,
    .pml_mrecv = tern_pml_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = INT_MAX,
    .pml_max_tag = INT_MAX,
};
