#include "opal/mca/btl/fabric/provider.h"

#include "opal/mca/btl/fabric/params.h"

#include <stdlib.h>
#include <string.h>

#define HOST_BOUND_PROVIDERS "shm,sm2"
/* Tern's own shm and udp do these providers' work unless the user names one. */
#define SOFTWARE_PROVIDERS HOST_BOUND_PROVIDERS ",tcp,net,udp,sockets,lnx,ofi_mrail"

enum {
    /* Lets a payload of a power of two fit one packet, with its heads and an offer. */
    HEADROOM = 96
};

/* The first that matches counts. The last, for hardware, was not measured. */
static const fabric_profile_t profiles[] = {
    {
        .provider = "shm",
        .packet_bytes = 4 * TERN_KIB,
        .eager_bytes = 32 * TERN_KIB,
        .route = TERN_BY_BOTH,
        .places_writes = true,
        .multi_receive_since = FI_VERSION(1, 18),
    },
    {
        .provider = "tcp;ofi_rxm,net;ofi_rxm",
        .packet_bytes = 64 * TERN_KIB + HEADROOM,
        .eager_bytes = 64 * TERN_KIB,
        .packet_variable = "FI_OFI_RXM_EAGER_LIMIT",
        .releases_early = true,
    },
    {
        .provider = "ofi_rxm",
        .packet_bytes = 16 * TERN_KIB,
        .eager_bytes = 32 * TERN_KIB,
        .releases_early = true,
    },
    {
        .provider = "ofi_rxd",
        .packet_bytes = 64 * TERN_KIB + HEADROOM,
        .eager_bytes = 64 * TERN_KIB,
        .lead_bytes = 128 * TERN_KIB,
        /* Its writes save no copy, and overrun the socket's buffer. */
        .rma_min_bytes = TERN_GIB,
        .route = TERN_BY_PUT,
        .orders_writes = true,
        .cannot_read = true,
        .queues_injected = true,
        .multi_receive_since = UINT32_MAX,
    },
    {
        .provider = "tcp,net",
        .packet_bytes = 64 * TERN_KIB + HEADROOM,
        .eager_bytes = 64 * TERN_KIB,
    },
    {
        .packet_bytes = 8 * TERN_KIB + HEADROOM,
        .eager_bytes = 32 * TERN_KIB,
    },
};

/* Moves `list` past its next word, and returns that word's length. */
static size_t take_word(const char **list, const char *separator, const char **word)
{
    *word = *list + strspn(*list, separator);
    const size_t length = strcspn(*word, separator);
    *list = *word + length;
    return length;
}

/* Whether a list names the provider's whole stack, or one of its layers. */
static bool is_listed(const struct fi_info *info, const char *list)
{
    const char *stack = info->fabric_attr->prov_name;
    const char *name;
    for (size_t length; list && (length = take_word(&list, ", ", &name));) {
        if (strlen(stack) == length && strncasecmp(stack, name, length) == 0)
            return true;
        const char *layer;
        const char *layers = stack;
        for (size_t layer_length; (layer_length = take_word(&layers, ";", &layer));)
            if (layer_length == length && strncasecmp(layer, name, length) == 0)
                return true;
    }
    return false;
}

const fabric_profile_t *fabric_profile_of(const struct fi_info *info)
{
    const fabric_profile_t *profile = profiles;
    while (profile->provider && !is_listed(info, profile->provider))
        profile++;
    return profile;
}

bool fabric_is_host_bound(const struct fi_info *info)
{
    return is_listed(info, HOST_BOUND_PROVIDERS) || strcmp(info->domain_attr->name, "lo") == 0;
}

/* NULL if there is none. No order is asked for, since that slows some providers. */
static struct fi_info *find_offers(const char *provider, size_t length, uint64_t capabilities)
{
    struct fi_info *hints = fi_allocinfo();
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | capabilities;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = provider ? strndup(provider, length) : NULL;
    struct fi_info *offers = NULL;
    if (!provider || hints->fabric_attr->prov_name)
        fi_getinfo(FABRIC_API_VERSION, NULL, NULL, 0, hints, &offers);
    fi_freeinfo(hints);
    return offers;
}

typedef struct search {
    fabric_opener_t *opener;
    const tern_port_host_t *host;
    const tern_value_t *settings;
    tern_reason_t refusal; /* of the best offer that was tried */
} search_t;

static bool is_allowed(const struct fi_info *info, const tern_value_t *settings, bool is_named)
{
    const char *domain = settings[TERN_FABRIC_DOMAIN].text;
    return (is_named || !is_listed(info, SOFTWARE_PROVIDERS)) &&
           !is_listed(info, settings[TERN_FABRIC_PROVIDER_EXCLUDE].text) &&
           (!domain || !*domain || strcmp(domain, info->domain_attr->name) == 0);
}

static tern_port_t *try_offers(search_t *search, const struct fi_info *offers, bool is_named)
{
    tern_port_t *port = NULL;
    for (; offers && !port; offers = offers->next) {
        tern_reason_t why = {0};
        if (is_allowed(offers, search->settings, is_named))
            port = search->opener(offers, search->host, search->settings, &why);
        if (why.text[0] && !search->refusal.text[0])
            tern_reason_add(&search->refusal, "provider %s on %s: %s",
                            offers->fabric_attr->prov_name, offers->domain_attr->name, why.text);
    }
    return port;
}

/* A NULL provider is any that drives hardware. */
static tern_port_t *try_provider(search_t *search, const char *provider, size_t length)
{
    static const uint64_t extras[] = {FI_RMA | FI_MULTI_RECV, FI_RMA, FI_MULTI_RECV, 0};
    const uint64_t unwanted =
        (search->settings[TERN_FABRIC_RMA].flag ? 0 : FI_RMA) |
        (search->settings[TERN_FABRIC_MULTI_RECEIVE].flag ? 0 : FI_MULTI_RECV);
    tern_port_t *port = NULL;
    for (size_t i = 0; i < TERN_COUNT(extras) && !port; i++) {
        if (extras[i] & unwanted)
            continue;
        struct fi_info *offers = find_offers(provider, length, extras[i]);
        port = try_offers(search, offers, provider != NULL);
        fi_freeinfo(offers);
    }
    return port;
}

static const char *shown(const tern_value_t *settings, int parameter)
{
    return settings[parameter].text ? settings[parameter].text : "";
}

tern_port_t *fabric_open_best(fabric_opener_t *opener, const tern_port_host_t *host,
                              const tern_value_t *settings, tern_reason_t *why)
{
    search_t search = {.opener = opener, .host = host, .settings = settings};
    const char *list = shown(settings, TERN_FABRIC_PROVIDER_INCLUDE);
    tern_port_t *port = *list ? NULL : try_provider(&search, NULL, 0);
    const char *name;
    for (size_t length; !port && (length = take_word(&list, ", ", &name));)
        port = try_provider(&search, name, length);

    if (port && search.refusal.text[0] && !host->name.lane)
        tern_log(host->log, TERN_LOG_SUMMARY, "fabric passed over %s", search.refusal.text);
    if (!port && search.refusal.text[0])
        tern_reason_add(why, "%s; FI_LOG_LEVEL=warn makes libfabric say more", search.refusal.text);
    else if (!port)
        tern_reason_add(
            why,
            "libfabric %u.%u has no reliable endpoint for btl_fabric_provider_include '%s' "
            "(empty: any hardware), _exclude '%s' and btl_fabric_domain '%s'; "
            "'fi_info -t FI_EP_RDM' lists those that it has",
            FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
            shown(settings, TERN_FABRIC_PROVIDER_INCLUDE),
            shown(settings, TERN_FABRIC_PROVIDER_EXCLUDE), shown(settings, TERN_FABRIC_DOMAIN));
    return port;
}
