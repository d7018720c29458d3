/* The PML component's state, and the entries of its module. */
#ifndef TERN_PML_H
#define TERN_PML_H

#include "ompi/mca/pml/tern/release.h"

#include "ompi/engine/context.h"
#include "ompi/engine/helper.h"
#include "ompi/engine/params.h"

typedef struct tern_pml {
    bool threaded; /* MPI_THREAD_MULTIPLE */
    /* Counts requests that have ended in an error, so that a waiter knows when to look for one. */
    atomic_uint failed_requests;
    /* Above 0 while other processes or threads are found to want this core. Relaxed, and only a
     * hint. */
    atomic_int crowding;
    uint32_t completions; /* counted only without threads */
    unsigned lane_count;
    tern_lane_t *lanes[TERN_MAX_LANES];
    _Atomic(tern_helper_t *) helper;
    atomic_size_t extra_allowances;
    tern_log_t log;
    tern_value_t settings[TERN_ENGINE_PARAM_COUNT];
} tern_pml_t;

#pragma GCC visibility push(hidden)

extern tern_pml_t tern_pml;
extern mca_pml_base_module_t tern_pml_module;

static inline tern_context_t *tern_pml_context(const ompi_communicator_t *comm)
{
    return (tern_context_t *)comm->c_pml_comm;
}

/* lanes.c: opens the transports, publishes their addresses and starts the helper thread. */
bool tern_pml_open_lanes(tern_reason_t *why);
/* Also after a failed open. */
void tern_pml_close_lanes(void);

/* alloc_mem.c */
void tern_alloc_mem_install(void);
void tern_alloc_mem_uninstall(void);

/* send.c */
int tern_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm);
int tern_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                   ompi_request_t **handle);

int tern_pml_isend_threaded(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                            int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                            ompi_request_t **handle);

/* receive.c */
int tern_pml_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                  ompi_communicator_t *comm, ompi_status_public_t *status);
int tern_pml_irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   ompi_communicator_t *comm, ompi_request_t **handle);
int tern_pml_irecv_threaded(void *address, size_t count, ompi_datatype_t *datatype, int rank,
                            int tag, ompi_communicator_t *comm, ompi_request_t **handle);
int tern_pml_mrecv(void *address, size_t count, ompi_datatype_t *datatype, ompi_message_t **message,
                   ompi_status_public_t *status);
int tern_pml_imrecv(void *address, size_t count, ompi_datatype_t *datatype,
                    ompi_message_t **message, ompi_request_t **handle);

/* persistent.c */
int tern_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                        int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                        ompi_request_t **handle);
int tern_pml_irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                        ompi_communicator_t *comm, ompi_request_t **handle);
int tern_pml_start(size_t count, ompi_request_t **handles);

/* probe.c */
int tern_pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *found,
                    ompi_status_public_t *status);
int tern_pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status);
int tern_pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *found,
                     ompi_message_t **message, ompi_status_public_t *status);
int tern_pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                    ompi_status_public_t *status);

#pragma GCC visibility pop

#endif
