#include "opal/mca/btl/udp/hotline.h"

#include <unistd.h>

enum {
    DISCARD_PORT = 9
};

static bool connect_to(tern_udp_hotline_t *hotline, const tern_udp_target_t *target)
{
    socklen_t length = tern_udp_target_address(target, &hotline->address);
    return !connect(hotline->fd, &hotline->address.any, length);
}

void tern_udp_hotline_open(tern_udp_hotline_t *hotline, const tern_udp_socket_t *udp,
                           const tern_value_t *settings)
{
    hotline->fd = tern_udp_socket_open_twin(udp, !tern_ip_is_v4(&hotline->target->ip), settings);
    if (hotline->fd < 0 || !connect_to(hotline, hotline->target))
        tern_udp_hotline_close(hotline);
}

void tern_udp_hotline_divert(tern_udp_hotline_t *hotline)
{
    /* Disconnecting would attract everybody's datagrams. Nothing comes from this port. */
    connect_to(hotline,
               &(tern_udp_target_t){.ip = hotline->target->ip, .port = htons(DISCARD_PORT)});
}

void tern_udp_hotline_close(tern_udp_hotline_t *hotline)
{
    if (hotline->fd >= 0)
        close(hotline->fd);
    *hotline = (tern_udp_hotline_t){.fd = -1};
}
