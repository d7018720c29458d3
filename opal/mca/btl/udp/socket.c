#include "opal/mca/btl/udp/socket.h"

#include "opal/mca/btl/udp/params.h"

#include <errno.h>
#include <linux/errqueue.h>
#include <netinet/udp.h>
#include <stdlib.h>

static void set_option(int fd, int level, int name, int64_t value)
{
    int narrow = (int)value;
    setsockopt(fd, level, name, &narrow, sizeof narrow);
}

static size_t buffer_bytes(int fd, int name)
{
    int bytes = 0;
    socklen_t length = sizeof bytes;
    getsockopt(fd, SOL_SOCKET, name, &bytes, &length);
    /* The kernel doubles the size to allow for its own bookkeeping. */
    return (size_t)bytes / 2;
}

/* An option that the kernel refuses costs a feature, never correctness. Datagrams are never
 * fragmented, and ICMP has no say in their size: the port measures that itself. */
static int create(bool is_v6, const tern_value_t *settings)
{
    int fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    int64_t traffic_class = settings[TERN_UDP_DSCP].integer << 2;
    set_option(fd, IPPROTO_IP, IP_TOS, traffic_class);
    set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    if (is_v6) {
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
        set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, traffic_class);
        set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
    }
    set_option(fd, IPPROTO_UDP, UDP_GRO, settings[TERN_UDP_OFFLOAD].flag);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, settings[TERN_UDP_SOCKET_BUFFER].integer);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, settings[TERN_UDP_SOCKET_BUFFER].integer);
    return fd;
}

/* Takes the port in network order. Returns the one that was bound, or 0. */
static uint16_t bind_to(int fd, bool is_v6, uint16_t port)
{
    tern_udp_target_t anywhere = {
        .ip = is_v6 ? in6addr_any : tern_ip_from_v4((struct in_addr){INADDR_ANY}),
        .port = port,
    };
    tern_sockaddr_t address;
    socklen_t length = tern_udp_target_address(&anywhere, &address);
    if (bind(fd, &address.any, length) || getsockname(fd, &address.any, &length))
        return 0;
    return tern_udp_target_of(&address).port;
}

static bool bind_in_range(tern_udp_socket_t *udp, const tern_value_t *settings, tern_reason_t *why)
{
    int64_t first = settings[TERN_UDP_PORT_MIN].integer;
    int64_t last = first ? first + settings[TERN_UDP_PORT_RANGE].integer - 1 : 0;
    last = last < UINT16_MAX ? last : UINT16_MAX;
    for (int64_t port = first; port <= last; port++) {
        udp->port = bind_to(udp->fd, udp->has_ipv6, htons((uint16_t)port));
        if (udp->port)
            return true;
    }
    tern_reason_add(why,
                    "cannot bind a UDP port from %d to %d (%s); each rank needs one for each of "
                    "its lanes, so change btl_udp_port_min or raise btl_udp_port_range",
                    (int)first, (int)last, strerror(errno));
    return false;
}

bool tern_udp_socket_open(tern_udp_socket_t *udp, const tern_value_t *settings, tern_reason_t *why)
{
    *udp = (tern_udp_socket_t){.fd = create(true, settings)};
    udp->has_ipv6 = udp->fd >= 0;
    if (!udp->has_ipv6)
        udp->fd = create(false, settings);
    char *space = udp->fd < 0 ? NULL : malloc(TERN_UDP_READ_SLOTS * TERN_UDP_SLOT_BYTES);
    if (!space) {
        tern_reason_add(why, "cannot open a UDP socket: %s", strerror(errno));
        return false;
    }
    for (size_t i = 0; i < TERN_UDP_READ_SLOTS; i++) {
        udp->slots[i] = (struct iovec){space + i * TERN_UDP_SLOT_BYTES, TERN_UDP_SLOT_BYTES};
        udp->reads[i].msg_hdr = (struct msghdr){
            .msg_name = &udp->sources[i], .msg_iov = &udp->slots[i], .msg_iovlen = 1};
    }
    set_option(udp->fd, IPPROTO_IP, IP_RECVERR, true);
    set_option(udp->fd, IPPROTO_IPV6, IPV6_RECVERR, true);
    udp->buffer_bytes =
        tern_min(buffer_bytes(udp->fd, SO_RCVBUF), buffer_bytes(udp->fd, SO_SNDBUF));
    return bind_in_range(udp, settings, why);
}

int tern_udp_socket_open_twin(const tern_udp_socket_t *udp, bool is_v6,
                              const tern_value_t *settings)
{
    int fd = create(is_v6, settings);
    if (fd < 0)
        return fd;
    /* Sharing is allowed for this moment only, or any process could take the port over. */
    set_option(udp->fd, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    bool is_bound = bind_to(fd, is_v6, udp->port);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, false);
    set_option(udp->fd, SOL_SOCKET, SO_REUSEADDR, false);
    if (is_bound)
        return fd;
    close(fd);
    return -1;
}

void tern_udp_socket_close(tern_udp_socket_t *udp)
{
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp->slots[0].iov_base);
}

long tern_udp_socket_read_many(tern_udp_socket_t *udp, int fd, bool skips_first)
{
    udp->slots[0].iov_len = skips_first ? 0 : TERN_UDP_SLOT_BYTES;
    for (size_t i = 0; i < TERN_UDP_READ_SLOTS; i++)
        udp->reads[i].msg_hdr.msg_namelen = sizeof udp->sources[i];
    int count = recvmmsg(fd, udp->reads, TERN_UDP_READ_SLOTS, 0, NULL);
    return count < 0 ? -errno : count;
}

static bool is_refusal(struct msghdr *message)
{
    for (struct cmsghdr *note = CMSG_FIRSTHDR(message); note; note = CMSG_NXTHDR(message, note)) {
        if ((note->cmsg_level == IPPROTO_IP && note->cmsg_type == IP_RECVERR) ||
            (note->cmsg_level == IPPROTO_IPV6 && note->cmsg_type == IPV6_RECVERR)) {
            struct sock_extended_err error;
            memcpy(&error, CMSG_DATA(note), sizeof error);
            return error.ee_errno == ECONNREFUSED;
        }
    }
    return false;
}

bool tern_udp_socket_next_refusal(tern_udp_socket_t *udp, tern_udp_refusal_t *refusal)
{
    for (;;) {
        tern_sockaddr_t destination = {0};
        _Alignas(struct cmsghdr) char notes[256];
        struct iovec start = {&refusal->envelope, sizeof refusal->envelope};
        struct msghdr message = {.msg_name = &destination,
                                 .msg_namelen = sizeof destination,
                                 .msg_iov = &start,
                                 .msg_iovlen = 1,
                                 .msg_control = notes,
                                 .msg_controllen = sizeof notes};
        ssize_t bytes = recvmsg(udp->fd, &message, MSG_ERRQUEUE);
        udp->has_errors = bytes >= 0;
        if (bytes < 0)
            return false;
        if (bytes == sizeof refusal->envelope && is_refusal(&message)) {
            refusal->target = tern_udp_target_of(&destination);
            return true;
        }
    }
}
