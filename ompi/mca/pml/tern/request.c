#include "ompi/mca/pml/tern/request.h"

#include "ompi/engine/receive.h"
#include "ompi/engine/send.h"
#include "ompi/mca/pml/tern/sleep.h"

enum {
    REQUESTS_PER_SLAB = 512
};

/* In `req_complete`, where a waiter's address may also stand: freed while active. */
#define REQUEST_ABANDONED ((void *)2)

static int cancel(ompi_request_t *base, TERN_UNUSED int flag)
{
    tern_request_t *request = tern_request_of(base);
    if (tern_request_is_complete(base)) {
        return OMPI_SUCCESS;
    }
    tern_lane_t *lane = request->lane;
    tern_lock_enter(&lane->lock);
    if (request->kind == TERN_RECEIVE) {
        tern_receive_cancel(tern_pml_context(base->req_mpi_object.comm), &request->op);
    } else {
        tern_send_cancel(&request->op);
    }
    tern_leave_and_complete(lane);
    return OMPI_SUCCESS;
}

static void make_pending_receive(tern_request_t *request)
{
    request->kind = TERN_RECEIVE;
    request->calling_back = false;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    /* After a failed wait, Open MPI frees every request that shows an error, complete or not. */
    request->base.req_status.MPI_ERROR = MPI_SUCCESS;
    request->base.req_complete = REQUEST_PENDING;
}

static void construct(void *item, void *lane)
{
    tern_request_t *request = item;
    OBJ_CONSTRUCT(&request->base, ompi_request_t);
    request->base.req_type = OMPI_REQUEST_PML;
    request->base.req_start = tern_pml_start;
    request->base.req_free = tern_request_free;
    request->base.req_cancel = cancel;
    request->lane = lane;
    make_pending_receive(request);
}

void tern_requests_init(tern_lane_t *lane)
{
    const tern_free_list_config_t config = {
        .item_bytes = sizeof(tern_request_t),
        .initial = REQUESTS_PER_SLAB,
        .increment = REQUESTS_PER_SLAB,
        .maximum = SIZE_MAX,
        .construct = construct,
        .context = lane,
    };
    tern_free_list_init(&lane->requests, &config);
}

tern_request_t *tern_request_create(tern_lane_t *lane, tern_request_kind_t kind,
                                    ompi_communicator_t *comm)
{
    tern_request_t *request = tern_free_list_get(&lane->requests);
    if (!request) {
        tern_log(&tern_pml.log, TERN_LOG_ALWAYS,
                 "out of memory for a request, with %zu in use; complete or free requests sooner",
                 lane->requests.carved);
        return NULL;
    }
    request->kind = kind;
    tern_request_activate(request, comm, tern_pml.threaded);
    return request;
}

static void release_datatype(tern_request_t *request)
{
    OMPI_DATATYPE_RELEASE(request->persistent.buffer.datatype);
}

static void make_plain(tern_request_t *request)
{
    ompi_request_t *base = &request->base;
    if (base->req_persistent) {
        release_datatype(request);
    }
    OMPI_REQUEST_FINI(base);
    base->req_persistent = false;
    base->req_complete_cb = NULL;
}

void tern_request_recycle(tern_request_t *request)
{
    ompi_request_t *base = &request->base;
    if (TERN_UNLIKELY(!tern_request_is_plain(request))) {
        make_plain(request);
    }
    make_pending_receive(request);
    if (TERN_LIKELY(!tern_pml.threaded) && tern_request_try_recycle(request, false)) {
        return;
    }
    ompi_communicator_t *comm = base->req_mpi_object.comm;
    tern_lane_t *lane = request->lane;
    tern_lock_enter(&lane->lock);
    const bool last = !tern_pml.threaded || --*tern_holders_of(comm, true) == 0;
    tern_free_list_put(&lane->requests, request);
    tern_lock_leave(&lane->lock);
    if (last) {
        OBJ_RELEASE(comm);
    }
}

/* Sets `req_complete`, and returns what was there. */
static void *exchange_state(ompi_request_t *base, void *state)
{
    if (TERN_UNLIKELY(tern_pml.threaded)) {
        return (void *)__atomic_exchange_n(&base->req_complete, state, __ATOMIC_ACQ_REL);
    }
    void *previous = (void *)base->req_complete;
    base->req_complete = state;
    return previous;
}

int tern_request_free(ompi_request_t **handle)
{
    ompi_request_t *base = *handle;
    tern_request_t *request = tern_request_of(base);
    *handle = MPI_REQUEST_NULL;
    if (tern_request_is_complete(base) || request->calling_back ||
        exchange_state(base, REQUEST_ABANDONED) == REQUEST_COMPLETED) {
        tern_request_recycle(request);
    }
    return OMPI_SUCCESS;
}

/* Returns whether the callback has taken charge of the request: it may have freed or restarted it.
 */
static bool call_back(tern_request_t *request)
{
    ompi_request_complete_fn_t callback = request->base.req_complete_cb;
    request->base.req_complete_cb = NULL;
    request->calling_back = true;
    if (callback(&request->base) != 0) {
        return true;
    }
    request->calling_back = false;
    return false;
}

static void fill_status(tern_request_t *request, tern_op_state_t outcome)
{
    ompi_status_public_t *status = &request->base.req_status;
    tern_status_from_op(status, &request->op);
    status->MPI_ERROR = tern_mpi_error(outcome);
    if (outcome != TERN_DONE && outcome != TERN_TRUNCATED) {
        status->_cancelled = outcome == TERN_CANCELLED;
        status->_ucount = 0;
    }
}

static TERN_NOINLINE void complete(tern_request_t *request)
{
    ompi_request_t *base = &request->base;
    fill_status(request, request->op.state);
    if (request->op.layout) {
        tern_layout_destroy(request->op.layout);
    }
    if (request->kind == TERN_BUFFERED_COPY) {
        if (request->op.base) {
            mca_pml_base_bsend_request_free(request->op.base);
        }
        tern_request_recycle(request);
        return;
    }
    if (base->req_complete_cb && call_back(request)) {
        return;
    }

    request->completion = tern_pml.threaded ? 0 : tern_pml.completions++;
    /* Another thread may free the request as soon as it is marked. */
    const int error = base->req_status.MPI_ERROR;
    void *previous = exchange_state(base, REQUEST_COMPLETED);
    if (error != MPI_SUCCESS) {
        atomic_fetch_add(&tern_pml.failed_requests, 1);
    }
    if (previous == REQUEST_ABANDONED) {
        tern_request_recycle(request);
    } else if (tern_is_sleeper(previous)) {
        tern_wake_sleeper(previous);
    } else if (previous != REQUEST_PENDING) {
        wait_sync_update(previous, 1, error);
    }
}

void tern_requests_complete(tern_op_t *finished)
{
    for (tern_op_t *op = finished, *next; op; op = next) {
        tern_request_t *request = TERN_CONTAINER(op, tern_request_t, op);
        next = op->next_finished;
        if (TERN_LIKELY(!tern_pml.threaded && op->state == TERN_DONE && !op->layout &&
                        request->kind != TERN_BUFFERED_COPY && !request->base.req_complete_cb &&
                        request->base.req_complete == REQUEST_PENDING)) {
            fill_status(request, TERN_DONE);
            request->completion = tern_pml.completions++;
            request->base.req_complete = REQUEST_COMPLETED;
        } else {
            complete(request);
        }
    }
}
