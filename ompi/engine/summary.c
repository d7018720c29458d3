#include "ompi/engine/summary.h"

#include "ompi/engine/fragment.h"

#include <inttypes.h>
#include <string.h>

static void log_transport(tern_lane_t *const *lanes, unsigned lane_count, const char *transport,
                          const tern_log_t *log)
{
    uint64_t messages = 0;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < lane_count; i++) {
        TERN_EACH_PEER (peer, lanes[i]) {
            if (strcmp(peer->endpoint->port->transport, transport) == 0) {
                messages += peer->sent_messages;
                bytes += peer->sent_bytes;
            }
        }
    }
    if (messages)
        tern_log(log, TERN_LOG_SUMMARY, "%s carried %" PRIu64 " messages, %" PRIu64 " bytes",
                 transport, messages, bytes);
}

void tern_summary_log_traffic(tern_lane_t *const *lanes, unsigned lane_count, const tern_log_t *log)
{
    for (unsigned i = 0; lane_count && i < lanes[0]->port_count; i++)
        log_transport(lanes, lane_count, lanes[0]->ports[i]->transport, log);
    log_transport(lanes, lane_count, "self", log);
}

static void log_entry(const tern_context_t *context, const char *what, uint64_t key, uint64_t bytes,
                      const tern_log_t *log)
{
    tern_log(log, TERN_LOG_ALWAYS, "context %" PRIu64 ": %s, source %d, tag %d, %" PRIu64 " bytes",
             context->id, what, tern_key_source(key), tern_key_tag(key), bytes);
}

static void log_receive(const tern_context_t *context, tern_link_t *link, const tern_log_t *log)
{
    log_entry(context, "posted receive", tern_op_at(link)->match.key, tern_op_at(link)->bytes, log);
}

void tern_summary_log_queues(tern_context_t *context, const tern_log_t *log)
{
    for (size_t i = 0; i < TERN_COUNT(context->queues); i++) {
        tern_queues_t *queues = &context->queues[i];
        TERN_MAP_EACH (slot, &queues->posted.index) {
            tern_link_t *oldest = slot->value;
            log_receive(context, oldest, log);
            TERN_LIST_EACH (link, oldest)
                log_receive(context, link, log);
        }
        TERN_LIST_EACH (link, &queues->posted.recent)
            log_receive(context, link, log);
        TERN_LIST_EACH (link, &queues->early.arrivals) {
            const tern_fragment_t *fragment =
                tern_fragment_at(queues, TERN_CONTAINER(link, tern_early_t, arrival));
            log_entry(context, "unexpected message", fragment->early.key,
                      fragment->inbound.total_bytes, log);
        }
    }
}
