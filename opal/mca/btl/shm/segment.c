#include "opal/mca/btl/shm/segment.h"

#include "opal/mca/btl/shm/params.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(TERN_COUNT(((shm_head_t *)0)->rings) == TERN_SHM_MAX_RINGS,
               "a control for each ring");

static bool read_boot_id(shm_circle_t *circle)
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = read(fd, circle->boot_id, sizeof circle->boot_id) == sizeof circle->boot_id;
    close(fd);
    return whole;
}

/* 0 on a kernel without that kind. */
static uint64_t namespace_at(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

static bool find_circle(shm_circle_t *circle, tern_reason_t *why)
{
    if (!read_boot_id(circle) || gethostname(circle->host, sizeof circle->host - 1)) {
        tern_reason_add(why, "cannot read /proc (%s); it must be mounted", strerror(errno));
        return false;
    }
    circle->net_namespace = namespace_at("/proc/self/ns/net");
    circle->pid_namespace = namespace_at("/proc/self/ns/pid");
    circle->user_namespace = namespace_at("/proc/self/ns/user");
    circle->user = geteuid();
    circle->hidden = prctl(PR_GET_DUMPABLE) != 1;
    return true;
}

shm_reach_t shm_circles_reach(const shm_circle_t *own, const shm_circle_t *other,
                              tern_reason_t *why)
{
    if (memcmp(own->boot_id, other->boot_id, sizeof own->boot_id) != 0 ||
        memcmp(own->host, other->host, sizeof own->host) != 0) {
        tern_reason_add(why, "it is on another host, %.*s", (int)sizeof other->host, other->host);
        return SHM_OUT_OF_REACH;
    }
    if (own->net_namespace != other->net_namespace) {
        tern_reason_add(why, "it is in another network namespace");
        return SHM_OUT_OF_REACH;
    }
    return own->hidden || memcmp(own, other, sizeof *own) != 0 ? SHM_THROUGH_BELL
                                                               : SHM_THROUGH_PROC;
}

static shm_geometry_t lay_out(shm_geometry_t geometry, size_t pool_bytes)
{
    geometry.rings_offset = tern_round_up(sizeof(shm_head_t), SHM_PAGE_BYTES);
    geometry.pool_offset = geometry.rings_offset + (size_t)geometry.ring_count *
                                                       (geometry.ring_bytes + SHM_RING_SLACK_BYTES);
    geometry.segment_bytes = geometry.pool_offset + pool_bytes;
    return geometry;
}

static shm_head_t *map(int fd, size_t bytes)
{
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return base == MAP_FAILED ? NULL : base;
}

bool shm_segment_create(shm_segment_t *segment, shm_address_t *address, const tern_name_t *name,
                        size_t pool_bytes, tern_reason_t *why)
{
    memset(address, 0, sizeof *address);
    if (!find_circle(&address->circle, why))
        return false;
    segment->geometry = lay_out(segment->geometry, pool_bytes);
    const size_t bytes = segment->geometry.segment_bytes;
    shm_locator_t *locator = &address->locator;
    locator->pid = getpid();
    locator->fd = memfd_create("tern-shm", MFD_CLOEXEC);
    if (locator->fd < 0 || ftruncate(locator->fd, (off_t)bytes) ||
        getentropy(&locator->token, sizeof locator->token) ||
        getentropy(&address->bell, sizeof address->bell) ||
        !(segment->head = map(locator->fd, bytes))) {
        tern_reason_add(why,
                        "cannot create %zu KiB of shared memory (%s); check ulimit -n, -f and -v",
                        bytes / TERN_KIB, strerror(errno));
        if (locator->fd >= 0)
            close(locator->fd);
        return false;
    }
    segment->head->token = locator->token;
    segment->head->bell = address->bell;
    segment->head->wire_version = TERN_WIRE_VERSION;
    segment->head->name = *name;
    segment->head->geometry = segment->geometry;
    return true;
}

static bool is_sound(const shm_geometry_t *geometry, size_t file_bytes)
{
    const shm_geometry_t expected = lay_out(*geometry, 0);
    return geometry->ring_count <= TERN_SHM_MAX_RINGS &&
           geometry->ring_bytes >= 2 * SHM_RING_SLACK_BYTES &&
           !(geometry->ring_bytes & (geometry->ring_bytes - 1)) &&
           geometry->rings_offset == expected.rings_offset &&
           geometry->pool_offset == expected.pool_offset && geometry->segment_bytes == file_bytes &&
           geometry->pool_offset <= file_bytes && geometry->unit_log2 < 32;
}

/* The token tells the segment from whatever a later process with the same pid has open. */
bool shm_segment_map(shm_segment_t *segment, int fd, uint64_t token)
{
    struct stat file;
    uint64_t found;
    errno = ESRCH;
    if (fstat(fd, &file) || file.st_size < (off_t)sizeof(shm_head_t) ||
        pread(fd, &found, sizeof found, offsetof(shm_head_t, token)) != sizeof found ||
        found != token || !(segment->head = map(fd, (size_t)file.st_size)))
        return false;
    segment->geometry = segment->head->geometry;
    if (segment->head->wire_version == TERN_WIRE_VERSION &&
        is_sound(&segment->geometry, (size_t)file.st_size))
        return true;
    munmap(segment->head, (size_t)file.st_size);
    errno = EPROTO;
    return false;
}

bool shm_segment_open(shm_segment_t *segment, const shm_locator_t *locator, tern_reason_t *why)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", locator->pid, locator->fd);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    bool attached = fd >= 0 && shm_segment_map(segment, fd, locator->token);
    if (!attached)
        tern_reason_add(why, "cannot map the shared memory of process %d (%s)", locator->pid,
                        strerror(errno));
    if (fd >= 0)
        close(fd);
    return attached;
}

void shm_segment_detach(shm_segment_t *segment)
{
    munmap(segment->head, segment->geometry.segment_bytes);
}
