#include "opal/tools/btltest/options.h"

#include "opal/mca/btl/contract.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SEGMENTS = 65536,
    MAX_DEPTH = 4096,
};

#define MAX_OPERATION_BYTES (16 * TERN_GIB)

const char *const kind_names[KIND_COUNT] = {"send",   "reserve", "write", "read",
                                            "staged", "add",     "swap"};
static const char *const traffic_names[] = {"all", "pairs", "incast"};
static const char *const default_mix[] = {
    "send:0-256:1-32", "send:0-256K:1-2",   "reserve:0-64K:1-4", "write:1-256K:1-4",
    "read:1-256K:1-4", "staged:1-256K:1-4", "add:8:1-4",         "swap:8:1-4",
};

const char options_help[] =
    "Usage: mpirun [--mca btl TRANSPORT] tern-btltest [OPTION]... [KIND[:SIZE[:SEGMENTS]]]...\n"
    "\n"
    "Runs a mix of operations between ranks over Tern's transports, and checks every byte.\n"
    "\n"
    "  KIND      send, reserve (a send written in place), write, read, staged (a write\n"
    "            through the transport's memory), add or swap (atomics, of 8 bytes)\n"
    "  SIZE      bytes in a segment, such as 8, 64K or 1-4M (default 8)\n"
    "  SEGMENTS  segments in an operation, such as 4 or 1-16 (default 1)\n"
    "\n"
    "With no KIND, everything that the transport offers is run, at many sizes.\n"
    "\n"
    "  --count N       operations that each endpoint starts (default 1000)\n"
    "  --depth N       how many of them may be under way at once (default 8)\n"
    "  --lanes N       ports per rank; each meets every port of its peers (default 1)\n"
    "  --traffic NAME  all: between all ranks (default); pairs: from the lower half of the\n"
    "                  ranks to the upper; incast: from everyone to rank 0\n"
    "  --remap         map fresh memory for every read and write\n"
    "  --sleep         sleep when idle, as Tern's helper thread does\n"
    "  --seed N        chooses sizes, order and contents (default 1)\n"
    "  --timeout N     fail after N seconds in which nothing arrives (default 60)\n"
    "  --help\n";

/* Reads a number with an optional K, M or G, and moves `text` past it. */
static bool read_number(const char **text, uint64_t *number)
{
    static const char suffixes[] = "KMG";
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *number = strtoull(*text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
    *text = end + (suffix != NULL);
    const unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    return !__builtin_mul_overflow(*number, UINT64_C(1) << shift, number);
}

/* Reads ":N" or ":N-M", if the text goes on. */
static bool read_range(const char **text, range_t *range)
{
    if (!**text)
        return true;
    if (*(*text)++ != ':' || !read_number(text, &range->least))
        return false;
    range->most = range->least;
    if (**text != '-')
        return true;
    ++*text;
    return read_number(text, &range->most) && range->least <= range->most;
}

/* `count` if the first `length` characters are none of the names. */
static unsigned find_name(const char *const *names, unsigned count, const char *text, size_t length)
{
    unsigned i = 0;
    while (i < count && (strlen(names[i]) != length || strncmp(names[i], text, length) != 0))
        i++;
    return i;
}

static const char *fault_of(const mix_entry_t *entry)
{
    if (!entry->segments.least || entry->segments.most > MAX_SEGMENTS)
        return "an operation has from 1 to 65536 segments";
    if (entry->segment_bytes.most > MAX_OPERATION_BYTES / entry->segments.most)
        return "an operation holds at most 16G";
    if (entry->kind >= KIND_ADD && (entry->segment_bytes.least != sizeof(uint64_t) ||
                                    entry->segment_bytes.most != sizeof(uint64_t)))
        return "an atomic's size is 8";
    if (entry->kind >= KIND_WRITE && !entry->segment_bytes.least)
        return "only sends can be empty";
    return NULL;
}

static bool add_entry(options_t *options, const char *text, tern_reason_t *why)
{
    const char *rest = text + strcspn(text, ":");
    mix_entry_t entry = {
        .text = text,
        .kind = find_name(kind_names, KIND_COUNT, text, (size_t)(rest - text)),
        .segment_bytes = {sizeof(uint64_t), sizeof(uint64_t)},
        .segments = {1, 1},
    };
    const char *fault;
    if (options->mix_count == MAX_MIX_ENTRIES)
        fault = "a mix has at most 32 entries";
    else if (entry.kind == KIND_COUNT)
        fault = "the kinds are send, reserve, write, read, staged, add and swap";
    else if (!read_range(&rest, &entry.segment_bytes) || !read_range(&rest, &entry.segments) ||
             *rest)
        fault = "write KIND:SIZE:SEGMENTS, such as send:8, write:64K:4 or read:1-1M:1-4";
    else
        fault = fault_of(&entry);
    if (fault)
        tern_reason_add(why, "bad operation '%s': %s", text, fault);
    else
        options->mix[options->mix_count++] = entry;
    return !fault;
}

static bool set_number(unsigned *setting, const char *name, unsigned least, unsigned most,
                       tern_reason_t *why)
{
    const char *rest = optarg;
    uint64_t number;
    if (!read_number(&rest, &number) || *rest || number < least || number > most) {
        tern_reason_add(why, "--%s takes a number from %u to %u, not '%s'", name, least, most,
                        optarg);
        return false;
    }
    *setting = (unsigned)number;
    return true;
}

static bool set_traffic(options_t *options, tern_reason_t *why)
{
    options->traffic = find_name(traffic_names, TERN_COUNT(traffic_names), optarg, strlen(optarg));
    if (options->traffic == TERN_COUNT(traffic_names))
        tern_reason_add(why, "--traffic takes all, pairs or incast, not '%s'", optarg);
    return options->traffic != TERN_COUNT(traffic_names);
}

static bool apply(options_t *options, int letter, const char *word, tern_reason_t *why)
{
    switch (letter) {
    case 'c':
        return set_number(&options->count, "count", 1, INT32_MAX, why);
    case 'd':
        return set_number(&options->depth, "depth", 1, MAX_DEPTH, why);
    case 'l':
        return set_number(&options->lanes, "lanes", 1, TERN_MAX_LANES, why);
    case 's':
        return set_number(&options->seed, "seed", 0, UINT32_MAX, why);
    case 't':
        return set_number(&options->timeout_s, "timeout", 1, INT32_MAX, why);
    case 'f':
        return set_traffic(options, why);
    case 'r':
        return options->remaps = true;
    case 'z':
        return options->sleeps = true;
    case 'h':
        return options->wants_help = true;
    case ':':
        tern_reason_add(why, "%s needs a value", word);
        return false;
    default:
        tern_reason_add(why, "unknown option '%s'; --help lists them", word);
        return false;
    }
}

bool options_parse(options_t *options, int argc, char **argv, tern_reason_t *why)
{
    static const struct option known[] = {
        {"count", required_argument, NULL, 'c'},   {"depth", required_argument, NULL, 'd'},
        {"lanes", required_argument, NULL, 'l'},   {"seed", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'}, {"traffic", required_argument, NULL, 'f'},
        {"remap", no_argument, NULL, 'r'},         {"sleep", no_argument, NULL, 'z'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    *options = (options_t){.count = 1000, .depth = 8, .lanes = 1, .seed = 1, .timeout_s = 60};
    /* The leading dash makes each operation come back as letter 1, in its place. */
    for (int letter, at = optind; (letter = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
         at = optind)
        if (!(letter == 1 ? add_entry(options, optarg, why)
                          : apply(options, letter, argv[at], why)))
            return false;
    for (; optind < argc; optind++)
        if (!add_entry(options, argv[optind], why))
            return false;

    options->mix_is_default = !options->mix_count;
    for (size_t i = 0; options->mix_is_default && i < TERN_COUNT(default_mix); i++)
        add_entry(options, default_mix[i], why);
    return true;
}
