/* Creating a segment and mapping a peer's. A segment is a memfd: it has no name in any file system,
 * so it vanishes with the last process that uses it, however that ends. */
#ifndef TERN_SHM_SEGMENT_H
#define TERN_SHM_SEGMENT_H

#include "opal/mca/btl/shm/layout.h"

/* Two processes with equal circles can each open the other's segment. */
typedef struct shm_circle {
    char boot_id[36];
    uint32_t user;
    uint64_t pid_namespace;
    uint64_t user_namespace;
    char host[72];
} shm_circle_t;

typedef struct shm_address {
    shm_locator_t locator;
    shm_circle_t circle;
} shm_address_t;

typedef struct shm_segment {
    shm_head_t *head;
    shm_geometry_t geometry; /* a checked copy */
} shm_segment_t;

/* The caller has set the geometry's ring count, ring size and unit, and closes the locator's
 * descriptor when no more peers will come. */
bool shm_segment_create(shm_segment_t *segment, shm_address_t *address, const tern_name_t *name,
                        size_t pool_bytes, tern_reason_t *why);

bool shm_circles_meet(const shm_circle_t *own, const shm_circle_t *other, tern_reason_t *why);
bool shm_segment_attach(shm_segment_t *segment, const shm_locator_t *locator, tern_reason_t *why);
void shm_segment_detach(shm_segment_t *segment);

static inline char *shm_segment_at(const shm_segment_t *segment, size_t offset)
{
    return (char *)segment->head + offset;
}

static inline char *shm_segment_ring(const shm_segment_t *segment, size_t ring)
{
    const shm_geometry_t *geometry = &segment->geometry;
    return shm_segment_at(segment, geometry->rings_offset +
                                       ring * (geometry->ring_bytes + SHM_RING_SLACK_BYTES));
}

#endif
