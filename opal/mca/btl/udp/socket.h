/* A port's socket, for both IP families: opening it, and reading from it. */
#ifndef TERN_UDP_SOCKET_H
#define TERN_UDP_SOCKET_H

#include "opal/mca/btl/udp/ip.h"
#include "opal/mca/btl/udp/system_call.h"
#include "opal/mca/btl/udp/wire.h"

#include <sys/socket.h>

enum {
    TERN_UDP_READ_SLOTS = 8,
    TERN_UDP_SLOT_BYTES = 65536 + TERN_CACHE_LINE,
};

typedef struct tern_udp_socket {
    int fd;
    uint16_t port; /* in network order */
    bool has_ipv6;
    bool is_busy;    /* the last read found something */
    bool has_errors; /* a call has failed, so the error queue may hold something */
    size_t buffer_bytes;
    /* What the last read brought: in each slot, one or more datagrams from one source. */
    struct mmsghdr reads[TERN_UDP_READ_SLOTS];
    struct iovec slots[TERN_UDP_READ_SLOTS];
    tern_sockaddr_t sources[TERN_UDP_READ_SLOTS];
} tern_udp_socket_t;

/* A datagram that found no socket at its destination. */
typedef struct tern_udp_refusal {
    tern_udp_envelope_t envelope;
    tern_udp_target_t target;
} tern_udp_refusal_t;

/* Close the socket whether this succeeds or not. */
bool tern_udp_socket_open(tern_udp_socket_t *udp, const tern_value_t *settings, tern_reason_t *why);
void tern_udp_socket_close(tern_udp_socket_t *udp);
/* Another socket with the same options and port number, or -1. */
int tern_udp_socket_open_twin(const tern_udp_socket_t *udp, bool is_v6,
                              const tern_value_t *settings);

/* These read from the socket or its twin, and return the number of slots filled, or the negated
 * error number. */

/* If it skips the first datagram, that leaves its slot empty. */
long tern_udp_socket_read_many(tern_udp_socket_t *udp, int fd, bool skips_first);

/* Quicker when there is no second datagram. `source` may be NULL. */
TERN_INLINE long tern_udp_socket_read_one(tern_udp_socket_t *udp, int fd, int flags,
                                          tern_sockaddr_t *source)
{
    socklen_t length = sizeof *source;
    long bytes = tern_udp_system_call(SYS_recvfrom, fd, udp->slots[0].iov_base, TERN_UDP_SLOT_BYTES,
                                      flags, source, (uintptr_t)&length);
    udp->reads[0].msg_len = (unsigned)bytes;
    return bytes < 0 ? bytes : 1;
}

/* False once the error queue is empty. Other errors are skipped: they count as loss. */
bool tern_udp_socket_next_refusal(tern_udp_socket_t *udp, tern_udp_refusal_t *refusal);

#endif
