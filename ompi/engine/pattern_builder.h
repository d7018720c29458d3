/* Makes a pattern from blocks and loops, given in the order of the packed message. */
#ifndef TERN_PATTERN_BUILDER_H
#define TERN_PATTERN_BUILDER_H

#include "ompi/engine/pattern.h"

/* Starts zeroed, and must be finished. */
typedef struct tern_pattern_builder {
    tern_pattern_t sequence;
    tern_pattern_t list; /* the latest blocks, which will be the sequence's next child */
    bool failed;
} tern_pattern_builder_t;

/* Adds `count` blocks, `stride` apart. Either number may be zero. */
void tern_pattern_add_blocks(tern_pattern_builder_t *builder, ptrdiff_t offset, size_t block_bytes,
                             size_t count, ptrdiff_t stride);
/* Finishes `body`, and adds `count` copies of it, `stride` apart. Both may be empty. */
void tern_pattern_add_loop(tern_pattern_builder_t *builder, tern_pattern_builder_t *body,
                           size_t count, ptrdiff_t stride);
/* NULL if the builder is empty or has failed, as it does when out of memory. */
tern_pattern_t *tern_pattern_finish(tern_pattern_builder_t *builder);

/* The rest is for what tern_pattern_finish returned. */

/* Makes it faster to copy if it is repeated at this stride. Call it once at most. */
void tern_pattern_tune(tern_pattern_t *pattern, ptrdiff_t stride);
void tern_pattern_destroy(tern_pattern_t *pattern);

#endif
