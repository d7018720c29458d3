/* A simulated network and clock for reliable channels. Flows run from their near ends to their far
 * ends through one shared bottleneck; the way back has the same faults and no queue. */
#ifndef TEST_UDP_NETWORK_H
#define TEST_UDP_NETWORK_H

#include "opal/reliable/channel.h"
#include "test/udp/messages.h"

enum {
    MOST_FLOWS = 32,
    PACKET_BYTES = 1472,
    PAYLOAD_BYTES = PACKET_BYTES - sizeof(tern_packet_header_t),
    BURST_PACKETS = 44,
};

typedef struct end {
    tern_channel_t channel;
    series_t outgoing;
    struct end *peer;
    uint64_t starts_ns;   /* it writes nothing earlier */
    uint64_t finished_ns; /* when its last message arrived */
    uint64_t packets;     /* that it has sent */
    uint64_t drop_mask;   /* bit n drops the nth of them */
} end_t;

/* Zero stands for a default, or for no such fault. Any field may change during a run. */
typedef struct conditions {
    uint64_t seed;
    uint64_t origin;
    size_t flows;
    unsigned depth;
    size_t pool_bytes;
    uint64_t delay_ns; /* one way */
    double bytes_per_ns;
    size_t queue_bytes;
    size_t largest_packet; /* larger ones vanish */
    double drop;
    double duplicate;
    double reorder;
    uint64_t reorder_ns; /* the most by which a packet is held up */
} conditions_t;

typedef struct network {
    conditions_t conditions;
    uint64_t now_ns;
    uint64_t random;
    uint64_t bottleneck_free_ns;
    uint64_t offered; /* packets that came to the bottleneck */
    uint64_t overflowed;
    unsigned most_in_flight;
    tern_link_t packets; /* by time of arrival */
    tern_channel_group_t group;
    end_t near[MOST_FLOWS];
    end_t far[MOST_FLOWS];
} network_t;

network_t *network_create(conditions_t conditions);
void network_destroy(network_t *network);
/* Runs until nothing more will happen, or for the time given. True in the first case. */
bool network_run(network_t *network, uint64_t duration_ns);
/* Runs to the end, and checks that every message arrived and that no buffer is still in use. */
void network_finish(network_t *network);

#endif
