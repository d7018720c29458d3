#include "opal/mca/btl/udp/ip.h"

#include "opal/mca/btl/udp/wire.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    V4_WORD = 3,
    V4_HEADER_BYTES = 20 + 8,
    V6_HEADER_BYTES = 40 + 8,
};

struct in6_addr tern_ip_from_v4(struct in_addr v4)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), v4.s_addr}};
}

bool tern_ip_share_prefix(const struct in6_addr *a, const struct in6_addr *b, unsigned bits)
{
    unsigned whole = bits / 8;
    unsigned rest = bits % 8;
    return !memcmp(a, b, whole) &&
           (!rest || !((a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - rest)));
}

bool tern_ip_parse_subnet(const char *text, struct in6_addr *ip, unsigned *bits)
{
    const char *slash = strchr(text, '/');
    tern_ip_text_t address;
    if (!slash || slash - text >= INET6_ADDRSTRLEN || !isdigit((unsigned char)slash[1]))
        return false;
    snprintf(address.text, sizeof address.text, "%.*s", (int)(slash - text), text);

    struct in_addr v4;
    unsigned mapped_bits = 0;
    if (inet_pton(AF_INET, address.text, &v4) == 1) {
        *ip = tern_ip_from_v4(v4);
        mapped_bits = TERN_IPV4_PREFIX_BITS;
    } else if (inet_pton(AF_INET6, address.text, ip) != 1) {
        return false;
    }
    char *end;
    unsigned long given_bits = strtoul(slash + 1, &end, 10);
    *bits = mapped_bits + (unsigned)given_bits;
    return !*end && given_bits <= TERN_IP_BITS - mapped_bits;
}

tern_ip_text_t tern_ip_text(const struct in6_addr *ip)
{
    tern_ip_text_t shown;
    if (tern_ip_is_v4(ip))
        inet_ntop(AF_INET, &ip->s6_addr32[V4_WORD], shown.text, sizeof shown.text);
    else
        inet_ntop(AF_INET6, ip, shown.text, sizeof shown.text);
    return shown;
}

size_t tern_ip_datagram_bytes(const struct in6_addr *ip, size_t mtu)
{
    size_t headers = tern_ip_is_v4(ip) ? V4_HEADER_BYTES : V6_HEADER_BYTES;
    return tern_clamp(tern_max(mtu, headers) - headers, TERN_UDP_MIN_DATAGRAM,
                      TERN_UDP_MAX_DATAGRAM);
}

tern_udp_target_t tern_udp_target_of(const tern_sockaddr_t *address)
{
    if (address->any.sa_family == AF_INET)
        return (tern_udp_target_t){tern_ip_from_v4(address->v4.sin_addr), 0, address->v4.sin_port};
    const struct sockaddr_in6 *v6 = &address->v6;
    return (tern_udp_target_t){v6->sin6_addr, v6->sin6_scope_id, v6->sin6_port};
}

socklen_t tern_udp_target_address(const tern_udp_target_t *target, tern_sockaddr_t *address)
{
    if (tern_ip_is_v4(&target->ip)) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET,
                                           .sin_port = target->port,
                                           .sin_addr = {target->ip.s6_addr32[V4_WORD]}};
        return sizeof address->v4;
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                        .sin6_port = target->port,
                                        .sin6_addr = target->ip,
                                        .sin6_scope_id = target->interface};
    return sizeof address->v6;
}
