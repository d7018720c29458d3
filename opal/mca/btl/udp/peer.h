/* A port's state for one peer, and the steps of its life. */
#ifndef TERN_UDP_PEER_H
#define TERN_UDP_PEER_H

#include "opal/mca/btl/udp/paths.h"
#include "opal/mca/btl/udp/port.h"

typedef enum tern_udp_state {
    TERN_UDP_CALLING, /* no path has answered yet */
    TERN_UDP_OPEN,
    TERN_UDP_LEAVING, /* this port is closing, and has said so */
    TERN_UDP_GONE,    /* finished or failed; messages to it are discarded */
} tern_udp_state_t;

/* Something that is sent again until it is answered. */
typedef struct tern_udp_retry {
    uint64_t due_ns; /* TERN_NEVER when there is nothing to send */
    uint32_t tries;
} tern_udp_retry_t;

/* Looking for the best path that answers. */
typedef struct tern_udp_search {
    tern_udp_retry_t retry;
    uint64_t waited_ns;
    uint16_t number;
    uint16_t best;     /* that has answered; the number of paths while none has */
    uint16_t last_try; /* once one has */
    bool is_alarmed;
} tern_udp_search_t;

/* Bisecting for the largest datagram that gets through. */
typedef struct tern_udp_sizing {
    tern_udp_retry_t retry;
    uint64_t ended_ns;
    uint16_t trial_bytes;
    uint16_t most_bytes; /* nothing larger got through */
} tern_udp_sizing_t;

/* Small messages that wait for others to share their datagrams. */
typedef struct tern_udp_batch {
    uint64_t full_at;  /* the stream offset at which it leaves; 0 while there is none */
    uint64_t since_ns; /* when it began, or else when the last message left */
    tern_link_t link;
    unsigned polls; /* the port's, at that time */
    unsigned run;   /* messages sent in a row, with no pause and no poll */
} tern_udp_batch_t;

typedef struct tern_udp_peer {
    tern_endpoint_t endpoint;
    tern_udp_batch_t batch;
    tern_channel_t channel;
    uint64_t key;
    uint64_t due_ns;
    tern_link_t ready;
    tern_link_t timed;
    tern_udp_state_t state;
    uint16_t burst_packets;
    uint8_t path; /* the one in use */
    uint8_t path_count;
    bool was_warned_of;
    tern_udp_search_t search;
    tern_udp_sizing_t sizing;
    tern_udp_retry_t farewell;
    tern_name_t name;
    char host[TERN_UDP_HOST_NAME_BYTES];
    tern_udp_path_t paths[];
} tern_udp_peer_t;

/* The margin is for the allocator's header and the peer's share of the port's map. */
_Static_assert(sizeof(tern_udp_peer_t) + TERN_UDP_MAX_PATHS * sizeof(tern_udp_path_t) + 48 < 1024,
               "an idle peer takes under 1 KiB");

static inline tern_udp_port_t *tern_udp_port_for(const tern_udp_peer_t *peer)
{
    return tern_udp_port_of(peer->endpoint.port);
}

static inline uint64_t tern_udp_seal_for(const tern_udp_peer_t *peer)
{
    return tern_udp_seal(tern_udp_port_for(peer)->card.key, peer->key);
}

/* peer.c */
/* Finds the peer, or admits it and starts to call it. NULL, with the reason, if it cannot. `card`
 * has passed tern_udp_card_read. */
tern_udp_peer_t *tern_udp_peer_meet(tern_udp_port_t *port, const tern_name_t *name,
                                    const tern_udp_card_t *card, tern_reason_t *why);
/* Checks and copies a card that came from elsewhere; more bytes may follow it. */
bool tern_udp_card_read(const void *data, size_t bytes, tern_udp_card_t *card);
/* Queues an open peer's next burst on the port's output. False if none is due. */
bool tern_udp_peer_emit(tern_udp_peer_t *peer);
/* Queues on the port's output whatever is due by the port's `now_ns`. */
void tern_udp_peer_serve(tern_udp_peer_t *peer);
/* Makes sure that the peer is served by its next deadline. */
void tern_udp_peer_schedule(tern_udp_peer_t *peer);
void tern_udp_peer_set_datagram_bytes(tern_udp_peer_t *peer, size_t bytes);
void tern_udp_peer_drop(tern_udp_peer_t *peer);
/* Drops the peer and tells the host. The text continues "rank N on HOST ". */
void tern_udp_peer_fail(tern_udp_peer_t *peer, const char *format, ...) TERN_PRINTF(2, 3);

/* send.c */
void tern_udp_endpoint_init(tern_endpoint_t *endpoint, tern_udp_port_t *port);
/* Lets every batch leave, and makes its peer ready. */
void tern_udp_release_batches(tern_udp_port_t *port);

/* contact.c */
void tern_udp_send_hello(tern_udp_peer_t *peer, tern_udp_trial_t trial);
void tern_udp_search_start(tern_udp_peer_t *peer, bool is_alarmed);
void tern_udp_search_serve(tern_udp_peer_t *peer);
/* Both are false if the body is malformed. */
bool tern_udp_take_hello(tern_udp_port_t *port, const tern_udp_target_t *source, const char *body,
                         size_t bytes);
bool tern_udp_take_welcome(tern_udp_peer_t *peer, const char *body, size_t bytes);

/* liveness.c */
/* Gives up on a first contact that has had its time. */
void tern_udp_check_call(tern_udp_peer_t *peer);
/* Answers silence from an open peer: another path, a warning, and perhaps failure. */
void tern_udp_check_silence(tern_udp_peer_t *peer);
void tern_udp_check_deaths(tern_udp_port_t *port);
void tern_udp_take_refusal(tern_udp_port_t *port, const tern_udp_refusal_t *refusal);

/* sizing.c */
void tern_udp_sizing_serve(tern_udp_peer_t *peer);
void tern_udp_sizing_confirm(tern_udp_peer_t *peer, size_t bytes);

/* farewell.c */
/* Sees the port's data across and takes leave of each peer, in bounded time. */
void tern_udp_linger(tern_udp_port_t *port);
void tern_udp_farewell_serve(tern_udp_peer_t *peer);
bool tern_udp_take_farewell(tern_udp_peer_t *peer, const tern_udp_target_t *source,
                            const char *body, size_t bytes);

#endif
