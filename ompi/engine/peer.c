#include "ompi/engine/peer.h"

#include "ompi/engine/direct.h"
#include "ompi/engine/flow.h"
#include "ompi/engine/loopback.h"
#include "ompi/engine/send.h"

#include <stdlib.h>

static tern_peer_t *create(tern_lane_t *lane, tern_endpoint_t *endpoint, const tern_name_t *name)
{
    tern_peer_t *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (tern_peer_t){
        .endpoint = endpoint,
        .lane = lane,
        .name = *name,
        .sibling = tern_map_get(&lane->peers, name->process),
    };
    if (!tern_map_put(&lane->peers, name->process, peer)) {
        free(peer);
        return NULL;
    }
    lane->peer_count++;
    tern_list_init(&peer->busy);
    tern_list_init(&peer->notices);
    tern_list_init(&peer->directs);
    tern_list_init(&peer->watched);
    tern_sends_init(peer);
    tern_flow_init_peer(peer);
    if (lane->failure)
        tern_peer_mark_busy(peer);
    tern_log(lane->host.log, TERN_LOG_DETAIL, "lane %u reaches rank %u, lane %u, over %s",
             lane->port_host.name.lane, tern_name_rank(name), name->lane,
             endpoint->port->transport);
    return peer;
}

bool tern_peer_admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *name)
{
    tern_lane_t *lane = context;
    /* Two ends that start at once may choose different transports; both then feed one peer. */
    tern_peer_t *peer = tern_map_get(&lane->peers, name->process);
    while (peer && peer->name.lane != name->lane)
        peer = peer->sibling;
    endpoint->owner = peer ? peer : create(lane, endpoint, name);
    if (!endpoint->owner)
        tern_lane_fail(lane, TERN_NO_MEMORY, "out of memory for the connection to rank %u",
                       tern_name_rank(name));
    return endpoint->owner != NULL;
}

tern_peer_t *tern_peer_reach(tern_lane_t *lane, uint64_t process, uint32_t context_id)
{
    for (tern_peer_t *peer = tern_map_get(&lane->peers, process); peer; peer = peer->sibling)
        if (peer->name.lane_count && context_id % peer->name.lane_count == peer->name.lane)
            return peer;

    tern_reason_t why = {0};
    tern_endpoint_t *endpoint = process == lane->port_host.name.process
                                    ? tern_loopback_connect(lane, &why)
                                    : lane->host.connect(lane, process, context_id, &why);
    if (endpoint)
        return endpoint->owner;
    tern_log(lane->host.log, TERN_LOG_ALWAYS, "cannot reach rank %u: %s", (uint32_t)process,
             why.text);
    return NULL;
}

void tern_peers_destroy(tern_lane_t *lane)
{
    TERN_MAP_EACH (slot, &lane->peers) {
        for (tern_peer_t *peer = slot->value, *sibling; peer; peer = sibling) {
            sibling = peer->sibling;
            tern_map_clear(&peer->offered);
            tern_map_clear(&peer->inbound);
            free(peer);
        }
    }
    tern_map_clear(&lane->peers);
}

void tern_peer_notify(tern_peer_t *peer, tern_header_t header, const tern_exposure_t *body)
{
    tern_notice_t *notice = tern_free_list_get(&peer->lane->notices);
    if (!notice) {
        tern_lane_fail(peer->lane, TERN_NO_MEMORY, "out of memory for an answer to rank %u",
                       tern_name_rank(&peer->name));
        return;
    }
    notice->header = header;
    notice->body_bytes = body ? sizeof *body : 0;
    if (body)
        notice->body = *body;
    tern_list_append(&peer->notices, &notice->link);
    tern_peer_mark_busy(peer);
    peer->lane->pieces++;
}

void tern_peer_reject(tern_peer_t *peer, const char *what)
{
    tern_lane_fail(peer->lane, TERN_UNREACHABLE,
                   "rank %u sent %s over %s; its memory or the network is corrupt",
                   tern_name_rank(&peer->name), what, peer->endpoint->port->transport);
}

static bool send_control(tern_peer_t *peer, tern_header_t header)
{
    return peer->endpoint->send(peer->endpoint, header, NULL, 0);
}

/* Each of these counts what it sends, and returns false if something is left. */

static bool flush_notices(tern_peer_t *peer, int *sent)
{
    for (; !tern_list_is_empty(&peer->notices); ++*sent) {
        tern_notice_t *notice = TERN_CONTAINER(peer->notices.next, tern_notice_t, link);
        if (!peer->endpoint->send(peer->endpoint, notice->header, &notice->body,
                                  notice->body_bytes))
            return false;
        tern_list_remove(&notice->link);
        tern_free_list_put(&peer->lane->notices, notice);
    }
    return true;
}

static bool flush_credit(tern_peer_t *peer, int *sent)
{
    if (peer->returnable < peer->return_at)
        return true;
    int64_t grant = tern_flow_next_grant(peer);
    if (!send_control(peer, (tern_header_t){.word = (uint64_t)grant, .handler = TERN_CREDIT}))
        return false;
    tern_flow_granted(peer, grant);
    ++*sent;
    return true;
}

static bool flush_failure(tern_peer_t *peer)
{
    if (!peer->knows_of_failure)
        peer->knows_of_failure = send_control(peer, (tern_header_t){.handler = TERN_FAILED});
    return peer->knows_of_failure;
}

static bool has_directs(const tern_peer_t *peer)
{
    return !tern_list_is_empty(&peer->directs) || !tern_list_is_empty(&peer->watched);
}

static bool flush_all(tern_peer_t *peer, int *sent)
{
    if (!flush_notices(peer, sent) || !flush_credit(peer, sent))
        return false;
    const bool sends_idle = tern_sends_flush(peer, sent);
    if (has_directs(peer))
        tern_directs_flush(peer, sent);
    /* A get, a put or a send to the own process may have finished on the spot, and queued more. */
    return flush_notices(peer, sent) && sends_idle && tern_list_is_empty(&peer->streams) &&
           !has_directs(peer) && peer->returnable < peer->return_at;
}

int tern_peer_flush(tern_peer_t *peer)
{
    int sent = 0;
    if (TERN_UNLIKELY(peer->lane->failure) ? flush_failure(peer) : flush_all(peer, &sent))
        tern_list_detach(&peer->busy);
    else
        tern_peer_mark_busy(peer);
    return sent;
}
