/* Requests: an engine operation inside an MPI request, from allocation to completion and reuse. */
#ifndef TERN_PML_REQUEST_H
#define TERN_PML_REQUEST_H

#include "ompi/mca/pml/tern/datatype.h"

typedef enum tern_request_kind {
    TERN_RECEIVE,
    TERN_SEND,
    TERN_BUFFERED_COPY, /* the send, unseen by the application, of a copy in the attached buffer */
} tern_request_kind_t;

/* A request in the pool is a pending receive, and is plain: it is not persistent, and has neither a
 * callback nor a Fortran handle. A blocking call keeps one on its stack, with only what completion
 * needs filled in. */
typedef struct tern_request {
    void *pool_link;
    ompi_request_t base;
    tern_lane_t *lane;
    tern_request_kind_t kind;
    bool calling_back;   /* finished, with its completion left to its callback */
    uint32_t completion; /* numbers completions in order, and may wrap */
    tern_op_t op;
    struct {
        tern_buffer_t buffer;
        int rank;
        int tag;
        mca_pml_base_send_mode_t mode;
    } persistent;
} tern_request_t;

#pragma GCC visibility push(hidden)

void tern_requests_init(tern_lane_t *lane);
/* Needs the lane's lock. NULL, after telling the user, when out of memory. */
tern_request_t *tern_request_create(tern_lane_t *lane, tern_request_kind_t kind,
                                    ompi_communicator_t *comm);
int tern_request_free(ompi_request_t **handle);

/* Completes a chain from tern_lane_take_finished, without the lock: callbacks may call MPI. */
void tern_requests_complete(tern_op_t *finished);
void tern_request_recycle(tern_request_t *request);
/* Copies a message into the attached buffer, and starts sending the copy. */
tern_op_state_t tern_send_buffered(tern_buffer_t buffer, int rank, int tag,
                                   ompi_communicator_t *comm);

#pragma GCC visibility pop

static inline int tern_mpi_error(tern_op_state_t outcome)
{
    static const int errors[] = {
        [TERN_DONE] = MPI_SUCCESS,           [TERN_CANCELLED] = MPI_SUCCESS,
        [TERN_TRUNCATED] = MPI_ERR_TRUNCATE, [TERN_NO_MEMORY] = MPI_ERR_NO_MEM,
        [TERN_NO_BUFFER] = MPI_ERR_BUFFER,   [TERN_UNREACHABLE] = MPI_ERR_OTHER,
    };
    return errors[outcome];
}

static inline tern_request_t *tern_request_of(ompi_request_t *base)
{
    return TERN_CONTAINER(base, tern_request_t, base);
}

/* Requests hold on to their communicator without a locked instruction. One thread counts in the
 * communicator itself. Several count in its context, under the lane's lock, and share one
 * reference. */
TERN_INLINE int32_t *tern_holders_of(ompi_communicator_t *comm, bool threaded)
{
    return threaded ? &tern_pml_context(comm)->requests
                    : (int32_t *)&((opal_object_t *)comm)->obj_reference_count;
}

TERN_INLINE void tern_request_activate(tern_request_t *request, ompi_communicator_t *comm,
                                       bool threaded)
{
    request->base.req_mpi_object.comm = comm;
    if (++*tern_holders_of(comm, threaded) == 1 && threaded) {
        OBJ_RETAIN(comm);
    }
}

static inline void tern_request_init_on_stack(tern_request_t *request, tern_lane_t *lane,
                                              tern_request_kind_t kind)
{
    request->lane = lane;
    request->kind = kind;
    request->base.req_type = OMPI_REQUEST_PML;
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_complete_cb = NULL;
}

static inline bool tern_request_is_complete(ompi_request_t *base)
{
    /* Pairs with the release in completion. */
    return __atomic_load_n(&base->req_complete, __ATOMIC_ACQUIRE) == REQUEST_COMPLETED;
}

static inline bool tern_request_is_plain(const tern_request_t *request)
{
    const ompi_request_t *base = &request->base;
    return TERN_LIKELY(!base->req_persistent) && TERN_LIKELY(!base->req_complete_cb) &&
           TERN_LIKELY(base->req_f_to_c_index == MPI_UNDEFINED);
}

/* Recycles a plain, pending receive, unless it is the last to hold on to its communicator. With
 * several threads this needs the lane's lock. */
TERN_INLINE bool tern_request_try_recycle(tern_request_t *request, bool threaded)
{
    int32_t *holders = tern_holders_of(request->base.req_mpi_object.comm, threaded);
    if (TERN_UNLIKELY(*holders == 1)) {
        return false;
    }
    --*holders;
    tern_free_list_put(&request->lane->requests, request);
    return true;
}

static inline void tern_status_from_op(ompi_status_public_t *status, const tern_op_t *op)
{
    status->MPI_SOURCE = tern_key_source(op->match.key);
    status->MPI_TAG = tern_key_tag(op->match.key);
    status->_cancelled = false;
    status->_ucount = op->bytes;
}

/* Unlocks a lane, and completes whatever has finished in it. */
TERN_INLINE void tern_leave_and_complete(tern_lane_t *lane)
{
    tern_op_t *finished = tern_lane_take_finished(lane);
    tern_lock_leave(&lane->lock);
    if (finished) {
        tern_requests_complete(finished);
    }
}

#endif
