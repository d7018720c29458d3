#include "opal/mca/btl/fabric/params.h"

static const tern_param_t rows[TERN_FABRIC_PARAM_COUNT] = {
    [TERN_FABRIC_PROVIDER_INCLUDE] =
        {
            .name = "provider_include",
            .type = TERN_PARAM_TEXT,
            .level = TERN_FOR_USERS,
            .help = "The libfabric providers to try, best first, separated by commas. Unset: any "
                    "that drives hardware.",
        },
    [TERN_FABRIC_PROVIDER_EXCLUDE] =
        {
            .name = "provider_exclude",
            .type = TERN_PARAM_TEXT,
            .level = TERN_FOR_USERS,
            .help = "Providers never to use, separated by commas. A name matches a whole stack, "
                    "such as verbs;ofi_rxd, or one layer of it.",
        },
    [TERN_FABRIC_DOMAIN] =
        {
            .name = "domain",
            .type = TERN_PARAM_TEXT,
            .level = TERN_FOR_USERS,
            .help = "The device or interface to use, as fi_info names its domain. Unset: the "
                    "provider's first.",
        },
    [TERN_FABRIC_CONNECT_TIMEOUT] =
        {
            .name = "connect_timeout",
            .level = TERN_FOR_USERS,
            .fallback.integer = 30,
            .minimum = 1,
            .maximum = 86400,
            .unit = "seconds",
            .help = "How long a peer may take to answer the first contact. With --mca btl unset, "
                    "a host that is silent for a tenth of this gets another transport.",
        },
    [TERN_FABRIC_STATS] =
        {
            .name = "stats",
            .type = TERN_PARAM_FLAG,
            .level = TERN_FOR_USERS,
            .help = "Print each rank's libfabric statistics at finalize.",
        },
    [TERN_FABRIC_PACKET_SIZE] =
        {
            .name = "packet_size",
            .level = TERN_FOR_TUNERS,
            .maximum = TERN_MIB,
            .unit = "bytes",
            .help = "Largest libfabric message, at least 1024, and the same on every rank. 0 fits "
                    "it to the provider.",
        },
    [TERN_FABRIC_EAGER_LIMIT] =
        {
            .name = "eager_limit",
            .level = TERN_FOR_TUNERS,
            .maximum = 64 * TERN_MIB,
            .unit = "bytes",
            .help = "Longest message that is sent without waiting for its receive. 0 fits it to "
                    "the provider.",
        },
    [TERN_FABRIC_DEPTH] =
        {
            .name = "depth",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 16,
            .minimum = 1,
            .maximum = 4096,
            .unit = "operations",
            .help =
                "How many packets, and how many reads and writes, may be under way to one peer.",
        },
    [TERN_FABRIC_RECEIVE_SIZE] =
        {
            .name = "receive_size",
            .level = TERN_FOR_TUNERS,
            .maximum = 256 * TERN_MIB,
            .unit = "bytes",
            .help = "Memory for a lane's receive buffers; it holds at least 8 packets. 0 makes "
                    "room for 32.",
        },
    [TERN_FABRIC_MULTI_RECEIVE] =
        {
            .name = "multi_receive",
            .type = TERN_PARAM_FLAG,
            .level = TERN_FOR_TUNERS,
            .fallback.flag = true,
            .help = "Whether many packets share a receive buffer, if the provider can do that.",
        },
    [TERN_FABRIC_RMA] =
        {
            .name = "rma",
            .type = TERN_PARAM_FLAG,
            .level = TERN_FOR_USERS,
            .fallback.flag = true,
            .help = "Whether long messages move by the provider's remote reads and writes, if it "
                    "has them.",
        },
    [TERN_FABRIC_RMA_MIN] =
        {
            .name = "rma_min",
            .level = TERN_FOR_TUNERS,
            .maximum = TERN_GIB,
            .unit = "bytes",
            .help = "Shortest message above the eager limit that moves by remote read or write. 0 "
                    "fits it to the provider.",
        },
    [TERN_FABRIC_RMA_MAX] =
        {
            .name = "rma_max",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = 64 * TERN_MIB,
            .minimum = 4096,
            .maximum = TERN_GIB,
            .unit = "bytes",
            .help = "Longest single read or write. The provider's own cap applies too.",
        },
    [TERN_FABRIC_CACHE_SIZE] =
        {
            .name = "cache_size",
            .level = TERN_FOR_TUNERS,
            .fallback.integer = TERN_GIB,
            .maximum = 1024 * TERN_GIB,
            .unit = "bytes",
            .help = "How much of the application's memory a lane keeps registered between "
                    "transfers, where the provider pins it.",
        },
};

const tern_param_table_t tern_fabric_params = {"btl", "fabric", rows, TERN_COUNT(rows)};
