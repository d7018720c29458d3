/* This host's addresses, and which of them the user allows. */
#ifndef TERN_UDP_INTERFACES_H
#define TERN_UDP_INTERFACES_H

#include "opal/mca/btl/udp/wire.h"

#include <net/if.h>

typedef struct tern_udp_local {
    tern_udp_address_t address;
    char name[IF_NAMESIZE];
    uint32_t index;
    uint32_t megabits; /* 0 until measured, and when the driver does not say */
    bool is_loopback;
    bool is_usable; /* between hosts */
} tern_udp_local_t;

/* Usable addresses come first, the best of them at the front. */
typedef struct tern_udp_interfaces {
    tern_udp_local_t *locals;
    size_t count;
    size_t usable_count;
    bool include_matched;
    bool is_measured;
} tern_udp_interfaces_t;

/* `fd` is any socket. False, with the reason, if a list is malformed or the system will not say. */
bool tern_udp_interfaces_find(tern_udp_interfaces_t *interfaces, int fd,
                              const tern_value_t *settings, struct hwloc_topology *topology,
                              tern_reason_t *why);
void tern_udp_interfaces_free(tern_udp_interfaces_t *interfaces);
/* NULL if the address is not this host's. */
const tern_udp_local_t *tern_udp_interfaces_lookup(const tern_udp_interfaces_t *interfaces,
                                                   const struct in6_addr *ip);
/* Reads the usable links' speeds, once. Some drivers take milliseconds, so it is not done at start.
 */
void tern_udp_interfaces_measure(tern_udp_interfaces_t *interfaces);
/* Equal in two processes exactly when they share a host name and a network namespace. */
uint64_t tern_udp_network_stack(const char *host_name);

#endif
