/* Starting a request's operation, whichever call asked for it. Each needs the lane's lock. */
#ifndef TERN_PML_START_H
#define TERN_PML_START_H

#include "ompi/mca/pml/tern/request.h"

#include "ompi/engine/receive.h"
#include "ompi/engine/send.h"

TERN_INLINE void tern_leave_shortly(tern_lane_t *lane, bool threaded)
{
    if (threaded) {
        tern_lock_leave_as_favourite(&lane->lock);
    } else {
        tern_lock_leave_biased(&lane->lock);
    }
}

/* Enters a lane for a fast path, if that needs no locked instruction and the lane has not failed.
 * The module has each fast path once for either kind of job. */
TERN_INLINE bool tern_enter_shortly(tern_lane_t *lane, bool threaded)
{
    if (threaded && !tern_lock_enter_as_favourite(&lane->lock)) {
        return false;
    }
    if (TERN_LIKELY(threaded ? !lane->failure : tern_lock_enter_biased(&lane->lock))) {
        return true;
    }
    tern_leave_shortly(lane, threaded);
    return false;
}

/* A send that needs no request. False if that is not possible now. */
TERN_INLINE bool tern_start_send_at_once(tern_context_t *context, tern_buffer_t buffer, int rank,
                                         int tag, mca_pml_base_send_mode_t mode)
{
    return TERN_LIKELY(mode != MCA_PML_BASE_SEND_SYNCHRONOUS) &&
           (TERN_LIKELY(tern_buffer_is_block(buffer))
                ? tern_send_at_once(context, rank, tag, tern_buffer_start(buffer),
                                    tern_buffer_bytes(buffer))
                : tern_send_packed_at_once(buffer.address, buffer.count, buffer.datatype, rank, tag,
                                           context));
}

static inline void tern_start_send(tern_request_t *request, tern_context_t *context,
                                   tern_buffer_t buffer, int rank, int tag,
                                   mca_pml_base_send_mode_t mode)
{
    request->op.match.key = tern_context_key(context, tag);
    if (tern_op_set_buffer(&request->op, buffer, true)) {
        tern_send_start(context, &request->op, rank, mode == MCA_PML_BASE_SEND_SYNCHRONOUS);
    } else {
        tern_lane_finish(context->lane, &request->op, TERN_NO_MEMORY);
    }
}

TERN_INLINE void tern_start_receive(tern_request_t *request, tern_context_t *context,
                                    tern_buffer_t buffer, int rank, int tag)
{
    request->op.match.key = tern_key(rank, tag);
    if (TERN_UNLIKELY(!tern_op_set_buffer(&request->op, buffer, false))) {
        tern_lane_finish(context->lane, &request->op, TERN_NO_MEMORY);
    } else {
        tern_receive_start(context, &request->op);
    }
}

/* The queues that a receive can be posted to with no further ado, or NULL. The lane has not failed.
 */
TERN_INLINE tern_queues_t *tern_plain_receive_queues(tern_context_t *context, tern_buffer_t buffer,
                                                     int tag)
{
    tern_queues_t *queues = tern_context_queues(context, tern_key(0, tag));
    return TERN_LIKELY(tern_buffer_is_dense(buffer) && tern_early_is_empty(&queues->early)) ? queues
                                                                                            : NULL;
}

TERN_INLINE void tern_start_plain_receive(tern_request_t *request, tern_queues_t *queues,
                                          tern_buffer_t buffer, int rank, int tag)
{
    request->op.match.key = tern_key(rank, tag);
    tern_op_set_block(&request->op, buffer);
    tern_receive_post(queues, &request->op);
}

_Static_assert(MPI_ANY_SOURCE == TERN_ANY && MPI_ANY_TAG == TERN_ANY,
               "wildcards pass straight into keys");

#endif
