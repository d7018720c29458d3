/* Waiting for requests. */
#ifndef TERN_PML_WAIT_H
#define TERN_PML_WAIT_H

#include "ompi/mca/pml/tern/progress.h"

#pragma GCC visibility push(hidden)

/* Replace and restore Open MPI's wait functions. */
void tern_wait_install(void);
void tern_wait_uninstall(void);

#pragma GCC visibility pop

TERN_INLINE void tern_wait_until_complete(tern_request_t *request)
{
    tern_waiter_t waiter = {0};
    while (!tern_request_is_complete(&request->base)) {
        tern_wait_pace(&waiter, request->lane, tern_progress_lane(request->lane), &request->base);
    }
}

#endif
