/* Probes, and matched probes. */
#include "ompi/mca/pml/tern/start.h"
#include "ompi/mca/pml/tern/wait.h"

/* A test gives up after this many busy polls, in case other messages never stop coming. */
enum {
    MAX_POLLS = 1024
};

typedef struct probe {
    ompi_communicator_t *comm;
    uint64_t key;
    ompi_status_public_t *status;
    ompi_message_t **message; /* NULL to leave the message where it is */
    int error;
} probe_t;

static bool take_message(probe_t *probe, tern_fragment_t *fragment)
{
    ompi_message_t *message = ompi_message_alloc();
    if (!message) {
        tern_log(&tern_pml.log, TERN_LOG_ALWAYS, "out of memory for a probed message");
        probe->error = MPI_ERR_NO_MEM;
        return false;
    }
    tern_fragment_dequeue(fragment);
    OBJ_RETAIN(probe->comm);
    message->comm = probe->comm;
    message->req_ptr = fragment;
    message->peer = tern_key_source(fragment->early.key);
    message->count = fragment->inbound.total_bytes;
    *probe->message = message;
    return true;
}

/* One look at what has arrived. */
static bool look(probe_t *probe)
{
    tern_context_t *context = tern_pml_context(probe->comm);
    tern_lock_enter(&context->lane->lock);
    tern_fragment_t *fragment = tern_receive_probe(context, probe->key);
    const bool found = fragment && (!probe->message || take_message(probe, fragment));
    if (found && probe->status != MPI_STATUS_IGNORE) {
        probe->status->MPI_SOURCE = tern_key_source(fragment->early.key);
        probe->status->MPI_TAG = tern_key_tag(fragment->early.key);
        probe->status->_ucount = fragment->inbound.total_bytes;
        probe->status->_cancelled = false;
    } else if (!fragment) {
        probe->error = tern_mpi_error(context->lane->failure);
    }
    tern_lock_leave(&context->lane->lock);
    return found;
}

/* Finds a message that is already on its way in, however many are ahead of it. */
static int test(probe_t probe, int *found)
{
    tern_lane_t *lane = tern_pml_context(probe.comm)->lane;
    *found = look(&probe);
    for (int polls = 0;
         !*found && probe.error == MPI_SUCCESS && polls < MAX_POLLS && tern_progress_lane(lane);
         polls++) {
        *found = look(&probe);
    }
    if (!*found) {
        opal_progress();
        if (probe.message) {
            *probe.message = MPI_MESSAGE_NULL;
        }
    }
    return probe.error;
}

static int block(probe_t probe)
{
    tern_lane_t *lane = tern_pml_context(probe.comm)->lane;
    tern_waiter_t waiter = {0};
    while (!look(&probe) && probe.error == MPI_SUCCESS) {
        tern_wait_pace(&waiter, lane, tern_progress_lane(lane), NULL);
    }
    return probe.error;
}

int tern_pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *found,
                    ompi_status_public_t *status)
{
    return test((probe_t){comm, tern_key(rank, tag), status, NULL, MPI_SUCCESS}, found);
}

int tern_pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    return block((probe_t){comm, tern_key(rank, tag), status, NULL, MPI_SUCCESS});
}

int tern_pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *found,
                     ompi_message_t **message, ompi_status_public_t *status)
{
    return test((probe_t){comm, tern_key(rank, tag), status, message, MPI_SUCCESS}, found);
}

int tern_pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                    ompi_status_public_t *status)
{
    return block((probe_t){comm, tern_key(rank, tag), status, message, MPI_SUCCESS});
}
