#include "opal/reliable/congestion.h"

static const float INITIAL_WINDOW = 32;
static const float KEPT_AFTER_LOSS = 0.7F;
static const float KEPT_AFTER_FIRST_LOSS = 0.5F;
/* With no queue in sight these two balance at a loss rate of 1 in 64: the window stays large below
 * that rate and shrinks quickly above it. */
static const float COST_OF_LOST_PACKET = 2;
static const float GAIN_PER_PACKET = 1.0F / 32;

static float clamp(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

static void set_window(tern_congestion_t *congestion, float window)
{
    congestion->window = clamp(window, TERN_MIN_WINDOW_PACKETS, congestion->ceiling);
}

void tern_congestion_init(tern_congestion_t *congestion, unsigned ceiling)
{
    *congestion = (tern_congestion_t){.window = INITIAL_WINDOW};
    tern_congestion_set_ceiling(congestion, ceiling);
}

void tern_congestion_set_ceiling(tern_congestion_t *congestion, unsigned ceiling)
{
    congestion->ceiling = (float)tern_max(ceiling, TERN_MIN_WINDOW_PACKETS);
    set_window(congestion, congestion->window);
}

void tern_congestion_on_arrival(tern_congestion_t *congestion, unsigned packets, unsigned in_flight,
                                bool is_queueing)
{
    float window = congestion->window;
    /* A window that is mostly unused has not been put to the test. */
    if ((float)in_flight * 2 < window)
        return;
    float per_round = window;
    if (congestion->has_lost)
        per_round = is_queueing ? 1 : 1 + window * GAIN_PER_PACKET;
    set_window(congestion, window + per_round * (float)packets / window);
}

void tern_congestion_on_loss(tern_congestion_t *congestion, unsigned packets, uint32_t serial,
                             uint32_t next_serial, bool is_queueing)
{
    float window = congestion->window;
    /* Unsigned distances, so that a round that ended 2^31 bursts ago still counts as over. */
    if (!congestion->has_lost || next_serial - serial <= next_serial - congestion->round_end) {
        congestion->floor =
            window * (congestion->has_lost ? KEPT_AFTER_LOSS : KEPT_AFTER_FIRST_LOSS);
        congestion->round_end = next_serial;
        congestion->has_lost = true;
    }
    float target = is_queueing ? 0 : window - COST_OF_LOST_PACKET * (float)packets;
    set_window(congestion, clamp(target, congestion->floor, window));
}
