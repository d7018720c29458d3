#include "opal/mca/btl/udp/paths.h"

#include <unistd.h>

typedef struct ranking {
    const tern_udp_interfaces_t *interfaces;
    uint16_t port;
    size_t most_mtu;
    size_t count;
    tern_udp_path_t *paths;
    uint64_t merits[TERN_UDP_MAX_PATHS];
} ranking_t;

static bool is_on_link(const tern_udp_local_t *local, const tern_udp_address_t *remote)
{
    return tern_ip_share_prefix(&local->address.ip, &remote->ip, local->address.prefix_bits);
}

/* In falling weight: no router between the ends, a fast link, NICs near the ranks, IPv4. */
static uint64_t merit_of(const tern_udp_local_t *local, const tern_udp_address_t *remote)
{
    bool is_direct = is_on_link(local, remote) && !IN6_IS_ADDR_LINKLOCAL(&remote->ip);
    unsigned nearness = 2 * !local->address.is_far + !remote->is_far;
    return (uint64_t)is_direct << 48 | (uint64_t)local->megabits << 8 | nearness << 1 |
           tern_ip_is_v4(&remote->ip);
}

static void add(ranking_t *ranking, const tern_udp_local_t *local, const tern_udp_address_t *remote,
                uint32_t interface, size_t mtu)
{
    uint64_t merit = merit_of(local, remote);
    size_t at = ranking->count;
    for (; at && ranking->merits[at - 1] < merit; at--) {
        if (at < TERN_UDP_MAX_PATHS) {
            ranking->merits[at] = ranking->merits[at - 1];
            ranking->paths[at] = ranking->paths[at - 1];
        }
    }
    if (at == TERN_UDP_MAX_PATHS)
        return;
    mtu = tern_min(tern_min(mtu, remote->mtu), ranking->most_mtu);
    ranking->count = tern_min(ranking->count + 1, TERN_UDP_MAX_PATHS);
    ranking->merits[at] = merit;
    ranking->paths[at] = (tern_udp_path_t){
        .target = {remote->ip, interface, ranking->port},
        .datagram_bytes = (uint16_t)tern_ip_datagram_bytes(&remote->ip, mtu),
    };
}

/* The address that the routing table would send from, and the route's MTU; NULL without a route.
 * Connecting a datagram socket looks both up and sends nothing. */
static const tern_udp_local_t *route_to(const ranking_t *ranking, const struct in6_addr *ip,
                                        size_t *mtu)
{
    tern_sockaddr_t address;
    socklen_t length =
        tern_udp_target_address(&(tern_udp_target_t){.ip = *ip, .port = ranking->port}, &address);
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return NULL;
    int route_mtu = 0;
    socklen_t mtu_length = sizeof route_mtu;
    bool is_v4 = tern_ip_is_v4(ip);
    bool is_routed = !connect(fd, &address.any, length) &&
                     !getsockname(fd, &address.any, &length) &&
                     !getsockopt(fd, is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? IP_MTU : IPV6_MTU,
                                 &route_mtu, &mtu_length);
    close(fd);
    *mtu = (size_t)route_mtu;
    struct in6_addr source = tern_udp_target_of(&address).ip;
    return is_routed ? tern_udp_interfaces_lookup(ranking->interfaces, &source) : NULL;
}

static void add_routed(ranking_t *ranking, const tern_udp_address_t *remote)
{
    size_t mtu;
    const tern_udp_local_t *routed = route_to(ranking, &remote->ip, &mtu);
    if (routed && routed->is_usable)
        add(ranking, routed, remote, 0, mtu);

    /* Other NICs on the peer's subnet, which the routing table would never choose. */
    for (size_t i = 0; i < ranking->interfaces->usable_count; i++) {
        const tern_udp_local_t *local = &ranking->interfaces->locals[i];
        bool is_covered = routed && routed->is_usable && routed->index == local->index;
        if (!is_covered && is_on_link(local, remote))
            add(ranking, local, remote, local->index, local->address.mtu);
    }
}

static void add_loopback(ranking_t *ranking)
{
    struct in6_addr ip = tern_ip_from_v4((struct in_addr){htonl(INADDR_LOOPBACK)});
    const tern_udp_local_t *local = tern_udp_interfaces_lookup(ranking->interfaces, &ip);
    if (local)
        add(ranking, local, &local->address, 0, local->address.mtu);
}

size_t tern_udp_paths_find(const tern_udp_interfaces_t *interfaces, const tern_udp_card_t *own,
                           const tern_udp_card_t *peer, size_t most_mtu, tern_udp_path_t *paths)
{
    ranking_t ranking = {
        .interfaces = interfaces, .port = peer->port, .most_mtu = most_mtu, .paths = paths};
    bool may_be_here = peer->network_stack == own->network_stack;
    for (size_t i = 0; peer->network_stack != own->network_stack && i < peer->address_count; i++) {
        /* An address that both hosts have, like docker0's, leads back here. */
        if (tern_udp_interfaces_lookup(interfaces, &peer->addresses[i].ip))
            may_be_here = true;
        else
            add_routed(&ranking, &peer->addresses[i]);
    }
    /* Containers on the host's network differ in name, and in nothing else. */
    if (may_be_here && !ranking.count)
        add_loopback(&ranking);
    return ranking.count;
}
