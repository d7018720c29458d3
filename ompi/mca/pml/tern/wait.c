#include "ompi/mca/pml/tern/wait.h"

static ompi_request_fns_t stock;

static bool is_ours(const ompi_request_t *base)
{
    return base->req_free == tern_request_free;
}

/* Does for a complete request what the end of a wait must. Returns its error code. */
TERN_INLINE int retire(ompi_request_t **handle, ompi_status_public_t *status, bool with_error)
{
    ompi_request_t *base = *handle;
    const bool empty = base == &ompi_request_empty;
    if (TERN_UNLIKELY(!empty && (!is_ours(base) || base->req_state != OMPI_REQUEST_ACTIVE ||
                                 base->req_status.MPI_ERROR != MPI_SUCCESS))) {
        const int error = stock.req_wait(handle, status);
        if (with_error && status != MPI_STATUS_IGNORE) {
            status->MPI_ERROR = error;
        }
        return error;
    }
    if (status != MPI_STATUS_IGNORE) {
        OMPI_COPY_STATUS(status, base->req_status, with_error);
    }
    if (base->req_persistent) {
        base->req_state = OMPI_REQUEST_INACTIVE;
        return MPI_SUCCESS;
    }
    *handle = MPI_REQUEST_NULL;
    if (!empty) {
        tern_request_recycle(tern_request_of(base));
    }
    return MPI_SUCCESS;
}

static bool is_pending(ompi_request_t *base)
{
    return !tern_request_is_complete(base) && base->req_state != OMPI_REQUEST_INACTIVE;
}

/* One turn of a wait for another component's request, or for any of several. */
static void wait_elsewhere(tern_waiter_t *waiter, ompi_request_t *awaited)
{
    waiter->idle_polls++;
    tern_wait_idle(waiter, awaited, true);
}

static int wait_one(ompi_request_t **handle, ompi_status_public_t *status)
{
    if (is_ours(*handle)) {
        tern_wait_until_complete(tern_request_of(*handle));
    } else {
        for (tern_waiter_t waiter = {0}; is_pending(*handle);) {
            wait_elsewhere(&waiter, *handle);
        }
    }
    return retire(handle, status, false);
}

/* Returns when Open MPI's own wait for any or some of the requests would not block. */
static void wait_for_any(size_t count, ompi_request_t **handles)
{
    for (tern_waiter_t waiter = {0};;) {
        bool pending = false;
        ompi_request_t *unannounced = NULL; /* one that may complete without a message */
        for (size_t i = 0; i < count; i++) {
            if (is_pending(handles[i])) {
                pending = true;
                if (handles[i]->req_type != OMPI_REQUEST_PML &&
                    handles[i]->req_type != OMPI_REQUEST_COLL) {
                    unannounced = handles[i];
                }
            } else if (handles[i]->req_state != OMPI_REQUEST_INACTIVE) {
                return;
            }
        }
        if (!pending) {
            return;
        }
        wait_elsewhere(&waiter, unannounced);
    }
}

/* The first of Tern's requests to have completed, looking no further than another component's that
 * has; -1 if there is none. Handing them out in that order starves none, and keeps a sender's
 * messages in order for programs that count on it, as HPCC does. */
static int earliest_complete(size_t count, ompi_request_t **handles)
{
    int earliest = -1;
    for (size_t i = 0; i < count; i++) {
        if (!tern_request_is_complete(handles[i]) ||
            handles[i]->req_state == OMPI_REQUEST_INACTIVE) {
            continue;
        }
        if (!is_ours(handles[i])) {
            return earliest;
        }
        if (earliest < 0 || (int32_t)(tern_request_of(handles[i])->completion -
                                      tern_request_of(handles[earliest])->completion) < 0) {
            earliest = (int)i;
        }
    }
    return earliest;
}

static int wait_any(size_t count, ompi_request_t **handles, int *index,
                    ompi_status_public_t *status)
{
    wait_for_any(count, handles);
    *index = earliest_complete(count, handles);
    return *index < 0 ? stock.req_wait_any(count, handles, index, status)
                      : retire(&handles[*index], status, false);
}

static int test_any(size_t count, ompi_request_t **handles, int *index, int *done,
                    ompi_status_public_t *status)
{
    *index = earliest_complete(count, handles);
    if (*index < 0) {
        return stock.req_test_any(count, handles, index, done, status);
    }
    *done = true;
    return retire(&handles[*index], status, false);
}

static int wait_some(size_t count, ompi_request_t **handles, int *done, int *indices,
                     ompi_status_public_t *statuses)
{
    wait_for_any(count, handles);
    return stock.req_wait_some(count, handles, done, indices, statuses);
}

static bool any_failed(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        if (tern_request_is_complete(handles[i]) &&
            handles[i]->req_state != OMPI_REQUEST_INACTIVE &&
            handles[i]->req_status.MPI_ERROR != MPI_SUCCESS) {
            return true;
        }
    }
    return false;
}

/* The requests that a wait for all has not dealt with yet. */
typedef struct remainder {
    ompi_request_t **handles;
    ompi_request_t **end;
    ompi_status_public_t *statuses; /* NULL when they are ignored */
} remainder_t;

static void step(remainder_t *rest)
{
    rest->handles++;
    if (rest->statuses) {
        rest->statuses++;
    }
}

/* Sends that finished at once come in runs. */
TERN_INLINE void retire_empty(remainder_t *rest)
{
    const ompi_status_public_t status = ompi_request_empty.req_status;
    do {
        *rest->handles = MPI_REQUEST_NULL;
        if (rest->statuses) {
            *rest->statuses = status;
        }
        step(rest);
    } while (rest->handles < rest->end && *rest->handles == &ompi_request_empty);
}

/* Receives mostly finish in the order of the array. Those that do go straight from the engine to
 * the application's statuses and back into the pool. Needs the lane's lock. Returns the rest of the
 * chain. */
TERN_INLINE tern_op_t *retire_in_order(remainder_t *remainder, tern_op_t *op, bool threaded)
{
    remainder_t local = *remainder;
    remainder_t *rest = &local;
    for (; op && rest->handles < rest->end; step(rest)) {
        tern_request_t *request = TERN_CONTAINER(op, tern_request_t, op);
        if (TERN_UNLIKELY(*rest->handles != &request->base || op->state != TERN_DONE ||
                          op->layout || request->kind != TERN_RECEIVE ||
                          !tern_request_is_plain(request))) {
            break;
        }
        if (rest->statuses) {
            tern_status_from_op(rest->statuses, op);
            rest->statuses->MPI_ERROR = MPI_SUCCESS;
        }
        tern_op_t *next = op->next_finished;
        if (TERN_UNLIKELY(!tern_request_try_recycle(request, threaded))) {
            break;
        }
        *rest->handles = MPI_REQUEST_NULL;
        op = next;
    }
    *remainder = local;
    return op;
}

static TERN_NOINLINE tern_op_t *retire_finished(remainder_t *rest, tern_op_t *finished)
{
    return tern_pml.threaded ? retire_in_order(rest, finished, true)
                             : retire_in_order(rest, finished, false);
}

/* Makes progress for the first of the remainder, which is pending. */
TERN_INLINE void advance(remainder_t *rest, tern_waiter_t *waiter)
{
    ompi_request_t *first = *rest->handles;
    if (TERN_UNLIKELY(!is_ours(first))) {
        wait_elsewhere(waiter, first);
        return;
    }
    tern_lane_t *lane = tern_request_of(first)->lane;
    int events = 0;
    if (tern_enter_to_poll(lane)) {
        events = tern_lane_progress(lane);
        tern_op_t *finished = tern_lane_take_finished(lane);
        if (finished) {
            events++;
            finished = retire_finished(rest, finished);
        }
        tern_lock_leave(&lane->lock);
        if (finished) {
            tern_requests_complete(finished);
        }
    }
    tern_wait_pace(waiter, lane, events, first);
}

/* Retires each request as soon as its turn comes, while later messages are still on their way.
 * After a failure it waits no more: the pending requests may never complete. */
static int wait_all(size_t count, ompi_request_t **handles, ompi_status_public_t *statuses)
{
    remainder_t rest = {handles, handles + count, statuses};
    tern_waiter_t waiter = {0};
    unsigned failures_seen = 0;
    bool failed = false;
    while (rest.handles < rest.end) {
        if (*rest.handles == &ompi_request_empty) {
            retire_empty(&rest);
        } else if (!is_pending(*rest.handles)) {
            failed |= retire(rest.handles, rest.statuses, true) != MPI_SUCCESS;
            step(&rest);
        } else if (TERN_UNLIKELY(failed)) {
            if (rest.statuses) {
                rest.statuses->MPI_ERROR = MPI_ERR_PENDING;
            }
            step(&rest);
        } else if (TERN_UNLIKELY(failures_seen != tern_pml.failed_requests)) {
            failures_seen = tern_pml.failed_requests;
            failed = any_failed((size_t)(rest.end - rest.handles), rest.handles);
        } else {
            advance(&rest, &waiter);
        }
    }
    return failed ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

void tern_wait_install(void)
{
    stock = ompi_request_functions;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_test_any = test_any;
    ompi_request_functions.req_wait_some = wait_some;
}

void tern_wait_uninstall(void)
{
    if (stock.req_wait) {
        ompi_request_functions = stock;
    }
}
