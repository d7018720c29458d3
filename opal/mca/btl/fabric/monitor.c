/* Left alone, libfabric patches munmap and its like for its registration caches, over Open MPI's
 * patches, which then miss releases. So it is given a memory monitor that promises to watch
 * nothing: it patches nothing and caches nothing, and Tern's cache does that work. */
#include "opal/mca/btl/fabric/provider.h"

#include <pthread.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>

static int start(TERN_UNUSED struct fid_mem_monitor *monitor)
{
    return FI_SUCCESS;
}

static void stop(TERN_UNUSED struct fid_mem_monitor *monitor)
{
}

static int subscribe(TERN_UNUSED struct fid_mem_monitor *monitor, TERN_UNUSED const void *base,
                     TERN_UNUSED size_t bytes)
{
    return -FI_ENOSYS;
}

static void unsubscribe(TERN_UNUSED struct fid_mem_monitor *monitor, TERN_UNUSED const void *base,
                        TERN_UNUSED size_t bytes)
{
}

static bool is_valid(TERN_UNUSED struct fid_mem_monitor *monitor, TERN_UNUSED const void *base,
                     TERN_UNUSED size_t bytes)
{
    return false;
}

/* libfabric refuses when the process has chosen a monitor already, and then that one stays. */
static void install(void)
{
    static struct fi_ops_mem_monitor operations = {
        sizeof operations, start, stop, subscribe, unsubscribe, is_valid,
    };
    static struct fid_mem_monitor monitor = {.fid.fclass = FI_CLASS_MEM_MONITOR,
                                             .export_ops = &operations};
    static struct fid *caches;
    if (fi_open(FABRIC_API_VERSION, "mr_cache", NULL, 0, 0, &caches, NULL) == FI_SUCCESS)
        fi_import_fid(caches, &monitor.fid, 0);
}

void fabric_forbid_memory_hooks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}
