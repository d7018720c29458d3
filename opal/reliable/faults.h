/* Seeded faults for testing: drops, repeats and reorders packets on their way to a consumer. */
#ifndef TERN_RELIABLE_FAULTS_H
#define TERN_RELIABLE_FAULTS_H

#include "opal/class/list.h"
#include "opal/runtime/clock.h"

typedef void tern_packet_consumer_t(void *context, const void *source, const char *packet,
                                    size_t bytes);

typedef struct tern_faults_config {
    double drop; /* each is the share of packets that suffer it */
    double duplicate;
    double reorder;
    uint64_t seed;
    size_t source_bytes; /* of the sender's address, which is kept with a delayed packet */
    tern_packet_consumer_t *consume;
    void *context;
} tern_faults_config_t;

typedef struct tern_faults {
    tern_faults_config_t config;
    uint64_t random;
    uint64_t passed;
    tern_link_t delayed; /* oldest first */
} tern_faults_t;

/* SplitMix64. */
static inline uint64_t tern_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

static inline bool tern_random_chance(uint64_t *state, double share)
{
    return (double)(tern_random(state) >> 11) * 0x1p-53 < share;
}

void tern_faults_init(tern_faults_t *faults, const tern_faults_config_t *config);
void tern_faults_destroy(tern_faults_t *faults);
void tern_faults_pass(tern_faults_t *faults, uint64_t now_ns, const void *source,
                      const char *packet, size_t bytes);
/* Hands over the delayed packets that are due. Returns when the next is, or TERN_NEVER. */
uint64_t tern_faults_release(tern_faults_t *faults, uint64_t now_ns);

#endif
