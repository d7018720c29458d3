/* A reliable, ordered, two-way channel of messages over packets that may be lost, repeated or
 * reordered. It does no I/O and reads no clock. Its driver writes messages to the outbox, releases
 * them, hands over each packet that arrives, and calls `emit` until that yields nothing: after each
 * of those steps, and when the deadline has come. */
#ifndef TERN_RELIABLE_CHANNEL_H
#define TERN_RELIABLE_CHANNEL_H

#include "opal/reliable/congestion.h"
#include "opal/reliable/flights.h"
#include "opal/reliable/inbox.h"
#include "opal/reliable/outbox.h"
#include "opal/reliable/round_trip.h"
#include "opal/reliable/stats.h"

#define TERN_MAX_WINDOW_BYTES TERN_GIB

typedef struct tern_channel_config {
    size_t envelope_bytes; /* left free in front of each packet, for the driver's own header */
    size_t window_bytes;   /* how far ahead a peer may send; at most TERN_MAX_WINDOW_BYTES */
    size_t pool_bytes;     /* for buffers of all channels together, in each direction */
    unsigned depth;        /* the most packets in flight on one channel */
} tern_channel_config_t;

/* What all channels of one driver share. */
typedef struct tern_channel_group {
    tern_channel_config_t config;
    tern_reliable_stats_t stats;
    tern_free_list_t flights;
    tern_chunk_pool_t outgoing;
    tern_chunk_pool_t incoming;
} tern_channel_group_t;

/* The sending half's view of the peer. */
typedef struct tern_sender {
    uint64_t released; /* acked <= sent <= released <= the outbox's end */
    uint64_t sent;
    uint64_t probe_due_ns;
    uint64_t probe_sent_ns;
    uint64_t silent_ns; /* spent waiting in vain for answers to probes */
    tern_flights_t flights;
    tern_round_trip_t round_trip;
    tern_congestion_t congestion;
    uint32_t window_bytes;  /* the peer's */
    uint32_t payload_bytes; /* in a full packet */
    uint32_t next_serial;
    uint32_t probe_serial;
    uint32_t last_echo;
    uint32_t unanswered_probes;
    uint32_t unprompted;        /* packets sent since the last request for an answer */
    uint32_t surplus;           /* as the peer last reported it */
    uint32_t unproven_resends;  /* retransmissions that have not been found needless */
    uint32_t reorder_tolerance; /* in 64ths of the round trip */
    bool suspects_size;         /* the same bytes keep getting lost; for the driver to clear */
} tern_sender_t;

/* What the receiving half owes the peer. */
typedef struct tern_receiver {
    uint64_t ack_due_ns;
    uint64_t echo_arrived_ns;
    uint64_t last_offset;
    uint32_t echo;
    uint32_t surplus;
    bool owes_receipt; /* has more to say than a data packet's header can */
} tern_receiver_t;

typedef struct tern_channel {
    tern_outbox_t outbox;
    tern_sender_t sender;
    tern_receiver_t receiver;
    tern_inbox_t inbox;
    tern_channel_group_t *group;
} tern_channel_t;

void tern_channel_group_init(tern_channel_group_t *group, const tern_channel_config_t *config);
void tern_channel_group_destroy(tern_channel_group_t *group);
/* Gives idle buffers back to the system. */
void tern_channel_group_trim(tern_channel_group_t *group);

/* `window_bytes` is the peer's. Both ends give the same `origin`: the first offset and serial. */
void tern_channel_init(tern_channel_t *channel, tern_channel_group_t *group, size_t window_bytes,
                       uint64_t origin);
/* Drops what is held in both directions, counting undeliverable messages. */
void tern_channel_abandon(tern_channel_t *channel);
/* The size of a full packet, envelope included. It may change at any time, and is at least the
 * envelope and TERN_MIN_PACKET_BYTES. */
void tern_channel_set_packet_bytes(tern_channel_t *channel, size_t bytes);
/* Forgets what was measured on the old path, and probes the new one at once. */
void tern_channel_change_path(tern_channel_t *channel, uint64_t now_ns);
/* The driver has heard from the peer by other means: probes it at once. */
void tern_channel_end_silence(tern_channel_t *channel, uint64_t now_ns);

/* Takes a packet without its envelope, and delivers the messages that it completes. The sink may
 * write to the outbox, and nothing else. False, with nothing changed, if it is malformed. */
bool tern_channel_accept(tern_channel_t *channel, uint64_t now_ns, const char *packet, size_t bytes,
                         tern_record_sink_t *sink);
/* Writes the next burst: up to `most_packets` packets end to end, all full but the last. Returns
 * its length, or 0 when nothing is due. */
size_t tern_channel_emit(tern_channel_t *channel, uint64_t now_ns, char *to, unsigned most_packets);
/* When `emit` next has work even if nothing arrives, or TERN_NEVER. */
uint64_t tern_channel_deadline(const tern_channel_t *channel);

static inline size_t tern_channel_packet_bytes(const tern_channel_t *channel)
{
    return channel->group->config.envelope_bytes + sizeof(tern_packet_header_t) +
           channel->sender.payload_bytes;
}

static inline size_t tern_channel_unreleased_bytes(const tern_channel_t *channel)
{
    return channel->outbox.end - channel->sender.released;
}

/* Lets all that is written leave, but for the last `kept_bytes`. */
static inline void tern_channel_release(tern_channel_t *channel, size_t kept_bytes)
{
    channel->sender.released = channel->outbox.end - kept_bytes;
}

/* Whether released or lost bytes are waiting to be sent. */
static inline bool tern_channel_has_backlog(const tern_channel_t *channel)
{
    return channel->sender.sent < channel->sender.released || channel->sender.flights.lost_count;
}

static inline bool tern_channel_is_drained(const tern_channel_t *channel)
{
    return channel->outbox.acked == channel->outbox.end;
}

#endif
