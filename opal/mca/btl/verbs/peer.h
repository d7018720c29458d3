/* A peer. It always has a reliable channel over datagrams, and may get a connection. Messages move
 * to the connection when the channel has delivered all that it holds, which keeps them in order. */
#ifndef TERN_VERBS_PEER_H
#define TERN_VERBS_PEER_H

#include "opal/mca/btl/verbs/port.h"

typedef enum tern_verbs_stage {
    TERN_VERBS_UNASKED,  /* datagrams, and no connection has been asked for */
    TERN_VERBS_CALLING,  /* datagrams, until the peer says that its queue pair is paired */
    TERN_VERBS_DRAINING, /* full, until the channel is empty */
    TERN_VERBS_OPEN,     /* the connection */
    TERN_VERBS_DECLINED, /* datagrams for good */
    TERN_VERBS_GONE,     /* it has closed or failed; messages to it are dropped */
} tern_verbs_stage_t;

typedef struct tern_verbs_connection {
    struct tern_verbs_peer *peer;
    tern_link_t active;
    bool is_paired;
    tern_header_t previous; /* the last header sent: records leave out what they repeat */
    tern_record_reader_t reader;
    char *reserved;
    tern_rma_t *staged; /* the put that is on its way into the ring */
    size_t staged_bytes;
    tern_verbs_queue_t queue;
} tern_verbs_connection_t;

typedef struct tern_verbs_peer {
    tern_endpoint_t endpoint;
    tern_verbs_connection_t *connection; /* from CALLING to OPEN, and if it is GONE after that */
    tern_verbs_stage_t stage;
    bool was_heard;
    bool owes_greeting;
    bool was_warned_of;
    size_t messages; /* sent in datagrams; halved every second */
    tern_link_t ready;
    tern_link_t timed;
    uint64_t due_ns;
    /* While an answer to a greeting is awaited. */
    uint64_t greet_ns;
    uint64_t waited_ns;
    const tern_verbs_route_t *route;
    tern_name_t name;
    tern_verbs_card_t card;
    tern_channel_t channel;
} tern_verbs_peer_t;

_Static_assert(sizeof(tern_verbs_peer_t) < TERN_KIB, "an idle peer costs nothing else");

static inline tern_verbs_peer_t *tern_verbs_peer_of(tern_endpoint_t *endpoint)
{
    return TERN_CONTAINER(endpoint, tern_verbs_peer_t, endpoint);
}

static inline tern_verbs_port_t *tern_verbs_port_for(const tern_verbs_peer_t *peer)
{
    return tern_verbs_port_of(peer->endpoint.port);
}

/* peer.c */
bool tern_verbs_card_is_sound(tern_verbs_card_t *card);
/* Finds or admits the peer. NULL with the reason. */
tern_verbs_peer_t *tern_verbs_peer_meet(tern_verbs_port_t *port, const tern_name_t *name,
                                        const tern_verbs_card_t *card, tern_reason_t *why);
/* Sends the datagrams that are due, and sets the peer's deadline. Needs the port's `now_ns`. */
void tern_verbs_peer_serve(tern_verbs_peer_t *peer);
/* Serves the peer now, or at the end of the `progress` that is under way. */
void tern_verbs_peer_wake(tern_verbs_peer_t *peer);
void tern_verbs_peer_drop(tern_verbs_peer_t *peer);

/* faults.c: the text goes on from the peer's name. */
void tern_verbs_peer_fail(tern_verbs_peer_t *peer, const char *format, ...) TERN_PRINTF(2, 3);
void tern_verbs_connection_fail(tern_verbs_peer_t *peer, const char *cause);
void tern_verbs_check_silence(tern_verbs_peer_t *peer);

static inline void tern_verbs_check_reader(tern_verbs_peer_t *peer,
                                           const tern_record_reader_t *reader)
{
    if (TERN_UNLIKELY(reader->broken))
        tern_verbs_peer_fail(peer,
                             "sent a message that is corrupt, or for which there is no memory");
}

/* contact.c: asks for a connection, if that has not been settled and the port may have one more. */
void tern_verbs_call(tern_verbs_peer_t *peer);
/* Notes a message sent in datagrams, and calls the peer if that makes it busy. */
void tern_verbs_count_message(tern_verbs_peer_t *peer);
void tern_verbs_halve_message_counts(tern_verbs_port_t *port);
/* False if the datagram queue is full. */
bool tern_verbs_greet_if_due(tern_verbs_peer_t *peer);
uint64_t tern_verbs_greeting_deadline(const tern_verbs_peer_t *peer);
void tern_verbs_take_greeting(tern_verbs_port_t *port, const tern_verbs_greeting_t *greeting);
void tern_verbs_peer_is_paired(tern_verbs_peer_t *peer);

/* datagram.c */
void tern_verbs_use_datagrams(tern_endpoint_t *endpoint);
/* False if the datagram queue is full. */
bool tern_verbs_emit(tern_verbs_peer_t *peer);

/* connection.c: these two return false with errno set. */
bool tern_verbs_connection_create(tern_verbs_peer_t *peer);
bool tern_verbs_connection_pair(tern_verbs_connection_t *connection, uint32_t remote_qp);
void tern_verbs_connection_destroy(tern_verbs_peer_t *peer);
void tern_verbs_shared_pool_close(tern_verbs_port_t *port);
/* Takes completions and sends what they made room for. Returns their number. */
int tern_verbs_connection_advance(tern_verbs_connection_t *connection);
/* Follows whatever touches the queue: reports its fault, or has `progress` attend to it. */
void tern_verbs_connection_settle(tern_verbs_connection_t *connection);

/* stream.c */
void tern_verbs_use_connection(tern_endpoint_t *endpoint);
void tern_verbs_take_send(void *context, const struct ibv_wc *completion, const char *data);

/* rma.c: moves the staged put on as far as there is room. */
void tern_verbs_stage(tern_verbs_connection_t *connection);

#endif
