/* Persistent requests. */
#include "ompi/mca/pml/tern/start.h"

static int create(tern_request_kind_t kind, tern_buffer_t buffer, int rank, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **handle)
{
    tern_lane_t *lane = tern_pml_context(comm)->lane;
    tern_lock_enter(&lane->lock);
    tern_request_t *request = tern_request_create(lane, kind, comm);
    tern_lock_leave(&lane->lock);
    if (!request) {
        return MPI_ERR_NO_MEM;
    }
    OMPI_REQUEST_INIT(&request->base, true);
    OMPI_DATATYPE_RETAIN(buffer.datatype);
    request->base.req_status = ompi_status_empty;
    request->persistent.buffer = buffer;
    request->persistent.rank = rank;
    request->persistent.tag = tag;
    request->persistent.mode = mode;
    *handle = &request->base;
    return MPI_SUCCESS;
}

int tern_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                        int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                        ompi_request_t **handle)
{
    return create(TERN_SEND, (tern_buffer_t){(void *)address, count, datatype}, rank, tag, mode,
                  comm, handle);
}

int tern_pml_irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                        ompi_communicator_t *comm, ompi_request_t **handle)
{
    return create(TERN_RECEIVE, (tern_buffer_t){address, count, datatype}, rank, tag,
                  MCA_PML_BASE_SEND_STANDARD, comm, handle);
}

/* Finishes a send whose message left without its operation. */
static void finish_without_op(tern_request_t *request, tern_op_state_t outcome)
{
    tern_op_t *op = &request->op;
    op->layout = NULL;
    op->bytes = tern_buffer_bytes(request->persistent.buffer);
    op->match.key = tern_context_key(tern_pml_context(request->base.req_mpi_object.comm),
                                     request->persistent.tag);
    tern_lane_finish(request->lane, op, outcome);
}

static int start(tern_request_t *request)
{
    ompi_communicator_t *comm = request->base.req_mpi_object.comm;
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = request->lane;
    const tern_buffer_t buffer = request->persistent.buffer;
    const int rank = request->persistent.rank;
    const int tag = request->persistent.tag;
    const mca_pml_base_send_mode_t mode = request->persistent.mode;
    tern_op_state_t outcome = TERN_DONE;

    request->calling_back = false;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    request->base.req_status.MPI_ERROR = MPI_SUCCESS;
    request->base.req_complete = REQUEST_PENDING;
    tern_lock_enter(&lane->lock);
    if (request->kind == TERN_RECEIVE) {
        tern_start_receive(request, context, buffer, rank, tag);
    } else if (tern_start_send_at_once(context, buffer, rank, tag, mode)) {
        finish_without_op(request, TERN_DONE);
    } else if (mode != MCA_PML_BASE_SEND_BUFFERED) {
        tern_start_send(request, context, buffer, rank, tag, mode);
    } else {
        tern_lock_leave(&lane->lock);
        outcome = tern_send_buffered(buffer, rank, tag, comm);
        tern_lock_enter(&lane->lock);
        /* MPI_Startall drops the error that is returned, so the request carries it too. */
        finish_without_op(request, outcome);
    }
    tern_leave_and_complete(lane);
    return tern_mpi_error(outcome);
}

int tern_pml_start(size_t count, ompi_request_t **handles)
{
    int result = MPI_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        if (handles[i] && handles[i]->req_type == OMPI_REQUEST_PML) {
            const int error = start(tern_request_of(handles[i]));
            result = result == MPI_SUCCESS ? error : result;
        }
    }
    return result;
}
