/* What each operation does and carries. Both ends work that out from the same seed, so nothing that
 * the transport delivers is taken on trust. */
#ifndef TERN_BTLTEST_PLAN_H
#define TERN_BTLTEST_PLAN_H

#include "opal/mca/btl/contract.h"
#include "opal/tools/btltest/options.h"

typedef struct plan {
    uint64_t key; /* chooses the contents */
    unsigned entry;
    kind_t kind;
    size_t segment_bytes;
    size_t segments;
} plan_t;

/* Spreads a change in either argument over all bits of the result. */
uint64_t scramble(uint64_t state, uint64_t addition);

/* Stands for what one port starts towards another. */
uint64_t plan_stream(const options_t *options, const tern_name_t *from, const tern_name_t *to);
bool port_offers(const tern_port_t *port, kind_t kind);
/* Operation `number` of a stream. The port must offer at least one entry of the mix. */
plan_t plan_operation(const options_t *options, const tern_port_t *port, uint64_t stream,
                      uint32_t number);

static inline size_t plan_bytes(const plan_t *plan)
{
    return plan->segment_bytes * plan->segments;
}

/* Each key has endless contents. These take the part that begins at `offset`. */
void contents_init(void);
void contents_write(void *to, uint64_t key, size_t offset, size_t bytes);
/* The index of the first wrong byte, or `bytes`. */
size_t contents_compare(const void *found, uint64_t key, size_t offset, size_t bytes);

#endif
