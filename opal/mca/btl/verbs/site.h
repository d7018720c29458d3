/* Network addresses: which can talk, which is best, and how to get from one to another. */
#ifndef TERN_VERBS_SITE_H
#define TERN_VERBS_SITE_H

#include "opal/mca/btl/verbs/wire.h"

#include <infiniband/verbs.h>

/* One way for this process onto a network. */
typedef struct tern_verbs_outlet {
    tern_verbs_site_t site;
    uint8_t port;
    uint8_t gid_index;
    uint16_t pkey_index;
    uint8_t service_level;
    uint8_t traffic_class;
    bool is_near;
    unsigned megabits; /* per second */
} tern_verbs_outlet_t;

typedef struct tern_verbs_site_text {
    char text[128];
} tern_verbs_site_text_t;

tern_verbs_network_t tern_verbs_network_of(const struct ibv_gid_entry *entry);
unsigned tern_verbs_megabits(const struct ibv_port_attr *port);
bool tern_verbs_outlet_is_better(const tern_verbs_outlet_t *a, const tern_verbs_outlet_t *b);

/* Why the two cannot talk, and the remedy; NULL if their addresses do not rule it out. */
const char *tern_verbs_sites_conflict(const tern_verbs_site_t *a, const tern_verbs_site_t *b);
struct ibv_ah_attr tern_verbs_path(const tern_verbs_outlet_t *from, const tern_verbs_site_t *to);
tern_verbs_site_text_t tern_verbs_site_text(const tern_verbs_site_t *site);

static inline size_t tern_verbs_path_mtu(const tern_verbs_site_t *a, const tern_verbs_site_t *b)
{
    return tern_min(a->mtu_bytes, b->mtu_bytes);
}

#endif
