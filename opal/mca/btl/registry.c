#include "opal/mca/btl/registry.h"

#include "opal/mca/btl/shm/params.h"
#include "opal/mca/btl/udp/params.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const tern_param_table_t *const tern_transports[] = {
    &tern_shm_params,
    &tern_udp_params,
    NULL,
};

const tern_param_table_t *tern_transport_named(const char *name)
{
    const tern_param_table_t *const *transport = tern_transports;
    while (*transport && strcmp((*transport)->component, name) != 0)
        transport++;
    return *transport;
}

tern_port_t *tern_transport_open(const tern_param_table_t *transport, const tern_port_host_t *host,
                                 const tern_value_t *settings, tern_reason_t *why)
{
    char file[64];
    char symbol[64];
    (void)snprintf(file, sizeof file, "tern_btl_%s.so", transport->component);
    (void)snprintf(symbol, sizeof symbol, "tern_btl_%s_open", transport->component);

    /* Never unloaded: a transport's libraries may have left threads or exit handlers. */
    void *object = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    tern_port_open_t *open_port = object ? (tern_port_open_t *)dlsym(object, symbol) : NULL;
    if (!open_port) {
        tern_reason_add(why, "%s", dlerror());
        return NULL;
    }
    tern_port_t *port = open_port(host, settings, why);
    if (port)
        port->transport = transport->component;
    return port;
}
