#include "opal/runtime/topology.h"

#include "opal/class/compiler.h"

#include <hwloc.h>

static size_t cache_bytes(hwloc_topology_t topology, hwloc_obj_type_t level, size_t typical)
{
    hwloc_obj_t cache = topology ? hwloc_get_obj_by_type(topology, level, 0) : NULL;
    if (!cache || !cache->attr->cache.size)
        return typical;
    int cores = hwloc_get_nbobjs_inside_cpuset_by_type(topology, cache->cpuset, HWLOC_OBJ_CORE);
    return cache->attr->cache.size / (size_t)(cores > 1 ? cores : 1);
}

size_t tern_topology_l1_bytes(hwloc_topology_t topology)
{
    return cache_bytes(topology, HWLOC_OBJ_L1CACHE, 32 * TERN_KIB);
}

size_t tern_topology_l2_bytes(hwloc_topology_t topology)
{
    return cache_bytes(topology, HWLOC_OBJ_L2CACHE, TERN_MIB);
}

size_t tern_topology_last_cache_bytes(hwloc_topology_t topology)
{
    hwloc_obj_t cache = topology ? hwloc_get_obj_by_type(topology, HWLOC_OBJ_L3CACHE, 0) : NULL;
    return cache && cache->attr->cache.size ? cache->attr->cache.size : 32 * TERN_MIB;
}

size_t tern_topology_shared_cache_bytes(hwloc_topology_t topology)
{
    int caches = topology ? hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_L3CACHE) : 0;
    return tern_topology_last_cache_bytes(topology) * (size_t)(caches > 1 ? caches : 1);
}
