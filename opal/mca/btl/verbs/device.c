#include "opal/mca/btl/verbs/device.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <hwloc/openfabrics-verbs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The valid entries of all of a device's GID tables. The kernel fills under 64 KiB at once. */
    MOST_GIDS = UINT16_MAX / sizeof(struct ibv_gid_entry)
};

typedef struct search {
    const tern_value_t *settings;
    struct hwloc_topology *topology;
    struct ibv_gid_entry *gids;
    tern_verbs_device_t *best; /* has a context once anything is usable */
    tern_reason_t refusals;
} search_t;

bool tern_verbs_finds_fabric_hardware(const char *root)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/{dev/{hfi1_,cxi}[0-9]*,sys/bus/pci/drivers/efa/*:*}",
             root);
    glob_t devices = {0};
    const int status = glob(pattern, GLOB_BRACE, NULL, &devices);
    globfree(&devices);
    return status == 0;
}

static bool is_near(hwloc_topology_t topology, struct ibv_device *device)
{
    hwloc_bitmap_t own = hwloc_bitmap_alloc();
    hwloc_bitmap_t its = hwloc_bitmap_alloc();
    const bool near =
        topology && own && its && !hwloc_get_cpubind(topology, own, HWLOC_CPUBIND_THREAD) &&
        !hwloc_ibv_get_device_cpuset(topology, device, its) && hwloc_bitmap_intersects(own, its);
    hwloc_bitmap_free(own);
    hwloc_bitmap_free(its);
    return near;
}

static bool choose_gid(const search_t *search, struct ibv_context *context,
                       tern_verbs_outlet_t *outlet)
{
    const int64_t wanted = search->settings[TERN_VERBS_GID_INDEX].integer;
    const ssize_t count = ibv_query_gid_table(context, search->gids, MOST_GIDS, 0);
    bool found = false;
    for (ssize_t i = 0; i < count; i++) {
        const struct ibv_gid_entry *entry = &search->gids[i];
        const tern_verbs_network_t network = tern_verbs_network_of(entry);
        if (entry->port_num != outlet->port || entry->gid_index > UINT8_MAX ||
            (wanted >= 0 && entry->gid_index != wanted) ||
            (found && network <= outlet->site.network))
            continue;
        found = true;
        outlet->gid_index = (uint8_t)entry->gid_index;
        outlet->site.network = network;
        memcpy(outlet->site.gid, entry->gid.raw, sizeof outlet->site.gid);
    }
    return found;
}

/* A port may be both a limited and a full member of a partition; the full entry is the larger. */
static bool choose_pkey(const search_t *search, struct ibv_context *context, int table_length,
                        tern_verbs_outlet_t *outlet)
{
    const int64_t wanted = search->settings[TERN_VERBS_PKEY].integer & TERN_VERBS_PARTITION_BITS;
    __be16 entry;
    for (int i = 0; i < (wanted ? table_length : 1); i++) {
        const uint16_t pkey = ibv_query_pkey(context, outlet->port, i, &entry) ? 0 : be16toh(entry);
        if ((!wanted || (pkey & TERN_VERBS_PARTITION_BITS) == wanted) && pkey > outlet->site.pkey) {
            outlet->site.pkey = pkey;
            outlet->pkey_index = (uint16_t)i;
        }
    }
    return outlet->site.pkey & TERN_VERBS_PARTITION_BITS;
}

/* Fills in the rest of the outlet, or returns why its port is of no use. */
static const char *examine_port(const search_t *search, tern_verbs_device_t *candidate)
{
    tern_verbs_outlet_t *outlet = &candidate->outlet;
    struct ibv_port_attr port;
    if (ibv_query_port(candidate->context, outlet->port, &port) || port.state != IBV_PORT_ACTIVE)
        return "is not active";
    outlet->site.mtu_bytes = (uint16_t)(128 << tern_min(port.active_mtu, IBV_MTU_4096));
    if (outlet->site.mtu_bytes < TERN_VERBS_MIN_MTU)
        return "has an MTU under 512 bytes";
    if (!choose_gid(search, candidate->context, outlet))
        return "has no GID that btl_verbs_gid_index allows";
    if (!choose_pkey(search, candidate->context, port.pkey_tbl_len, outlet))
        return "has no P_Key that btl_verbs_pkey allows";
    const bool is_infiniband = outlet->site.network == TERN_VERBS_INFINIBAND;
    outlet->site.lid = is_infiniband ? port.lid : 0;
    outlet->site.needs_global_header = !is_infiniband || port.flags & IBV_QPF_GRH_REQUIRED;
    outlet->megabits = tern_verbs_megabits(&port);
    candidate->max_transfer_bytes = tern_min(port.max_msg_sz, TERN_GIB);
    return NULL;
}

static void examine_ports(search_t *search, tern_verbs_device_t *candidate)
{
    const tern_value_t *settings = search->settings;
    const char *name = tern_verbs_device_name(candidate);
    const unsigned wanted = (unsigned)settings[TERN_VERBS_PORT].integer;
    const bool near = is_near(search->topology, candidate->context->device);
    if (wanted > candidate->limits.phys_port_cnt)
        tern_reason_add(&search->refusals, "%s has no port %u (btl_verbs_port)", name, wanted);
    for (unsigned port = 1; port <= candidate->limits.phys_port_cnt; port++) {
        if (wanted && port != wanted)
            continue;
        candidate->outlet = (tern_verbs_outlet_t){
            .port = (uint8_t)port,
            .service_level = (uint8_t)settings[TERN_VERBS_SERVICE_LEVEL].integer,
            .traffic_class = (uint8_t)settings[TERN_VERBS_TRAFFIC_CLASS].integer,
            .is_near = near,
        };
        tern_verbs_device_t *best = search->best;
        const char *refusal = examine_port(search, candidate);
        if (refusal) {
            tern_reason_add(&search->refusals, "port %u of %s %s", port, name, refusal);
        } else if (!best->context ||
                   tern_verbs_outlet_is_better(&candidate->outlet, &best->outlet)) {
            if (best->context != candidate->context)
                tern_verbs_device_close(best);
            *best = *candidate;
        }
    }
}

static void examine_device(search_t *search, struct ibv_device *device)
{
    const char *name = ibv_get_device_name(device);
    const char *wanted = search->settings[TERN_VERBS_DEVICE].text;
    if (wanted && *wanted && strcmp(wanted, name) != 0) {
        tern_reason_add(&search->refusals, "%s is not '%s' (btl_verbs_device)", name, wanted);
        return;
    }
    if (device->transport_type != IBV_TRANSPORT_IB) {
        tern_reason_add(&search->refusals, "%s is neither InfiniBand nor RoCE", name);
        return;
    }
    tern_verbs_device_t candidate = {.context = ibv_open_device(device)};
    const int error =
        candidate.context ? ibv_query_device(candidate.context, &candidate.limits) : errno;
    if (error || !candidate.context)
        tern_reason_add(&search->refusals, "cannot open %s: %s", name, strerror(error));
    else
        examine_ports(search, &candidate);
    if (candidate.context != search->best->context)
        tern_verbs_device_close(&candidate);
}

static void choose(search_t *search, struct ibv_device **devices)
{
    search->gids = calloc(MOST_GIDS, sizeof *search->gids);
    if (!search->gids)
        tern_reason_add(&search->refusals, "out of memory");
    for (; search->gids && *devices; devices++)
        examine_device(search, *devices);
    free(search->gids);
}

bool tern_verbs_device_open(tern_verbs_device_t *device, const tern_value_t *settings,
                            struct hwloc_topology *topology, tern_reason_t *why)
{
    search_t search = {.settings = settings, .topology = topology, .best = device};
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (devices && *devices)
        choose(&search, devices);
    else
        tern_reason_add(&search.refusals, "this host has no RDMA device; ibv_devices lists them");
    if (devices)
        ibv_free_device_list(devices);
    if (!device->context) {
        tern_reason_add(why, "%s", search.refusals.text);
        return false;
    }

    /* Without the kernel's help, only this keeps a fork from parting the device from its queues.
     * It changes every library's registrations for good, so it waits until a port is chosen. */
    const enum ibv_fork_status fork_status = ibv_is_fork_initialized();
    if (fork_status == IBV_FORK_DISABLED)
        ibv_fork_init();
    device->survives_fork = fork_status == IBV_FORK_UNNEEDED;

    device->domain = ibv_alloc_pd(device->context);
    device->channel = device->domain ? ibv_create_comp_channel(device->context) : NULL;
    if (device->channel && !fcntl(device->channel->fd, F_SETFL, O_NONBLOCK) &&
        !fcntl(device->context->async_fd, F_SETFL, O_NONBLOCK))
        return true;
    tern_reason_add(why, "cannot set up %s: %s", tern_verbs_device_name(device), strerror(errno));
    return false;
}

void tern_verbs_device_close(tern_verbs_device_t *device)
{
    if (device->channel)
        ibv_destroy_comp_channel(device->channel);
    if (device->domain)
        ibv_dealloc_pd(device->domain);
    if (device->context)
        ibv_close_device(device->context);
}

bool tern_verbs_modify(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask)
{
    errno = ibv_modify_qp(qp, attributes, IBV_QP_STATE | mask);
    return !errno;
}

bool tern_verbs_cq_open(tern_verbs_cq_t *cq, const tern_verbs_device_t *device, size_t entries)
{
    *cq = (tern_verbs_cq_t){ibv_create_cq(device->context, (int)entries, cq, device->channel, 0),
                            false};
    return cq->handle != NULL;
}

void tern_verbs_cq_close(tern_verbs_cq_t *cq)
{
    if (cq->handle)
        ibv_destroy_cq(cq->handle);
    cq->handle = NULL;
}

bool tern_verbs_cq_arm(tern_verbs_cq_t *cq)
{
    if (!cq->handle || cq->is_armed)
        return false;
    cq->is_armed = ibv_req_notify_cq(cq->handle, 0) == 0;
    return cq->is_armed;
}

void tern_verbs_take_wakeups(const tern_verbs_device_t *device)
{
    struct ibv_cq *handle;
    for (void *cq; ibv_get_cq_event(device->channel, &handle, &cq) == 0;) {
        ((tern_verbs_cq_t *)cq)->is_armed = false;
        ibv_ack_cq_events(handle, 1);
    }
}
