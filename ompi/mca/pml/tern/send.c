/* Blocking, non-blocking and buffered sends. A ready send is a standard one. */
#include "ompi/mca/pml/tern/start.h"
#include "ompi/mca/pml/tern/wait.h"

#include <string.h>

TERN_INLINE bool sent_in_burst(tern_buffer_t buffer, int rank, int tag,
                               mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                               bool threaded)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    if (TERN_UNLIKELY(!tern_enter_shortly(lane, threaded))) {
        return false;
    }
    const bool sent = TERN_LIKELY(mode != MCA_PML_BASE_SEND_SYNCHRONOUS) &&
                      TERN_LIKELY(tern_buffer_is_dense(buffer)) &&
                      tern_send_in_burst(context, rank, tag, tern_buffer_start(buffer),
                                         tern_buffer_bytes(buffer));
    tern_leave_shortly(lane, threaded);
    return TERN_LIKELY(sent);
}

TERN_INLINE bool sent_at_once(tern_buffer_t buffer, int rank, int tag,
                              mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    tern_lock_enter(&lane->lock);
    const bool sent = tern_start_send_at_once(context, buffer, rank, tag, mode);
    /* A send to the own process may have finished a receive that another thread sleeps on. */
    tern_leave_and_complete(lane);
    return TERN_LIKELY(sent);
}

/* Copies a message into room in the attached buffer. */
static bool pack_copy(char *copy, tern_buffer_t buffer)
{
    tern_op_t source;
    if (!tern_op_set_buffer(&source, buffer, true)) {
        return false;
    }
    if (source.layout) {
        source.layout->pack(source.layout, copy, source.bytes);
        tern_layout_destroy(source.layout);
    } else {
        memcpy(copy, source.base, source.bytes);
    }
    return true;
}

static int send_with_request(tern_request_kind_t kind, tern_buffer_t buffer, int rank, int tag,
                             mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                             ompi_request_t **handle)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lane_t *lane = context->lane;
    tern_lock_enter(&lane->lock);
    tern_request_t *request = tern_request_create(lane, kind, comm);
    if (request) {
        *handle = &request->base;
        tern_start_send(request, context, buffer, rank, tag, mode);
    }
    tern_leave_and_complete(lane);
    return request ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* Asked beforehand, since nobody would see an error in the hidden request. */
static bool is_reachable(ompi_communicator_t *comm, int rank)
{
    tern_context_t *context = tern_pml_context(comm);
    tern_lock_enter(&context->lane->lock);
    const bool reachable = !context->lane->failure && tern_context_reach(context, rank);
    tern_lock_leave(&context->lane->lock);
    return reachable;
}

tern_op_state_t tern_send_buffered(tern_buffer_t buffer, int rank, int tag,
                                   ompi_communicator_t *comm)
{
    if (!is_reachable(comm, rank)) {
        return TERN_UNREACHABLE;
    }
    tern_buffer_t copy = {NULL, tern_buffer_bytes(buffer), MPI_BYTE};
    if (copy.count) {
        /* A failed attempt makes progress, which may free the room of earlier messages. */
        copy.address = mca_pml_base_bsend_request_alloc_buf(copy.count);
        if (!copy.address && !(copy.address = mca_pml_base_bsend_request_alloc_buf(copy.count))) {
            return TERN_NO_BUFFER;
        }
    }
    ompi_request_t *hidden;
    if ((!copy.address || pack_copy(copy.address, buffer)) &&
        send_with_request(TERN_BUFFERED_COPY, copy, rank, tag, MCA_PML_BASE_SEND_STANDARD, comm,
                          &hidden) == MPI_SUCCESS) {
        return TERN_DONE;
    }
    if (copy.address) {
        mca_pml_base_bsend_request_free(copy.address);
    }
    return TERN_NO_MEMORY;
}

static TERN_NOINLINE int isend_any(const void *address, size_t count, ompi_datatype_t *datatype,
                                   int rank, int tag, mca_pml_base_send_mode_t mode,
                                   ompi_communicator_t *comm, ompi_request_t **handle)
{
    const tern_buffer_t buffer = {(void *)address, count, datatype};
    if (sent_at_once(buffer, rank, tag, mode, comm)) {
        return MPI_SUCCESS;
    }
    if (mode != MCA_PML_BASE_SEND_BUFFERED) {
        return send_with_request(TERN_SEND, buffer, rank, tag, mode, comm, handle);
    }
    return tern_mpi_error(tern_send_buffered(buffer, rank, tag, comm));
}

TERN_INLINE int isend(tern_buffer_t buffer, int rank, int tag, mca_pml_base_send_mode_t mode,
                      ompi_communicator_t *comm, ompi_request_t **handle, bool threaded)
{
    *handle = &ompi_request_empty;
    return sent_in_burst(buffer, rank, tag, mode, comm, threaded)
               ? MPI_SUCCESS
               : isend_any(buffer.address, buffer.count, buffer.datatype, rank, tag, mode, comm,
                           handle);
}

int tern_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                   ompi_request_t **handle)
{
    return isend((tern_buffer_t){(void *)address, count, datatype}, rank, tag, mode, comm, handle,
                 false);
}

int tern_pml_isend_threaded(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                            int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                            ompi_request_t **handle)
{
    return isend((tern_buffer_t){(void *)address, count, datatype}, rank, tag, mode, comm, handle,
                 true);
}

static TERN_NOINLINE int send_any(const void *address, size_t count, ompi_datatype_t *datatype,
                                  int rank, int tag, mca_pml_base_send_mode_t mode,
                                  ompi_communicator_t *comm)
{
    const tern_buffer_t buffer = {(void *)address, count, datatype};
    if (sent_at_once(buffer, rank, tag, mode, comm)) {
        return MPI_SUCCESS;
    }
    if (mode == MCA_PML_BASE_SEND_BUFFERED) {
        return tern_mpi_error(tern_send_buffered(buffer, rank, tag, comm));
    }
    tern_context_t *context = tern_pml_context(comm);
    tern_request_t request;
    tern_request_init_on_stack(&request, context->lane, TERN_SEND);
    tern_lock_enter(&request.lane->lock);
    tern_start_send(&request, context, buffer, rank, tag, mode);
    tern_leave_and_complete(request.lane);
    tern_wait_until_complete(&request);
    return request.base.req_status.MPI_ERROR;
}

int tern_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    if (TERN_UNLIKELY(!sent_in_burst((tern_buffer_t){(void *)address, count, datatype}, rank, tag,
                                     mode, comm, false))) {
        return send_any(address, count, datatype, rank, tag, mode, comm);
    }
    return MPI_SUCCESS;
}
