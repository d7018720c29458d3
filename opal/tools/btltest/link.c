#include "opal/tools/btltest/link.h"

#include "opal/runtime/clock.h"
#include "opal/tools/btltest/job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS_PER_TURN = 64
};

void operation_fail(const operation_t *operation, const char *format, ...)
{
    tern_reason_t fault;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.text, sizeof fault.text, format, arguments);
    va_end(arguments);
    const link_t *link = operation->link;
    job_fail("%s, lane %u with rank %u's lane %u: operation %u (%s:%zu:%zu): %s",
             link->endpoint->port->transport, link->lane, tern_name_rank(&link->peer),
             link->peer.lane, operation->number, kind_names[operation->plan.kind],
             operation->plan.segment_bytes, operation->plan.segments, fault.text);
}

static void side_init(side_t *side, link_t *link, const tern_name_t *from, const tern_name_t *to)
{
    side->stream = plan_stream(link->options, from, to);
    tern_list_init(&side->queue);
    side->slots = job_allocate(link->options->depth, sizeof *side->slots);
    for (unsigned i = 0; i < link->options->depth; i++) {
        side->slots[i].link = link;
        tern_list_init(&side->slots[i].queued);
    }
}

link_t *link_create(tern_endpoint_t *endpoint, const options_t *options, const tern_name_t *self,
                    const tern_name_t *peer, tally_t *tallies)
{
    link_t *link = job_allocate(1, sizeof *link);
    *link = (link_t){
        .endpoint = endpoint,
        .options = options,
        .peer = *peer,
        .lane = self->lane,
        .tallies = tallies,
        .scratch = job_allocate(1, endpoint->port->limits.max_message_bytes),
    };
    side_init(&link->own, link, self, peer);
    side_init(&link->served, link, peer, self);
    return link;
}

void link_destroy(link_t *link)
{
    for (unsigned i = 0; i < link->options->depth; i++) {
        access_free(&link->own.slots[i]);
        access_free(&link->served.slots[i]);
    }
    free(link->own.slots);
    free(link->served.slots);
    free(link->scratch);
    free(link);
}

/* A header vouches for the message's place in the order, its size and its other fields. */
static uint64_t seal(const side_t *sender, uint32_t number, uint32_t step, size_t bytes)
{
    return scramble(scramble(sender->stream + bytes, sender->messages),
                    (uint64_t)step << 32 | number);
}

static tern_header_t header_for(const operation_t *operation, size_t bytes)
{
    return (tern_header_t){seal(&operation->link->own, operation->number, operation->next, bytes),
                           operation->number, operation->next};
}

static bool send_step(const operation_t *operation, const void *body, size_t bytes)
{
    link_t *link = operation->link;
    const bool sent =
        link->endpoint->send(link->endpoint, header_for(operation, bytes), body, bytes);
    link->own.messages += sent;
    return sent;
}

static size_t data_offset(const operation_t *operation)
{
    return operation->segments_done * operation->plan.segment_bytes + operation->segment_offset;
}

/* Returns whether the operation's data is complete. */
static bool count_data(operation_t *operation, size_t bytes)
{
    operation->segment_offset += bytes;
    if (operation->segment_offset == operation->plan.segment_bytes) {
        operation->segment_offset = 0;
        operation->segments_done++;
    }
    return operation->segments_done == operation->plan.segments;
}

static bool send_in_place(operation_t *operation, size_t *bytes)
{
    tern_endpoint_t *endpoint = operation->link->endpoint;
    const size_t wanted = *bytes;
    void *room = endpoint->reserve(endpoint, bytes);
    if (!room)
        return false;
    if (*bytes > wanted || *bytes < tern_min(wanted, TERN_MIN_MESSAGE_BYTES))
        operation_fail(operation, "reserve granted %zu bytes of %zu", *bytes, wanted);
    contents_write(room, operation->plan.key, data_offset(operation), *bytes);
    endpoint->commit(endpoint, header_for(operation, *bytes), *bytes);
    operation->link->own.messages++;
    return true;
}

static bool send_data(operation_t *operation)
{
    link_t *link = operation->link;
    size_t bytes = operation->plan.segment_bytes - operation->segment_offset;
    if (operation->plan.kind == KIND_RESERVE) {
        if (!send_in_place(operation, &bytes))
            return false;
    } else {
        bytes = tern_min(bytes, link->endpoint->port->limits.max_message_bytes);
        contents_write(link->scratch, operation->plan.key, data_offset(operation), bytes);
        if (!send_step(operation, bytes ? link->scratch : NULL, bytes))
            return false;
    }
    if (count_data(operation, bytes)) {
        tern_list_detach(&operation->queued);
        operation->awaited = STEP_CHECKED;
    }
    return true;
}

/* False when the port is full. */
static bool take_step(operation_t *operation)
{
    const step_t step = operation->next;
    if (step == STEP_DATA)
        return send_data(operation);
    if (step == STEP_MOVE)
        return access_move(operation);
    if (!send_step(operation, &operation->remote, step == STEP_GRANT ? sizeof(tern_remote_t) : 0))
        return false;
    tern_list_detach(&operation->queued);
    if (step == STEP_CHECKED || step == STEP_REFUSE)
        operation->link->served.ended++;
    else if (step == STEP_GRANT)
        operation->awaited = STEP_MOVED;
    else
        operation->awaited = step == STEP_ASK ? STEP_GRANT : STEP_CHECKED;
    return true;
}

static int take_steps(side_t *side)
{
    int steps = 0;
    while (steps < STEPS_PER_TURN && !tern_list_is_empty(&side->queue) &&
           take_step(TERN_CONTAINER(side->queue.next, operation_t, queued)))
        steps++;
    return steps;
}

static operation_t *slot_of(const link_t *link, const side_t *side, uint32_t number)
{
    return &side->slots[number % link->options->depth];
}

static void begin(operation_t *operation, side_t *side)
{
    const link_t *link = operation->link;
    operation->number = side->begun++;
    operation->plan =
        plan_operation(link->options, link->endpoint->port, side->stream, operation->number);
    operation->segments_done = 0;
    operation->is_declined = operation->has_failed = false;
    operation->moved_ns = 0;
}

int link_advance(link_t *link)
{
    side_t *own = &link->own;
    for (operation_t *operation;
         own->begun < own->due && !(operation = slot_of(link, own, own->begun))->next;) {
        begin(operation, own);
        operation->started_ns = tern_now_ns();
        operation_queue(operation, own, operation->plan.kind < KIND_WRITE ? STEP_DATA : STEP_ASK);
    }
    return take_steps(&link->served) + take_steps(own);
}

static void end(operation_t *operation)
{
    const uint64_t ns =
        (operation->moved_ns ? operation->moved_ns : tern_now_ns()) - operation->started_ns;
    const tally_t completed = {.operations = 1,
                               .segments = operation->plan.segments,
                               .bytes = plan_bytes(&operation->plan),
                               .total_ns = ns,
                               .least_ns = ns,
                               .most_ns = ns};
    tally_add(&operation->link->tallies[operation->plan.entry],
              operation->is_declined ? &(tally_t){.declined = 1, .failed = operation->has_failed}
                                     : &completed);
    operation->next = STEP_NONE;
    operation->link->own.ended++;
}

static void take_data(operation_t *operation, const void *body, size_t bytes)
{
    const size_t offset = data_offset(operation);
    const size_t right = contents_compare(body, operation->plan.key, offset, bytes);
    if (right < bytes)
        operation_fail(operation, "byte %zu is wrong", offset + right);
    if (count_data(operation, bytes))
        operation_queue(operation, &operation->link->served, STEP_CHECKED);
    else
        operation->awaited = STEP_DATA;
}

static void take_message(operation_t *operation, step_t step, const void *body, size_t bytes)
{
    link_t *link = operation->link;
    operation->awaited = STEP_NONE;
    operation->is_declined |= step == STEP_REFUSE || step == STEP_GAVE_UP;
    switch (step) {
    case STEP_DATA:
        take_data(operation, body, bytes);
        break;
    case STEP_ASK:
        operation_queue(operation, &link->served,
                        access_begin_serving(operation) ? STEP_GRANT : STEP_REFUSE);
        break;
    case STEP_GRANT:
        memcpy(&operation->remote, body, sizeof operation->remote);
        operation->is_declined = !access_begin(operation);
        operation_queue(operation, &link->own, operation->is_declined ? STEP_GAVE_UP : STEP_MOVE);
        break;
    case STEP_MOVED:
    case STEP_GAVE_UP:
        access_end_serving(operation);
        operation_queue(operation, &link->served, STEP_CHECKED);
        break;
    default:
        end(operation);
    }
}

bool link_deliver(void *owner, tern_header_t header, const void *body, size_t bytes)
{
    link_t *link = owner;
    if (header.word != seal(&link->served, header.id, header.handler, bytes))
        job_fail("%s, lane %u: message %" PRIu64 " from rank %u's lane %u is not the one that was "
                 "sent: messages were lost, repeated, reordered or cut, or a header was changed",
                 link->endpoint->port->transport, link->lane, link->served.messages,
                 tern_name_rank(&link->peer), link->peer.lane);
    link->served.messages++;

    const step_t step = header.handler;
    const bool is_answer = step == STEP_GRANT || step == STEP_REFUSE || step == STEP_CHECKED;
    operation_t *operation = slot_of(link, is_answer ? &link->own : &link->served, header.id);
    if (!is_answer && header.id == link->served.begun) {
        begin(operation, &link->served);
        operation->awaited = operation->plan.kind < KIND_WRITE ? STEP_DATA : STEP_ASK;
    }
    const step_t usual = step == STEP_REFUSE    ? STEP_GRANT
                         : step == STEP_GAVE_UP ? STEP_MOVED
                                                : step;
    if (operation->number != header.id || operation->awaited != usual)
        operation_fail(operation, "the two ranks disagree about it; give both the same arguments "
                                  "and transport settings");
    take_message(operation, step, body, bytes);
    /* A host may send from in here. Either hint is allowed, so both are tried. */
    take_steps(&link->served);
    return header.word % 8 != 0;
}
