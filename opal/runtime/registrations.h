/* A cache of memory registrations. A registration outlives its last use until its memory is
 * released or its room is needed. It covers exactly the bytes and the access that were asked for,
 * so that peers can reach nothing else. Not thread-safe. */
#ifndef TERN_REGISTRATIONS_H
#define TERN_REGISTRATIONS_H

#include "opal/class/list.h"
#include "opal/runtime/releases.h"

enum {
    TERN_MAX_CACHED_REGISTRATIONS = 1024
};

typedef struct tern_registration {
    tern_link_t link; /* in the idle or the busy list */
    tern_span_t span; /* may be wider than what a later user asked for */
    void *handle;     /* what `pin` returned */
    unsigned access;
    unsigned users;
    bool indexed; /* later users may find it */
} tern_registration_t;

typedef struct tern_registrations_config {
    /* NULL with errno set. The bits of `access` are the caller's, and more bits allow more. */
    void *(*pin)(void *context, void *base, size_t bytes, unsigned access);
    void (*unpin)(void *context, void *handle);
    void *context;
    const tern_releases_t *releases; /* NULL: nothing is kept or shared */
    size_t idle_bytes;               /* the most to keep with no user */
} tern_registrations_config_t;

typedef struct tern_registrations {
    tern_registrations_config_t config;
    uint64_t place;   /* in the journal of releases */
    tern_link_t idle; /* least recently used first */
    tern_link_t busy;
    size_t idle_bytes;
    uint64_t hits;
    uint64_t pins;
    size_t count;
    size_t longest_bytes; /* no indexed registration is longer */
    tern_registration_t *index[TERN_MAX_CACHED_REGISTRATIONS]; /* by rising start */
} tern_registrations_t;

void tern_registrations_init(tern_registrations_t *cache,
                             const tern_registrations_config_t *config);
/* Unpins everything, also what is in use. */
void tern_registrations_destroy(tern_registrations_t *cache);

/* NULL, with errno set, if the memory cannot be pinned even with every idle registration gone. */
tern_registration_t *tern_registrations_acquire(tern_registrations_t *cache, void *base,
                                                size_t bytes, unsigned access);
void tern_registrations_release(tern_registrations_t *cache, tern_registration_t *registration);

/* Forgets memory that has been released. Acquiring does so too; call this now and then, so that
 * the pages go back to the kernel. */
void tern_registrations_sweep(tern_registrations_t *cache);
/* Unpins all that is idle. False if nothing was. */
bool tern_registrations_evict_idle(tern_registrations_t *cache);

#endif
