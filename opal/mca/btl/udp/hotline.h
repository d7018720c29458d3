/* A second socket on the port's number, connected to the one peer that takes most of the traffic,
 * if there is such a peer. It spares the kernel a route lookup at each end, which is a sixth of the
 * latency of a small message. */
#ifndef TERN_UDP_HOTLINE_H
#define TERN_UDP_HOTLINE_H

#include "opal/mca/btl/udp/socket.h"

enum {
    /* Opening and closing cost about as much as this many sends save. */
    TERN_UDP_HEAT_TO_OPEN = 64,
    TERN_UDP_MOST_HEAT = 2 * TERN_UDP_HEAT_TO_OPEN,
    TERN_UDP_HEAT_LOST_TO_OTHERS = 4,
};

typedef struct tern_udp_hotline {
    int fd; /* -1 while closed */
    int heat;
    const tern_udp_target_t *target; /* the candidate, while closed */
    bool must_close;
    bool is_busy;    /* the last read found something */
    bool has_peeked; /* the first datagram in the socket has been handled */
    tern_sockaddr_t address;
} tern_udp_hotline_t;

/* Counts a send, and returns whether it goes by the hotline. `target` lasts as long as the port. */
static inline bool tern_udp_hotline_carries(tern_udp_hotline_t *hotline,
                                            const tern_udp_target_t *target)
{
    if (target == hotline->target) {
        hotline->heat += hotline->heat < TERN_UDP_MOST_HEAT;
        return hotline->fd >= 0;
    }
    hotline->heat -= TERN_UDP_HEAT_LOST_TO_OTHERS;
    if (hotline->heat <= 0) {
        hotline->heat = 0;
        if (hotline->fd >= 0)
            hotline->must_close = true;
        else if (!target->interface)
            hotline->target = target;
    }
    return false;
}

static inline bool tern_udp_hotline_should_open(const tern_udp_hotline_t *hotline)
{
    return hotline->fd < 0 && hotline->heat >= TERN_UDP_HEAT_TO_OPEN;
}

/* Failure leaves it closed, which costs only speed. */
void tern_udp_hotline_open(tern_udp_hotline_t *hotline, const tern_udp_socket_t *udp,
                           const tern_value_t *settings);
/* Sends the peer's further datagrams to the main socket, so that the rest can be read. */
void tern_udp_hotline_divert(tern_udp_hotline_t *hotline);
void tern_udp_hotline_close(tern_udp_hotline_t *hotline);

#endif
