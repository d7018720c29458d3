/* How many packets may be in flight to one peer. A loss beside a standing queue is congestion, and
 * cuts the window by a fixed share. A loss without one may be noise, and costs only in proportion
 * to the packets lost. Both take more from a larger window, so competing senders even out. */
#ifndef TERN_RELIABLE_CONGESTION_H
#define TERN_RELIABLE_CONGESTION_H

#include "opal/class/compiler.h"

enum {
    TERN_MIN_WINDOW_PACKETS = 2
};

typedef struct tern_congestion {
    float window;
    float ceiling;
    float floor;        /* the least to which this round's losses may cut the window */
    uint32_t round_end; /* the first serial whose loss begins a new round */
    bool has_lost;      /* until the first loss, the window doubles with each round trip */
} tern_congestion_t;

void tern_congestion_init(tern_congestion_t *congestion, unsigned ceiling);
void tern_congestion_set_ceiling(tern_congestion_t *congestion, unsigned ceiling);
/* `in_flight` includes the packets that have just been acknowledged. */
void tern_congestion_on_arrival(tern_congestion_t *congestion, unsigned packets, unsigned in_flight,
                                bool is_queueing);
/* `serial` is that of the newest burst lost, and `next_serial` the first that is still unused. */
void tern_congestion_on_loss(tern_congestion_t *congestion, unsigned packets, uint32_t serial,
                             uint32_t next_serial, bool is_queueing);

static inline unsigned tern_congestion_window(const tern_congestion_t *congestion)
{
    return (unsigned)congestion->window;
}

#endif
