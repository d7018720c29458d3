/* The device of one lane: choosing and opening it, and what all its queues share. */
#ifndef TERN_VERBS_DEVICE_H
#define TERN_VERBS_DEVICE_H

#include "opal/mca/btl/verbs/params.h"
#include "opal/mca/btl/verbs/site.h"

typedef struct tern_verbs_counts {
    uint64_t work_requests; /* on send queues, as are the next two */
    uint64_t doorbells;
    uint64_t completions;
    uint64_t datagrams; /* the next four are kinds of work request */
    uint64_t reads;
    uint64_t writes;
    uint64_t staged_segments;
    uint64_t copied_bytes; /* by the processor, on their way out */
    uint64_t receives;
    uint64_t receive_doorbells;
    uint64_t received_bytes; /* in receive buffers */
} tern_verbs_counts_t;

typedef struct tern_verbs_device {
    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_comp_channel *channel;
    tern_verbs_counts_t counts;
    tern_verbs_outlet_t outlet;
    size_t max_transfer_bytes;
    bool survives_fork; /* the kernel gives a child copies of pinned pages */
    struct ibv_device_attr limits;
} tern_verbs_device_t;

/* A completion queue that can wake a sleeper on the device's channel. It must not move. */
typedef struct tern_verbs_cq {
    struct ibv_cq *handle;
    bool is_armed;
} tern_verbs_cq_t;

/* Whether /dev or /sys under `root` shows an Omni-Path, Slingshot or EFA device. */
bool tern_verbs_finds_fabric_hardware(const char *root);

/* Takes a zeroed device. Close it after a failure too. */
bool tern_verbs_device_open(tern_verbs_device_t *device, const tern_value_t *settings,
                            struct hwloc_topology *topology, tern_reason_t *why);
void tern_verbs_device_close(tern_verbs_device_t *device);

static inline const char *tern_verbs_device_name(const tern_verbs_device_t *device)
{
    return ibv_get_device_name(device->context->device);
}

/* Moves a queue pair to another state, with the attributes in `mask`. False with errno set. */
bool tern_verbs_modify(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask);

/* False with errno set. */
bool tern_verbs_cq_open(tern_verbs_cq_t *cq, const tern_verbs_device_t *device, size_t entries);
void tern_verbs_cq_close(tern_verbs_cq_t *cq);
/* True if it was not armed before: what came until now wakes nobody, so poll once more. */
bool tern_verbs_cq_arm(tern_verbs_cq_t *cq);
/* Empties the channel. The queues that have woken it are no longer armed. */
void tern_verbs_take_wakeups(const tern_verbs_device_t *device);

#endif
