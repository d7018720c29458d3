#include "opal/mca/btl/udp/output.h"

#include "opal/class/copy.h"

#include <errno.h>
#include <netinet/udp.h>
#include <poll.h>

enum {
    ROOM_WAIT_MS = 50
};

static int fd_of(const tern_udp_output_t *output)
{
    return output->is_for_hotline ? output->hotline->fd : output->socket->fd;
}

/* Returns how many of the messages from `first` on were taken, or the negated error number. */
TERN_INLINE long send_from(tern_udp_output_t *output, unsigned first)
{
    const struct msghdr *header = &output->headers[first].msg_hdr;
    unsigned count = output->count - first;
    long sent;
    /* The plain call is 0.1 us quicker, which a lone message notices. */
    if (count == 1 && !header->msg_controllen) {
        sent = tern_udp_system_call(SYS_sendto, fd_of(output), header->msg_iov->iov_base,
                                    header->msg_iov->iov_len, 0, header->msg_name,
                                    header->msg_namelen);
        sent = sent < 0 ? sent : 1;
    } else {
        sent = sendmmsg(fd_of(output), &output->headers[first], count, 0);
        sent = sent < 0 ? -errno : sent;
    }
    if (sent < count && sent != -EAGAIN)
        *(output->is_for_hotline ? &output->hotline->must_close : &output->socket->has_errors) =
            true;
    return sent;
}

/* GSO can fail on any send, as when a route moves to a device without checksum offload. If the same
 * datagrams then leave one by one, it was GSO that was refused, and not their size. */
static void send_without_gso(tern_udp_output_t *output, unsigned index, int gso_error)
{
    const tern_udp_message_t *message = &output->messages[index];
    struct msghdr header = output->headers[index].msg_hdr;
    struct iovec datagram;
    header.msg_iov = &datagram;
    header.msg_controllen -= CMSG_SPACE(sizeof(uint16_t));
    for (size_t at = 0; at < message->data.iov_len; at += message->segment_bytes) {
        datagram = (struct iovec){(char *)message->data.iov_base + at,
                                  tern_min(message->segment_bytes, message->data.iov_len - at)};
        if (sendmsg(fd_of(output), &header, 0) < 0)
            return;
    }
    if (output->uses_gso)
        tern_log(output->log, TERN_LOG_SUMMARY, "udp goes on without GSO, which was refused: %s",
                 strerror(gso_error));
    output->uses_gso = false;
}

/* Returns how many messages to move on by. */
static TERN_NOINLINE unsigned recover(tern_udp_output_t *output, unsigned index, long result)
{
    /* The failure may have been news of an earlier datagram, which is reported only once. */
    if (result != -EAGAIN && result != -ENOBUFS)
        result = send_from(output, index);
    /* The buffer holds what the NIC has yet to send, so room comes soon and nothing need be lost.
     */
    if (result == -EAGAIN &&
        poll(&(struct pollfd){.fd = fd_of(output), .events = POLLOUT}, 1, ROOM_WAIT_MS) > 0)
        result = send_from(output, index);
    if (output->messages[index].segment_bytes &&
        (result == -EIO || result == -EINVAL || result == -EMSGSIZE || result == -EOPNOTSUPP))
        send_without_gso(output, index, (int)-result);
    return result > 0 ? (unsigned)result : 1;
}

TERN_INLINE void send_queued(tern_udp_output_t *output)
{
    for (unsigned next = 0; next < output->count;) {
        long sent = send_from(output, next);
        next += TERN_LIKELY(sent > 0) ? (unsigned)sent : recover(output, next, sent);
    }
    output->count = 0;
}

void tern_udp_output_flush(tern_udp_output_t *output)
{
    send_queued(output);
    output->used_bytes = 0;
}

static void add_note(struct msghdr *header, int level, int type, const void *value, size_t bytes)
{
    struct cmsghdr *note = (void *)((char *)header->msg_control + header->msg_controllen);
    memset(note, 0, CMSG_SPACE(bytes));
    note->cmsg_level = level;
    note->cmsg_type = type;
    note->cmsg_len = CMSG_LEN(bytes);
    memcpy(CMSG_DATA(note), value, bytes);
    header->msg_controllen += CMSG_SPACE(bytes);
}

static void add_interface_note(struct msghdr *header, const tern_udp_target_t *target)
{
    struct in_pktinfo v4 = {.ipi_ifindex = (int)target->interface};
    struct in6_pktinfo v6 = {.ipi6_ifindex = target->interface};
    if (tern_ip_is_v4(&target->ip))
        add_note(header, IPPROTO_IP, IP_PKTINFO, &v4, sizeof v4);
    else
        add_note(header, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6);
}

static void add_message(tern_udp_output_t *output, const tern_udp_target_t *target, char *data,
                        size_t bytes, size_t datagram_bytes)
{
    tern_udp_message_t *message = &output->messages[output->count];
    struct msghdr *header = &output->headers[output->count++].msg_hdr;
    message->data = (struct iovec){data, bytes};
    message->segment_bytes = bytes > datagram_bytes ? datagram_bytes : 0;
    *header =
        (struct msghdr){.msg_iov = &message->data, .msg_iovlen = 1, .msg_control = message->notes};
    if (!output->is_for_hotline) {
        header->msg_name = &message->address;
        header->msg_namelen = tern_udp_target_address(target, &message->address);
    }
    if (target->interface)
        add_interface_note(header, target);
    if (message->segment_bytes)
        add_note(header, IPPROTO_UDP, UDP_SEGMENT, &(uint16_t){(uint16_t)datagram_bytes},
                 sizeof(uint16_t));
}

void tern_udp_output_add(tern_udp_output_t *output, const tern_udp_target_t *target, uint64_t key,
                         tern_udp_kind_t kind, size_t bytes, size_t datagram_bytes)
{
    char *burst = tern_udp_output_space(output);
    bool is_for_hotline =
        kind == TERN_UDP_STREAM && tern_udp_hotline_carries(output->hotline, target);
    if (is_for_hotline != output->is_for_hotline) {
        send_queued(output);
        output->is_for_hotline = is_for_hotline;
    }
    for (size_t at = 0; at < bytes; at += datagram_bytes) {
        tern_udp_envelope_t envelope = {key, (uint16_t)tern_min(datagram_bytes, bytes - at), kind};
        memcpy(burst + at, &envelope, sizeof envelope);
        tern_traffic_count(output->traffic, envelope.bytes);
        if (!output->uses_gso)
            add_message(output, target, burst + at, envelope.bytes, datagram_bytes);
    }
    if (output->uses_gso)
        add_message(output, target, burst, bytes, datagram_bytes);

    output->used_bytes += tern_round_up(bytes, TERN_CACHE_LINE);
    if (output->used_bytes > TERN_UDP_OUTPUT_BYTES - TERN_UDP_MAX_DATAGRAM ||
        output->count > TERN_UDP_OUTPUT_MESSAGES - TERN_UDP_MAX_BURST_PACKETS)
        tern_udp_output_flush(output);
}

void tern_udp_output_add_body(tern_udp_output_t *output, const tern_udp_target_t *target,
                              uint64_t key, tern_udp_kind_t kind, const void *body,
                              size_t body_bytes, size_t least_bytes)
{
    size_t bytes = tern_max(sizeof(tern_udp_envelope_t) + body_bytes, least_bytes);
    char *datagram = memset(tern_udp_output_space(output), 0, bytes);
    tern_copy(datagram + sizeof(tern_udp_envelope_t), body, body_bytes);
    tern_udp_output_add(output, target, key, kind, bytes, bytes);
}
