#include "opal/reliable/faults.h"

#include <stdlib.h>
#include <string.h>

/* A delayed packet waits for up to this many others, and no longer than this. */
static const uint64_t MOST_OVERTAKERS = 8;
static const uint64_t LONGEST_DELAY_NS = 200 * TERN_MICROSECOND;

typedef struct delayed {
    tern_link_t link;
    uint64_t due_ns;
    uint64_t due_passed;
    size_t bytes;
    char source_and_packet[];
} delayed_t;

void tern_faults_init(tern_faults_t *faults, const tern_faults_config_t *config)
{
    *faults = (tern_faults_t){.config = *config, .random = config->seed};
    tern_list_init(&faults->delayed);
}

void tern_faults_destroy(tern_faults_t *faults)
{
    TERN_LIST_EACH (link, &faults->delayed)
        free(TERN_CONTAINER(link, delayed_t, link));
}

static void delay(tern_faults_t *faults, uint64_t now_ns, const void *source, const char *packet,
                  size_t bytes)
{
    size_t source_bytes = faults->config.source_bytes;
    delayed_t *delayed = malloc(sizeof *delayed + source_bytes + bytes);
    if (!delayed)
        return;
    delayed->due_ns = now_ns + LONGEST_DELAY_NS;
    delayed->due_passed = faults->passed + 1 + tern_random(&faults->random) % MOST_OVERTAKERS;
    delayed->bytes = bytes;
    memcpy(delayed->source_and_packet, source, source_bytes);
    memcpy(delayed->source_and_packet + source_bytes, packet, bytes);
    tern_list_append(&faults->delayed, &delayed->link);
}

void tern_faults_pass(tern_faults_t *faults, uint64_t now_ns, const void *source,
                      const char *packet, size_t bytes)
{
    const tern_faults_config_t *config = &faults->config;
    if (tern_random_chance(&faults->random, config->drop))
        return;
    for (int copies = 1 + tern_random_chance(&faults->random, config->duplicate); copies--;) {
        if (tern_random_chance(&faults->random, config->reorder)) {
            delay(faults, now_ns, source, packet, bytes);
        } else {
            faults->passed++;
            config->consume(config->context, source, packet, bytes);
        }
    }
    tern_faults_release(faults, now_ns);
}

uint64_t tern_faults_release(tern_faults_t *faults, uint64_t now_ns)
{
    const tern_faults_config_t *config = &faults->config;
    TERN_LIST_EACH (link, &faults->delayed) {
        delayed_t *delayed = TERN_CONTAINER(link, delayed_t, link);
        if (now_ns < delayed->due_ns && faults->passed < delayed->due_passed)
            return delayed->due_ns;
        tern_list_remove(link);
        config->consume(config->context, delayed->source_and_packet,
                        delayed->source_and_packet + config->source_bytes, delayed->bytes);
        free(delayed);
    }
    return TERN_NEVER;
}
