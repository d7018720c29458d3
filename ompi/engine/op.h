/* An operation: one send or receive, from its start until the engine hands it back. */
#ifndef TERN_OP_H
#define TERN_OP_H

#include "ompi/engine/match.h"

typedef struct tern_peer tern_peer_t;

/* A cursor over memory that is not one block. Each call moves exactly `bytes`, from where the last
 * one stopped. The helper thread may make the calls. */
typedef struct tern_layout {
    void (*pack)(struct tern_layout *layout, void *to, size_t bytes);
    void (*unpack)(struct tern_layout *layout, const void *from, size_t bytes);
} tern_layout_t;

typedef enum tern_op_state {
    /* Finished: */
    TERN_DONE,
    TERN_CANCELLED,
    TERN_TRUNCATED,
    TERN_NO_MEMORY,
    TERN_NO_BUFFER, /* for a buffered send; only the host ends an operation so */
    TERN_UNREACHABLE,
    /* A receive: */
    TERN_POSTED,
    TERN_RECEIVING,
    /* A send: */
    TERN_QUEUED,  /* its envelope has not left */
    TERN_OFFERED, /* the receiver's last answer is due */
    TERN_SENDING, /* only payload is left to send */
} tern_op_state_t;

/* The receiving end of a message, in a receive or in an unexpected fragment. */
typedef struct tern_inbound {
    tern_peer_t *peer;
    uint64_t total_bytes;
    uint64_t arrived_bytes; /* from the front */
    uint64_t needed_bytes;  /* from the front; less than the total once the back has been got */
    struct tern_direct *direct;
    uint32_t transfer;
    uint32_t lead_bytes; /* what comes unasked */
    bool in_fragment;
    bool listed;     /* in the peer's `inbound` table */
    bool unanswered; /* the sender waits for an accept */
    bool exposed;    /* the sender waits for a release */
} tern_inbound_t;

typedef struct tern_op {
    /* The caller sets these, with `match.key`, before it starts the operation. When a receive
     * finishes, the key is the message's and `bytes` is how much was stored. */
    char *base; /* ignored with a layout */
    size_t bytes;
    tern_layout_t *layout;
    tern_posted_t match; /* a send uses the link for its peer's queues */

    tern_op_state_t state;
    struct tern_op *next_finished;
    union {
        tern_inbound_t inbound; /* a receive in TERN_RECEIVING */
        struct {
            tern_peer_t *peer;
            uint64_t sent_bytes;
            uint64_t allowed_bytes;
            struct tern_direct *direct;

            uint32_t context_id;
            uint32_t transfer;
            bool synchronous;
            bool follows; /* it began right behind another send to the peer */
            bool exposed;
        } send;
    };
} tern_op_t;

static inline tern_op_t *tern_op_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, tern_op_t, match.link);
}

#endif
