/* A port's bell: a datagram socket in the abstract namespace, so it too leaves nothing behind.
 * Peers ring it to wake the port's owner. Those that cannot open its segment through /proc also use
 * it to hand theirs over, and get the owner's in return. */
#ifndef TERN_SHM_BELL_H
#define TERN_SHM_BELL_H

#include "opal/class/compiler.h"

/* Comes with a segment's descriptor. Anybody can list bells, but only the job knows the tokens. */
typedef struct shm_introduction {
    uint64_t receiver_token;
    uint64_t sender_token;
} shm_introduction_t;

/* Returns the socket, or -1 with errno. */
int shm_bell_open(uint64_t name);
void shm_bell_ring(int own_fd, uint64_t name);

/* False, with errno, when it is not sent: EAGAIN says to try again. */
bool shm_bell_introduce(int own_fd, uint64_t name, const shm_introduction_t *introduction,
                        int segment_fd);

/* Discards rings up to the next introduction, and returns its descriptor for the caller to close.
 * -1 when the socket is empty. */
int shm_bell_answer(int own_fd, shm_introduction_t *introduction);

#endif
