#include "opal/mca/btl/registry.h"

#include "opal/mca/btl/fabric/params.h"
#include "opal/mca/btl/shm/params.h"
#include "opal/mca/btl/udp/params.h"
#include "opal/mca/btl/verbs/params.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

const tern_param_table_t *const tern_transports[] = {
    &tern_shm_params, &tern_verbs_params, &tern_fabric_params, &tern_udp_params, NULL,
};

const tern_param_table_t *tern_transport_named(const char *name)
{
    const tern_param_table_t *const *transport = tern_transports;
    while (*transport && strcmp((*transport)->component, name) != 0)
        transport++;
    return *transport;
}

static void *open_object(const char *name, int flags)
{
    Dl_info library;
    dladdr(tern_transports, &library);
    const char *slash = strrchr(library.dli_fname, '/');
    char file[PATH_MAX];
    (void)snprintf(file, sizeof file, "%.*stern_btl_%s.so",
                   slash ? (int)(slash + 1 - library.dli_fname) : 0, library.dli_fname, name);
    /* Never unloaded: a transport's libraries may have left threads or exit handlers. */
    return dlopen(file, RTLD_NOW | RTLD_LOCAL | flags);
}

bool tern_transport_is_loaded(const char *name)
{
    return open_object(name, RTLD_NOLOAD) != NULL;
}

tern_port_open_t *tern_transport_load(const char *name, tern_reason_t *why)
{
    char symbol[64];
    (void)snprintf(symbol, sizeof symbol, "tern_btl_%s_open", name);
    void *object = open_object(name, 0);
    tern_port_open_t *open_port = object ? (tern_port_open_t *)dlsym(object, symbol) : NULL;
    if (!open_port)
        tern_reason_add(why, "%s", dlerror());
    return open_port;
}

tern_port_t *tern_transport_open(const tern_param_table_t *transport, const tern_port_host_t *host,
                                 const tern_value_t *settings, tern_reason_t *why)
{
    tern_port_open_t *open_port = tern_transport_load(transport->component, why);
    tern_port_t *port = open_port ? open_port(host, settings, why) : NULL;
    if (port)
        port->transport = transport->component;
    return port;
}
