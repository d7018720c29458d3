/* Tern's transports, and loading them. */
#ifndef TERN_BTL_REGISTRY_H
#define TERN_BTL_REGISTRY_H

#include "opal/mca/btl/contract.h"

/* A transport is known by its parameter table, which lives here and not in the transport's own
 * object: listing parameters then needs none of the transport's libraries. Best first; ends in
 * NULL. */
extern const tern_param_table_t *const tern_transports[];

/* NULL if there is no such transport. */
const tern_param_table_t *tern_transport_named(const char *name);

/* Loads tern_btl_NAME.so from beside this library. NULL with the reason. */
tern_port_open_t *tern_transport_load(const char *name, tern_reason_t *why);
bool tern_transport_is_loaded(const char *name);

/* Loads a transport and opens a port. NULL with the reason. */
tern_port_t *tern_transport_open(const tern_param_table_t *transport, const tern_port_host_t *host,
                                 const tern_value_t *settings, tern_reason_t *why);

#endif
