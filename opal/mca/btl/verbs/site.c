#include "opal/mca/btl/verbs/site.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum {
    SUBNET_PREFIX_BYTES = 8,
    /* On RoCE v2 this is the IP time to live, so it has to outlast routers. */
    HOP_LIMIT = 64,
};

tern_verbs_network_t tern_verbs_network_of(const struct ibv_gid_entry *entry)
{
    struct in6_addr address;
    memcpy(&address, entry->gid.raw, sizeof address);
    if (entry->gid_type == IBV_GID_TYPE_IB)
        return TERN_VERBS_INFINIBAND;
    if (entry->gid_type == IBV_GID_TYPE_ROCE_V1)
        return TERN_VERBS_ROCE_V1;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return TERN_VERBS_ROCE_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(&address) ? TERN_VERBS_ROCE_LINK_LOCAL : TERN_VERBS_ROCE_IPV6;
}

/* Widths and speeds are reported as one bit each. */
static unsigned by_bit(const unsigned *values, size_t count, unsigned bit)
{
    return values[tern_min(tern_log2_ceil(bit), count - 1)];
}

unsigned tern_verbs_megabits(const struct ibv_port_attr *port)
{
    static const unsigned LANES[] = {1, 4, 8, 12, 2};
    static const unsigned LANE_MEGABITS[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
    return by_bit(LANES, TERN_COUNT(LANES), port->active_width) *
           by_bit(LANE_MEGABITS, TERN_COUNT(LANE_MEGABITS), port->active_speed);
}

/* Nearness comes last, so that the ranks of a job agree on the network. */
bool tern_verbs_outlet_is_better(const tern_verbs_outlet_t *a, const tern_verbs_outlet_t *b)
{
    if (a->site.network != b->site.network)
        return a->site.network > b->site.network;
    if (a->megabits != b->megabits)
        return a->megabits > b->megabits;
    return a->is_near && !b->is_near;
}

const char *tern_verbs_sites_conflict(const tern_verbs_site_t *a, const tern_verbs_site_t *b)
{
    if (a->network != b->network)
        return "they are on different kinds of network; set btl_verbs_device and "
               "btl_verbs_gid_index";
    if (a->network == TERN_VERBS_INFINIBAND && memcmp(a->gid, b->gid, SUBNET_PREFIX_BYTES) != 0)
        return "they are on different subnets; set btl_verbs_device and btl_verbs_port";
    if ((a->pkey ^ b->pkey) & TERN_VERBS_PARTITION_BITS)
        return "they are in different partitions; set btl_verbs_pkey";
    if ((a->pkey | b->pkey) <= TERN_VERBS_PARTITION_BITS)
        return "neither is a full member of the partition; set btl_verbs_pkey";
    return NULL;
}

struct ibv_ah_attr tern_verbs_path(const tern_verbs_outlet_t *from, const tern_verbs_site_t *to)
{
    struct ibv_ah_attr path = {.dlid = to->lid, .sl = from->service_level, .port_num = from->port};
    if (from->site.needs_global_header || to->needs_global_header) {
        path.is_global = 1;
        path.grh.sgid_index = from->gid_index;
        path.grh.hop_limit = HOP_LIMIT;
        path.grh.traffic_class = from->traffic_class;
        memcpy(path.grh.dgid.raw, to->gid, sizeof to->gid);
    }
    return path;
}

tern_verbs_site_text_t tern_verbs_site_text(const tern_verbs_site_t *site)
{
    char gid[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, site->gid, gid, sizeof gid);
    tern_verbs_site_text_t out;
    if (site->network == TERN_VERBS_INFINIBAND)
        snprintf(out.text, sizeof out.text, "InfiniBand LID %u, GID %s, P_Key %#x", site->lid, gid,
                 site->pkey);
    else
        snprintf(out.text, sizeof out.text, "RoCE v%d GID %s",
                 site->network == TERN_VERBS_ROCE_V1 ? 1 : 2, gid);
    return out;
}
