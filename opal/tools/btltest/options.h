/* tern-btltest's command line. */
#ifndef TERN_BTLTEST_OPTIONS_H
#define TERN_BTLTEST_OPTIONS_H

#include "opal/runtime/report.h"

enum {
    MAX_MIX_ENTRIES = 32
};

/* Those from KIND_WRITE on work on the peer's memory. */
typedef enum kind {
    KIND_SEND,
    KIND_RESERVE,
    KIND_WRITE,
    KIND_READ,
    KIND_STAGED,
    KIND_ADD,
    KIND_SWAP,
    KIND_COUNT,
} kind_t;

extern const char *const kind_names[KIND_COUNT];

typedef struct range {
    uint64_t least;
    uint64_t most;
} range_t;

typedef struct mix_entry {
    const char *text; /* as the user wrote it */
    kind_t kind;
    range_t segment_bytes;
    range_t segments;
} mix_entry_t;

typedef enum traffic {
    TRAFFIC_ALL,
    TRAFFIC_PAIRS,
    TRAFFIC_INCAST,
} traffic_t;

typedef struct options {
    mix_entry_t mix[MAX_MIX_ENTRIES];
    unsigned mix_count;
    bool mix_is_default;
    traffic_t traffic;
    unsigned count;
    unsigned depth;
    unsigned lanes;
    unsigned seed;
    unsigned timeout_s;
    bool sleeps;
    bool remaps;
    bool wants_help;
} options_t;

extern const char options_help[];

bool options_parse(options_t *options, int argc, char **argv, tern_reason_t *why);

#endif
