#include "ompi/mca/pml/tern/wait.h"

#include <sched.h>

/* About 20 us. Past that a yield costs little, and the peer may be waiting for this very core. */
enum {
    IDLE_POLLS_BEFORE_YIELD = 4096
};

static ompi_request_fns_t stock;

int tern_progress_all_lanes(void)
{
    int events = 0;
    for (unsigned i = 0; i < tern_pml.lane_count; i++) {
        events += tern_progress_lane(tern_pml.lanes[i]);
    }
    return events;
}

void tern_wait_share(const tern_waiter_t *waiter)
{
    opal_progress();
    if (waiter->idle_polls >= IDLE_POLLS_BEFORE_YIELD && !opal_progress_yield_when_idle) {
        sched_yield();
    }
}

static bool is_ours(const ompi_request_t *base)
{
    return base->req_free == tern_request_free;
}

/* Does for a complete request what the end of a wait must. Returns its error code. */
TERN_INLINE int retire(ompi_request_t **handle, ompi_status_public_t *status, bool with_error)
{
    ompi_request_t *base = *handle;
    const bool plain = is_ours(base) && !base->req_persistent &&
                       base->req_status.MPI_ERROR == MPI_SUCCESS && !base->req_complete_cb;
    if (TERN_UNLIKELY(!plain && base != &ompi_request_empty)) {
        const int error = stock.req_wait(handle, status);
        if (with_error && status != MPI_STATUS_IGNORE) {
            status->MPI_ERROR = error;
        }
        return error;
    }
    if (status != MPI_STATUS_IGNORE) {
        OMPI_COPY_STATUS(status, base->req_status, with_error);
    }
    *handle = MPI_REQUEST_NULL;
    if (plain) {
        tern_request_recycle_plain(tern_request_of(base));
    }
    return MPI_SUCCESS;
}

static int wait_one(ompi_request_t **handle, ompi_status_public_t *status)
{
    if (is_ours(*handle)) {
        tern_wait_until_complete(tern_request_of(*handle));
    }
    return retire(handle, status, false);
}

static bool is_pending(ompi_request_t *base)
{
    return !tern_request_is_complete(base) && base->req_state != OMPI_REQUEST_INACTIVE;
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

/* Waits for the first of the requests. False if another one fails first: this one may then never
 * complete. `failures` is how many failed requests have been looked for. */
static TERN_NOINLINE bool wait_for_first(size_t count, ompi_request_t **handles, unsigned *failures)
{
    ompi_request_t *first = handles[0];
    tern_waiter_t waiter = {0};
    while (!tern_request_is_complete(first)) {
        const unsigned failed =
            atomic_load_explicit(&tern_pml.failed_requests, memory_order_acquire);
        if (TERN_UNLIKELY(failed != *failures)) {
            *failures = failed;
            if (any_failed(count, handles)) {
                return false;
            }
        }
        if (is_ours(first)) {
            tern_wait_step(&waiter, tern_request_of(first)->lane);
        } else {
            waiter.idle_polls++;
            tern_wait_share(&waiter);
        }
    }
    return true;
}

/* Retires each request as soon as its turn comes, while later messages are still on their way. */
static int wait_all(size_t count, ompi_request_t **handles, ompi_status_public_t *statuses)
{
    int result = MPI_SUCCESS;
    unsigned failures = 0;
    for (size_t i = 0; i < count; i++) {
        ompi_status_public_t *status =
            statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
        if (is_pending(handles[i]) &&
            (result != MPI_SUCCESS || !wait_for_first(count - i, &handles[i], &failures))) {
            result = MPI_ERR_IN_STATUS;
            if (status != MPI_STATUS_IGNORE) {
                status->MPI_ERROR = MPI_ERR_PENDING;
            }
        } else if (TERN_UNLIKELY(retire(&handles[i], status, true) != MPI_SUCCESS)) {
            result = MPI_ERR_IN_STATUS;
        }
    }
    return result;
}

void tern_wait_install(void)
{
    stock = ompi_request_functions;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_all = wait_all;
}

void tern_wait_uninstall(void)
{
    if (stock.req_wait) {
        ompi_request_functions = stock;
    }
}
