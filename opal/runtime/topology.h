/* What hwloc knows about this node. A NULL topology gives the answers for a typical one. */
#ifndef TERN_TOPOLOGY_H
#define TERN_TOPOLOGY_H

#include <stddef.h>

struct hwloc_topology;

/* One core's first-level data cache. */
size_t tern_topology_l1_bytes(struct hwloc_topology *topology);
/* One core's share of its second-level cache. */
size_t tern_topology_l2_bytes(struct hwloc_topology *topology);

/* All of the last-level caches together, and the size of one. */
size_t tern_topology_shared_cache_bytes(struct hwloc_topology *topology);
size_t tern_topology_last_cache_bytes(struct hwloc_topology *topology);

#endif
