#include "ompi/engine/loopback.h"

#include "ompi/engine/deliver.h"
#include "ompi/engine/peer.h"

#include <stdlib.h>

#define EAGER_BYTES (64 * TERN_KIB)

typedef struct tern_loopback {
    tern_endpoint_t endpoint;
    tern_port_t port;            /* for its name and limits: there is nothing to poll */
    char staging[16 * TERN_KIB]; /* for payloads that need packing; stays in the first cache */
} loopback_t;

static bool loopback_send(tern_endpoint_t *endpoint, tern_header_t header, const void *body,
                          size_t bytes)
{
    tern_deliver(endpoint->owner, header, body, bytes);
    return true;
}

static void *loopback_reserve(tern_endpoint_t *endpoint, size_t *bytes)
{
    loopback_t *loopback = TERN_CONTAINER(endpoint, loopback_t, endpoint);
    *bytes = tern_min(*bytes, sizeof loopback->staging);
    return loopback->staging;
}

static void loopback_commit(tern_endpoint_t *endpoint, tern_header_t header, size_t bytes)
{
    loopback_send(endpoint, header, TERN_CONTAINER(endpoint, loopback_t, endpoint)->staging, bytes);
}

tern_endpoint_t *tern_loopback_connect(tern_lane_t *lane, tern_reason_t *why)
{
    loopback_t *loopback = malloc(sizeof *loopback);
    if (loopback) {
        loopback->endpoint = (tern_endpoint_t){.send = loopback_send,
                                               .reserve = loopback_reserve,
                                               .commit = loopback_commit,
                                               .port = &loopback->port};
        loopback->port = (tern_port_t){
            .transport = "self",
            .limits = {.max_message_bytes = 4 * TERN_MIB,
                       .eager_bytes = EAGER_BYTES,
                       .piece_bytes = 4 * TERN_MIB},
        };
        if (tern_peer_admit(lane, &loopback->endpoint, &lane->port_host.name)) {
            lane->loopback = loopback;
            return &loopback->endpoint;
        }
    }
    free(loopback);
    tern_reason_add(why, "out of memory");
    return NULL;
}

void tern_loopback_destroy(loopback_t *loopback)
{
    free(loopback);
}
