#include "opal/mca/btl/shm/bell.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Bounds the work that a stranger's datagrams can cause in one call. */
enum {
    MAX_DISCARDS = 256
};

typedef union descriptor_control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} descriptor_control_t;

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "tern-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int shm_bell_open(uint64_t name)
{
    struct sockaddr_un address;
    const socklen_t length = address_of(name, &address);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) == 0)
        return fd;
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
}

void shm_bell_ring(int own_fd, uint64_t name)
{
    struct sockaddr_un address;
    const socklen_t length = address_of(name, &address);
    /* A ring that is lost only leaves the sleeper to its timer. */
    (void)sendto(own_fd, "", 0, MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

bool shm_bell_introduce(int own_fd, uint64_t name, const shm_introduction_t *introduction,
                        int segment_fd)
{
    struct sockaddr_un address;
    struct iovec body = {(void *)introduction, sizeof *introduction};
    descriptor_control_t control = {0};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof segment_fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &segment_fd, sizeof segment_fd);
    const struct msghdr message = {
        .msg_name = &address,
        .msg_namelen = address_of(name, &address),
        .msg_iov = &body,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (sendmsg(own_fd, &message, MSG_NOSIGNAL) >= 0)
        return true;
    /* The user's descriptors in flight are at their limit until the receivers take some. */
    if (errno == ETOOMANYREFS)
        errno = EAGAIN;
    return false;
}

int shm_bell_answer(int own_fd, shm_introduction_t *introduction)
{
    for (int discards = 0; discards < MAX_DISCARDS; discards++) {
        struct iovec body = {introduction, sizeof *introduction};
        descriptor_control_t control;
        /* Room for one descriptor exactly: the kernel closes any others. */
        struct msghdr message = {.msg_iov = &body,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = CMSG_LEN(sizeof(int))};
        const ssize_t bytes = recvmsg(own_fd, &message, MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            break;
        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof(int)))
            continue;
        int fd;
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
        if (bytes == sizeof *introduction)
            return fd;
        close(fd);
    }
    return -1;
}
