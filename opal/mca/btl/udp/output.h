/* Datagrams on their way to the socket, gathered so that one system call sends many. Whatever the
 * kernel will not take counts as lost. */
#ifndef TERN_UDP_OUTPUT_H
#define TERN_UDP_OUTPUT_H

#include "opal/mca/btl/udp/hotline.h"
#include "opal/reliable/stats.h"

enum {
    TERN_UDP_OUTPUT_MESSAGES = 2 * TERN_UDP_MAX_BURST_PACKETS,
    TERN_UDP_OUTPUT_BYTES = 96 * 1024,
};

/* What one message header points to. */
typedef struct tern_udp_message {
    struct iovec data;
    tern_sockaddr_t address;
    size_t segment_bytes; /* 0 for a single datagram */
    _Alignas(struct cmsghdr) char notes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                        CMSG_SPACE(sizeof(uint16_t))];
} tern_udp_message_t;

typedef struct tern_udp_output {
    tern_udp_socket_t *socket;
    tern_udp_hotline_t *hotline;
    tern_traffic_t *traffic;
    const tern_log_t *log;
    bool uses_gso;
    bool is_for_hotline; /* all that is queued */
    unsigned count;
    size_t used_bytes;
    struct mmsghdr headers[TERN_UDP_OUTPUT_MESSAGES];
    tern_udp_message_t messages[TERN_UDP_OUTPUT_MESSAGES];
    _Alignas(TERN_CACHE_LINE) char space[TERN_UDP_OUTPUT_BYTES];
} tern_udp_output_t;

/* Where to write the next burst. There is always room for TERN_UDP_MAX_DATAGRAM bytes. */
static inline char *tern_udp_output_space(tern_udp_output_t *output)
{
    return output->space + output->used_bytes;
}

/* Fills in the envelopes of the datagrams that were written there, end to end and all but the last
 * `datagram_bytes` long, and queues them. */
void tern_udp_output_add(tern_udp_output_t *output, const tern_udp_target_t *target, uint64_t key,
                         tern_udp_kind_t kind, size_t bytes, size_t datagram_bytes);
/* Queues one datagram, padded with zeros to `least_bytes`. */
void tern_udp_output_add_body(tern_udp_output_t *output, const tern_udp_target_t *target,
                              uint64_t key, tern_udp_kind_t kind, const void *body,
                              size_t body_bytes, size_t least_bytes);
void tern_udp_output_flush(tern_udp_output_t *output);

#endif
