/* IP addresses of both families in one form: IPv6, with IPv4 mapped into it. */
#ifndef TERN_UDP_IP_H
#define TERN_UDP_IP_H

#include "opal/class/compiler.h"

#include <netinet/in.h>
#include <string.h>

enum {
    TERN_IP_BITS = 128,
    TERN_IPV4_PREFIX_BITS = 96, /* that mapping puts in front */
};

typedef union tern_sockaddr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} tern_sockaddr_t;

/* Where a datagram goes, or where it came from. */
typedef struct tern_udp_target {
    struct in6_addr ip;
    uint32_t interface; /* by which it must leave; 0 lets the routing table choose */
    uint16_t port;      /* in network order */
} tern_udp_target_t;

typedef struct tern_ip_text {
    char text[INET6_ADDRSTRLEN];
} tern_ip_text_t;

static inline bool tern_ip_is_v4(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip);
}

static inline bool tern_ip_equal(const struct in6_addr *a, const struct in6_addr *b)
{
    return !memcmp(a, b, sizeof *a);
}

struct in6_addr tern_ip_from_v4(struct in_addr v4);
bool tern_ip_share_prefix(const struct in6_addr *a, const struct in6_addr *b, unsigned bits);
/* Reads "ADDRESS/BITS". False if that is not what the text is. */
bool tern_ip_parse_subnet(const char *text, struct in6_addr *ip, unsigned *bits);
tern_ip_text_t tern_ip_text(const struct in6_addr *ip);
/* The largest datagram to `ip` that fits the MTU. */
size_t tern_ip_datagram_bytes(const struct in6_addr *ip, size_t mtu);

tern_udp_target_t tern_udp_target_of(const tern_sockaddr_t *address);
/* Returns the length of the address. */
socklen_t tern_udp_target_address(const tern_udp_target_t *target, tern_sockaddr_t *address);

#endif
