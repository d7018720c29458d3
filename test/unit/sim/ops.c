/* Sends and receives in a simulated job, started as the PML starts them. */
#include "test/unit/sim/sim.h"

#include "ompi/engine/receive.h"
#include "ompi/engine/send.h"

enum {
    GUARD_BYTES = 64
};

/* The base of an operation with a layout: any use of it is a crash. */
#define NOWHERE ((char *)(UINT64_C(1) << 62))

/* The buffer's next `bytes`. */
static char *advance(tern_layout_t *layout, size_t bytes)
{
    sim_op_t *op = TERN_CONTAINER(layout, sim_op_t, layout);
    REQUIRE(sim_is_pending(op), "a layout is used after its operation has finished");
    REQUIRE(bytes <= op->capacity - op->cursor, "a layout is moved past its end");
    op->cursor += bytes;
    return op->buffer + op->cursor - bytes;
}

static void pack(tern_layout_t *layout, void *to, size_t bytes)
{
    memcpy(to, advance(layout, bytes), bytes);
}

static void unpack(tern_layout_t *layout, const void *from, size_t bytes)
{
    memcpy(advance(layout, bytes), from, bytes);
}

static tern_context_t *context_of(sim_t *sim, unsigned rank, unsigned flags)
{
    return sim->ranks[rank].contexts[flags >> SIM_CONTEXT_SHIFT];
}

static sim_op_t *create(sim_t *sim, unsigned rank, size_t bytes, unsigned flags)
{
    sim_op_t *op = fixture_allocate(sizeof *op);
    char *guarded = fixture_allocate(GUARD_BYTES + bytes + GUARD_BYTES);
    memset(guarded, GUARD, GUARD_BYTES + bytes + GUARD_BYTES);
    *op = (sim_op_t){.layout = {pack, unpack},
                     .rank = rank,
                     .context = flags >> SIM_CONTEXT_SHIFT,
                     .capacity = bytes,
                     .buffer = guarded + GUARD_BYTES,
                     .started_at = ++sim->ticks};
    /* The PML does not clear an operation either. */
    memset(&op->op, GUARD, sizeof op->op);
    op->op.bytes = bytes;
    op->op.base = flags & SIM_LAYOUT ? NOWHERE : op->buffer;
    op->op.layout = flags & SIM_LAYOUT ? &op->layout : NULL;
    tern_list_append(&sim->ops, &op->link);
    return op;
}

static void complete(sim_t *sim, sim_op_t *op)
{
    REQUIRE(sim_is_pending(op), "an operation has finished twice");
    op->finished_at = ++sim->ticks;
    op->result.state = op->op.state;
    op->result.source = tern_key_source(op->op.match.key);
    op->result.tag = tern_key_tag(op->op.match.key);
    op->result.bytes = op->op.bytes;
    if (op->sending)
        REQUIRE(!memcmp(op->buffer, op->content, op->capacity), "a send's buffer has changed");
    else
        op->content = memcpy(fixture_allocate(op->capacity), op->buffer, op->capacity);
    memset(op->buffer, GUARD, op->capacity);
    memset(&op->op, GUARD, sizeof op->op);
}

void sim_ops_reap(sim_t *sim, unsigned rank)
{
    tern_lane_t *lane = sim->ranks[rank].lane;
    sim->network.ports[rank]->failed = lane->failure;
    for (tern_op_t *op = tern_lane_take_finished(lane), *next; op; op = next) {
        next = op->next_finished;
        complete(sim, TERN_CONTAINER(op, sim_op_t, op));
    }
}

sim_op_t *sim_send(sim_t *sim, unsigned from, unsigned to, int tag, size_t bytes, unsigned flags)
{
    tern_context_t *context = context_of(sim, from, flags);
    sim_op_t *op = create(sim, from, bytes, flags);
    op->sending = true;
    op->content = payload_numbered(sim->sends++);
    memcpy(op->buffer, op->content, bytes);
    op->op.match.key = tern_context_key(context, tag);
    if (!(flags & (SIM_SYNCHRONOUS | SIM_LAYOUT | SIM_NO_SHORTCUT)) &&
        (tern_send_in_burst(context, (int)to, tag, op->buffer, bytes) ||
         tern_send_at_once(context, (int)to, tag, op->buffer, bytes)))
        tern_lane_finish(context->lane, &op->op, TERN_DONE);
    else
        tern_send_start(context, &op->op, (int)to, flags & SIM_SYNCHRONOUS);
    sim_ops_reap(sim, from);
    return op;
}

sim_op_t *sim_receive(sim_t *sim, unsigned at, int from, int tag, size_t bytes, unsigned flags)
{
    sim_op_t *op = create(sim, at, bytes, flags);
    op->op.match.key = tern_key(from, tag);
    tern_receive_start(context_of(sim, at, flags), &op->op);
    sim_ops_reap(sim, at);
    return op;
}

tern_fragment_t *sim_probe(sim_t *sim, unsigned at, int from, int tag, unsigned flags)
{
    return tern_receive_probe(context_of(sim, at, flags), tern_key(from, tag));
}

sim_op_t *sim_receive_probed(sim_t *sim, unsigned at, tern_fragment_t *fragment, size_t bytes,
                             unsigned flags)
{
    sim_op_t *op = create(sim, at, bytes, flags);
    tern_receive_fragment(&op->op, fragment);
    sim_ops_reap(sim, at);
    return op;
}

void sim_cancel(sim_t *sim, sim_op_t *op)
{
    if (!sim_is_pending(op))
        return;
    if (op->sending)
        tern_send_cancel(&op->op);
    else
        tern_receive_cancel(sim->ranks[op->rank].contexts[op->context], &op->op);
    sim_ops_reap(sim, op->rank);
}

void sim_expect_received(sim_t *sim, const sim_op_t *receive, const sim_op_t *send)
{
    const size_t stored = tern_min(send->capacity, receive->capacity);
    const tern_op_state_t state = sim_wait(sim, receive);
    REQUIRE(state == (stored < send->capacity ? TERN_TRUNCATED : TERN_DONE),
            "%zu bytes for a receive of %zu end in state %d; the log says \"%s\"", send->capacity,
            receive->capacity, state, sim->ranks[receive->rank].last_line);
    REQUIRE(receive->result.source == (int)send->rank && receive->result.bytes == stored,
            "%zu bytes came from rank %d, not %zu from rank %u", receive->result.bytes,
            receive->result.source, stored, send->rank);
    REQUIRE(!memcmp(receive->content, send->content, stored), "%zu bytes are wrong", stored);
    REQUIRE(is_all_guard(receive->content + stored, receive->capacity - stored),
            "a receive is written beyond its message");
}

void sim_expect_transfer(sim_t *sim, const sim_op_t *receive, const sim_op_t *send)
{
    sim_expect_received(sim, receive, send);
    assert_int_equal(sim_wait(sim, send), TERN_DONE);
    assert_int_equal(receive->result.tag, send->result.tag);
}

void sim_ops_destroy(sim_t *sim)
{
    TERN_LIST_EACH (link, &sim->ops) {
        sim_op_t *op = TERN_CONTAINER(link, sim_op_t, link);
        /* A get that is in flight when its lane fails may still land. */
        const bool at_rest = !sim_is_pending(op) && op->result.state <= TERN_TRUNCATED;
        REQUIRE(!at_rest || is_all_guard(op->buffer, op->capacity),
                "a buffer is written after its operation has finished");
        REQUIRE(is_all_guard(op->buffer - GUARD_BYTES, GUARD_BYTES) &&
                    is_all_guard(op->buffer + op->capacity, GUARD_BYTES),
                "memory beside a buffer of %zu bytes is written", op->capacity);
        if (!op->sending)
            fixture_free((void *)op->content);
        fixture_free(op->buffer - GUARD_BYTES);
        fixture_free(op);
    }
}
