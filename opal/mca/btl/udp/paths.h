/* The ways by which a peer might be reached, from its card and this host's routes. */
#ifndef TERN_UDP_PATHS_H
#define TERN_UDP_PATHS_H

#include "opal/mca/btl/udp/interfaces.h"
#include "opal/mca/btl/udp/ip.h"

enum {
    TERN_UDP_MAX_PATHS = 10
};

typedef struct tern_udp_path {
    tern_udp_target_t target;
    uint16_t datagram_bytes; /* the largest that both ends' interfaces and the route take */
    bool is_refused;         /* the last word from it was "port unreachable" */
} tern_udp_path_t;

/* Writes up to TERN_UDP_MAX_PATHS paths, best first, and returns their number. Sends nothing. */
size_t tern_udp_paths_find(const tern_udp_interfaces_t *interfaces, const tern_udp_card_t *own,
                           const tern_udp_card_t *peer, size_t most_mtu, tern_udp_path_t *paths);

#endif
