/* Blocking and non-blocking receives, also of probed messages. */
#include "ompi/mca/pml/tern/start.h"
#include "ompi/mca/pml/tern/wait.h"

TERN_INLINE int wait_and_report(tern_request_t *request, ompi_status_public_t *status)
{
    tern_wait_until_complete(request);
    if (status != MPI_STATUS_IGNORE) {
        OMPI_COPY_STATUS(status, request->base.req_status, false);
    }
    return request->base.req_status.MPI_ERROR;
}

int tern_pml_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                  ompi_communicator_t *comm, ompi_status_public_t *status)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    tern_request_t request;
    request.op.match.key = tern_key(rank, tag);
    if (TERN_UNLIKELY(
            !tern_op_set_buffer(&request.op, (tern_buffer_t){address, count, datatype}, false))) {
        return MPI_ERR_NO_MEM;
    }
    tern_request_init_on_stack(&request, lane, TERN_RECEIVE);
    tern_lock_enter(&lane->lock);
    const bool received = tern_receive_begin(context, &request.op);
    tern_leave_and_complete(lane);
    if (!received) {
        return wait_and_report(&request, status);
    }
    if (status != MPI_STATUS_IGNORE) {
        tern_status_from_op(status, &request.op);
    }
    return MPI_SUCCESS;
}

static TERN_NOINLINE int irecv_any(void *address, size_t count, ompi_datatype_t *datatype, int rank,
                                   int tag, ompi_communicator_t *comm, ompi_request_t **handle)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    tern_lock_enter(&lane->lock);
    tern_request_t *request = tern_request_create(lane, TERN_RECEIVE, comm);
    if (TERN_LIKELY(request)) {
        *handle = &request->base;
        tern_start_receive(request, context, (tern_buffer_t){address, count, datatype}, rank, tag);
    }
    tern_leave_and_complete(lane);
    return request ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

TERN_INLINE int irecv(tern_buffer_t buffer, int rank, int tag, ompi_communicator_t *comm,
                      ompi_request_t **handle, bool threaded)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    if (TERN_LIKELY(tern_enter_shortly(lane, threaded))) {
        tern_queues_t *queues = tern_plain_receive_queues(context, buffer, tag);
        tern_request_t *request = TERN_LIKELY(queues) ? tern_free_list_pop(&lane->requests) : NULL;
        if (TERN_LIKELY(request)) {
            tern_start_plain_receive(request, queues, buffer, rank, tag);
            tern_request_activate(request, comm, threaded);
            *handle = &request->base;
            tern_leave_shortly(lane, threaded);
            return MPI_SUCCESS;
        }
        tern_leave_shortly(lane, threaded);
    }
    return irecv_any(buffer.address, buffer.count, buffer.datatype, rank, tag, comm, handle);
}

int tern_pml_irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   ompi_communicator_t *comm, ompi_request_t **handle)
{
    return irecv((tern_buffer_t){address, count, datatype}, rank, tag, comm, handle, false);
}

int tern_pml_irecv_threaded(void *address, size_t count, ompi_datatype_t *datatype, int rank,
                            int tag, ompi_communicator_t *comm, ompi_request_t **handle)
{
    return irecv((tern_buffer_t){address, count, datatype}, rank, tag, comm, handle, true);
}

int tern_pml_imrecv(void *address, size_t count, ompi_datatype_t *datatype,
                    ompi_message_t **message, ompi_request_t **handle)
{
    ompi_communicator_t *comm = (*message)->comm;
    tern_lane_t *lane = tern_pml_context(comm)->lane;
    tern_op_t target;
    if (!tern_op_set_buffer(&target, (tern_buffer_t){address, count, datatype}, false)) {
        return MPI_ERR_NO_MEM;
    }
    tern_lock_enter(&lane->lock);
    tern_request_t *request = tern_request_create(lane, TERN_RECEIVE, comm);
    if (request) {
        *handle = &request->base;
        request->op = target;
        tern_receive_fragment(&request->op, (*message)->req_ptr);
    }
    tern_leave_and_complete(lane);
    if (!request) {
        if (target.layout) {
            tern_layout_destroy(target.layout);
        }
        return MPI_ERR_NO_MEM;
    }
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
    OBJ_RELEASE(comm);
    return MPI_SUCCESS;
}

int tern_pml_mrecv(void *address, size_t count, ompi_datatype_t *datatype, ompi_message_t **message,
                   ompi_status_public_t *status)
{
    ompi_request_t *handle;
    int error = tern_pml_imrecv(address, count, datatype, message, &handle);
    if (error == MPI_SUCCESS) {
        error = wait_and_report(tern_request_of(handle), status);
        tern_request_free(&handle);
    }
    return error;
}
