/* Address handles, one for each site, and finding out whether a site can be reached at all. */
#include "opal/mca/btl/verbs/peer.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

static const uint64_t PROBE_INTERVAL_NS = 20 * TERN_MILLISECOND;

enum {
    /* After so many hosts with no answer, and none with one, no more are tried. */
    HOPELESS_ROUTES = 2
};

static bool is_same_site(const tern_verbs_site_t *a, const tern_verbs_site_t *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static tern_verbs_route_t *find_or_add(tern_verbs_port_t *port, const tern_verbs_site_t *site)
{
    uint64_t hash;
    memcpy(&hash, site->gid + sizeof site->gid - sizeof hash, sizeof hash);
    tern_verbs_route_t *first = tern_map_get(&port->routes, hash);
    for (tern_verbs_route_t *route = first; route; route = route->next)
        if (is_same_site(&route->site, site))
            return route;
    tern_verbs_route_t *route = tern_map_reserve(&port->routes) ? malloc(sizeof *route) : NULL;
    if (route) {
        *route = (tern_verbs_route_t){.next = first, .site = *site};
        tern_map_put(&port->routes, hash, route);
    }
    return route;
}

static void explain(const tern_verbs_port_t *port, const tern_verbs_card_t *card, const char *cause,
                    tern_reason_t *why)
{
    tern_reason_add(why, "no way from host %s (%s) to host %s (%s): %s", port->card.host,
                    tern_verbs_site_text(&port->card.site).text, card->host,
                    tern_verbs_site_text(&card->site).text, cause);
}

tern_verbs_route_t *tern_verbs_route_to(tern_verbs_port_t *port, const tern_verbs_card_t *card,
                                        tern_reason_t *why)
{
    const char *conflict = tern_verbs_sites_conflict(&port->card.site, &card->site);
    if (conflict) {
        explain(port, card, conflict, why);
        return NULL;
    }
    tern_verbs_route_t *route = find_or_add(port, &card->site);
    if (route && !route->handle) {
        struct ibv_ah_attr path = tern_verbs_path(&port->device.outlet, &card->site);
        route->handle = ibv_create_ah(port->device.domain, &path);
    }
    if (route && route->handle)
        return route;
    explain(port, card, strerror(errno), why);
    tern_reason_add(why, "check btl_verbs_device and btl_verbs_gid_index");
    return NULL;
}

static void send_probe(tern_verbs_port_t *port, const tern_verbs_route_t *route,
                       const tern_verbs_card_t *to, tern_verbs_kind_t kind)
{
    const tern_verbs_greeting_t greeting = {.card = port->card, .name = port->host->name};
    tern_verbs_send_notice(port, route, to, kind, &greeting,
                           tern_verbs_path_mtu(&port->card.site, &to->site));
}

void tern_verbs_take_probe(tern_verbs_port_t *port, tern_verbs_kind_t kind,
                           const tern_verbs_card_t *card)
{
    tern_reason_t ignored = {0};
    tern_verbs_route_t *route = tern_verbs_route_to(port, card, &ignored);
    if (route && kind == TERN_VERBS_PROBE) {
        send_probe(port, route, card, TERN_VERBS_PROBE_SEEN);
    } else if (route && !route->is_proven) {
        route->is_proven = true;
        port->proven_routes += !is_same_site(&route->site, &port->card.site);
    }
}

/* Answers others' probes meanwhile: the peer may be waiting here too. */
static void probe(tern_verbs_port_t *port, const tern_verbs_route_t *route,
                  const tern_verbs_card_t *card)
{
    const uint64_t limit_ns = tern_verbs_setting(port, TERN_VERBS_PROBE_TIMEOUT) * TERN_MILLISECOND;
    port->is_probing = true;
    for (uint64_t waited_ns = 0; !route->is_proven && waited_ns < limit_ns;
         waited_ns += PROBE_INTERVAL_NS) {
        send_probe(port, route, card, TERN_VERBS_PROBE);
        for (const uint64_t end_ns = tern_now_ns() + PROBE_INTERVAL_NS;
             !route->is_proven && tern_now_ns() < end_ns;) {
            tern_verbs_queue_advance(&port->datagrams);
            if (!tern_verbs_pool_drain(&port->datagram_pool, tern_verbs_take_datagram, port))
                sched_yield();
        }
    }
    port->is_probing = false;
}

bool tern_verbs_route_prove(tern_verbs_port_t *port, const tern_verbs_card_t *card,
                            tern_reason_t *why)
{
    const char *conflict = tern_verbs_sites_conflict(&port->card.site, &card->site);
    tern_verbs_route_t *route = conflict ? NULL : find_or_add(port, &card->site);
    const bool is_hopeless = port->dead_routes >= HOPELESS_ROUTES && !port->proven_routes;
    if (route && !route->is_proven && !route->is_dead && !is_hopeless) {
        if (tern_verbs_route_to(port, card, why))
            probe(port, route, card);
        route->is_dead = !route->is_proven;
        port->dead_routes += route->is_dead;
        if (route->is_dead)
            tern_log(port->host->log, TERN_LOG_SUMMARY,
                     "verbs gets no answer from host %s (%s), and leaves it to another transport",
                     card->host, tern_verbs_site_text(&card->site).text);
    }
    if (route && route->is_proven)
        return true;
    explain(port, card, conflict ? conflict : "no answer within btl_verbs_probe_timeout", why);
    return false;
}

void tern_verbs_routes_destroy(tern_verbs_port_t *port)
{
    TERN_MAP_EACH (slot, &port->routes) {
        for (tern_verbs_route_t *route = slot->value, *next; route; route = next) {
            next = route->next;
            if (route->handle)
                ibv_destroy_ah(route->handle);
            free(route);
        }
    }
    tern_map_clear(&port->routes);
}
