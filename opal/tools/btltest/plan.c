#include "opal/tools/btltest/plan.h"

#include <string.h>

enum {
    /* A prime, so that data misplaced by any round number is seen. It fits a core's cache. */
    PERIOD_BYTES = 131071
};

static char noise[PERIOD_BYTES];

uint64_t scramble(uint64_t state, uint64_t addition)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = state + (addition + 1) * odd;
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 31) * odd;
    return bits ^ bits >> 32;
}

uint64_t plan_stream(const options_t *options, const tern_name_t *from, const tern_name_t *to)
{
    return scramble(scramble(options->seed, from->process * TERN_MAX_LANES + from->lane),
                    to->process * TERN_MAX_LANES + to->lane);
}

bool port_offers(const tern_port_t *port, kind_t kind)
{
    if (kind < KIND_WRITE)
        return true;
    if (!port->rma)
        return false;
    return kind == KIND_STAGED ? port->rma->stages : kind < KIND_ADD || port->rma->atomics;
}

/* Every order of magnitude in the range is as likely as any other. */
static uint64_t draw(range_t range, uint64_t dice)
{
    const unsigned low_bits = tern_log2_ceil(range.least + 1);
    const unsigned high_bits = tern_log2_ceil(range.most + 1);
    const uint64_t ceiling = UINT64_C(1) << (low_bits + (dice >> 48) % (high_bits - low_bits + 1));
    const uint64_t least = tern_max(range.least, ceiling / 2);
    return least + dice % (tern_min(range.most, ceiling - 1) - least + 1);
}

plan_t plan_operation(const options_t *options, const tern_port_t *port, uint64_t stream,
                      uint32_t number)
{
    plan_t plan = {.key = stream + number};
    do {
        plan.key = scramble(plan.key, number);
        plan.entry = (unsigned)(plan.key % options->mix_count);
        plan.kind = options->mix[plan.entry].kind;
    } while (!port_offers(port, plan.kind));
    plan.segment_bytes = draw(options->mix[plan.entry].segment_bytes, scramble(plan.key, 0));
    plan.segments = draw(options->mix[plan.entry].segments, scramble(plan.key, 1));
    return plan;
}

void contents_init(void)
{
    for (size_t i = 0; i < PERIOD_BYTES; i++)
        noise[i] = (char)scramble(0, i);
}

/* Returns the contents at `offset`, and cuts `bytes` to how far they run on. */
static const char *stretch(uint64_t key, size_t offset, size_t *bytes)
{
    const size_t at = (key % PERIOD_BYTES + offset) % PERIOD_BYTES;
    *bytes = tern_min(*bytes, PERIOD_BYTES - at);
    return noise + at;
}

void contents_write(void *to, uint64_t key, size_t offset, size_t bytes)
{
    for (size_t done = 0, part; (part = bytes - done); done += part) {
        const char *from = stretch(key, offset + done, &part);
        memcpy((char *)to + done, from, part);
    }
}

size_t contents_compare(const void *found, uint64_t key, size_t offset, size_t bytes)
{
    const char *actual = found;
    for (size_t done = 0, part; (part = bytes - done); done += part) {
        const char *expected = stretch(key, offset + done, &part);
        if (memcmp(actual + done, expected, part) != 0) {
            while (done < bytes && actual[done] == *expected++)
                done++;
            return done;
        }
    }
    return bytes;
}
