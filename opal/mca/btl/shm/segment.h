/* Creating a segment and mapping a peer's. A segment is a memfd: it has no name in any file system,
 * so it vanishes with the last process that uses it, however that ends. */
#ifndef TERN_SHM_SEGMENT_H
#define TERN_SHM_SEGMENT_H

#include "opal/mca/btl/shm/layout.h"

/* Where a process stands. Both ends work out the same reach from their two circles. */
typedef struct shm_circle {
    char boot_id[36];
    char host[68];
    uint64_t net_namespace;
    uint64_t pid_namespace;
    uint64_t user_namespace;
    uint32_t user;
    uint32_t hidden; /* its /proc entries are closed to others, as a set-id program's are */
} shm_circle_t;

typedef enum shm_reach {
    SHM_THROUGH_PROC,
    SHM_THROUGH_BELL,
    SHM_OUT_OF_REACH
} shm_reach_t;

typedef struct shm_address {
    shm_locator_t locator;
    uint64_t bell;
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

/* Gives the reason for SHM_OUT_OF_REACH. */
shm_reach_t shm_circles_reach(const shm_circle_t *own, const shm_circle_t *other,
                              tern_reason_t *why);
/* Maps a peer's segment from its descriptor; false with errno. */
bool shm_segment_map(shm_segment_t *segment, int fd, uint64_t token);
/* The same through /proc. */
bool shm_segment_open(shm_segment_t *segment, const shm_locator_t *locator, tern_reason_t *why);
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
