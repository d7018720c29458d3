/* Choosing a libfabric provider, and what Tern knows about each. */
#ifndef TERN_FABRIC_PROVIDER_H
#define TERN_FABRIC_PROVIDER_H

#include "opal/mca/btl/contract.h"

#include <rdma/fabric.h>

/* The oldest release that Tern runs on. Later ones keep its rules for those who ask for them. */
#define FABRIC_API_VERSION FI_VERSION(1, 17)

/* What a provider's attributes do not tell. */
typedef struct fabric_profile {
    const char *provider;
    size_t packet_bytes;
    size_t eager_bytes;
    size_t lead_bytes;
    size_t rma_min_bytes;
    tern_route_t route;
    /* An environment variable that makes it send a packet in one piece; may be NULL. */
    const char *packet_variable;
    /* It may release a multi-receive buffer while earlier packets are still being written there.
     * It leaves no gaps between them, so counting bytes shows when they are all in. */
    bool releases_early;
    bool orders_writes; /* its FI_ORDER_SAW, where it reports that, covers the data too */
    bool places_writes; /* a completed write is in place, or in the one queue that messages take */
    /* Once a read has had to queue, it can send out of turn, and then stalls for good. */
    bool cannot_read;
    /* Injected packets have no completion to count, so one peer could fill its transmit queue. */
    bool queues_injected;
    uint32_t multi_receive_since; /* before this release of libfabric, multi-receive crashes */
} fabric_profile_t;

const fabric_profile_t *fabric_profile_of(const struct fi_info *info);
bool fabric_is_host_bound(const struct fi_info *info);

/* Opens a port on one offer. NULL with the reason. */
typedef tern_port_t *fabric_opener_t(const struct fi_info *info, const tern_port_host_t *host,
                                     const tern_value_t *settings, tern_reason_t *why);

/* Tries the offers that the settings allow, best first. NULL with the reason. */
tern_port_t *fabric_open_best(fabric_opener_t *opener, const tern_port_host_t *host,
                              const tern_value_t *settings, tern_reason_t *why);

/* monitor.c. Call it before opening a domain. */
void fabric_forbid_memory_hooks(void);

#endif
