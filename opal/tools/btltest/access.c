/* Operations on the peer's memory: their buffers, their pieces, and what must be there afterwards.
 *
 * A buffer lies between two margins. Whatever is not the source of a copy starts out as the
 * contents of the inverted key, which the margins must still hold at the end. */
#include "opal/tools/btltest/link.h"

#include "opal/runtime/clock.h"
#include "opal/tools/btltest/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MARGIN_BYTES = 128
};

typedef struct piece {
    tern_rma_t rma;
    operation_t *operation;
    size_t offset;
    size_t filled_bytes;
    bool is_under_way;
} piece_t;

tern_releases_t access_releases;

static const tern_rma_kind_t rma_kinds[KIND_COUNT] = {
    [KIND_WRITE] = TERN_PUT,     [KIND_READ] = TERN_GET,          [KIND_STAGED] = TERN_PUT,
    [KIND_ADD] = TERN_FETCH_ADD, [KIND_SWAP] = TERN_COMPARE_SWAP,
};

static tern_port_t *port_of(const operation_t *operation)
{
    return operation->link->endpoint->port;
}

static bool is_put(const operation_t *operation)
{
    return rma_kinds[operation->plan.kind] == TERN_PUT;
}

static void unmap(operation_t *operation)
{
    if (!operation->mapping)
        return;
    const uintptr_t start = (uintptr_t)operation->mapping;
    tern_releases_record(&access_releases, (tern_span_t){start, start + operation->mapping_bytes});
    munmap(operation->mapping, operation->mapping_bytes);
    operation->mapping = NULL;
    operation->mapping_bytes = 0;
}

void access_free(operation_t *operation)
{
    unmap(operation);
    free(operation->pieces);
}

static void prepare_buffer(operation_t *operation, bool is_source)
{
    const plan_t *plan = &operation->plan;
    const size_t bytes = plan_bytes(plan);
    const size_t needed = bytes + 3 * (size_t)MARGIN_BYTES;
    if (operation->link->options->remaps || operation->mapping_bytes < needed) {
        unmap(operation);
        operation->mapping =
            mmap(NULL, needed, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (operation->mapping == MAP_FAILED)
            operation_fail(operation, "cannot map its buffer (%s); lower --depth or the sizes",
                           strerror(errno));
        operation->mapping_bytes = needed;
    }
    const size_t skew = scramble(plan->key, is_source) % MARGIN_BYTES;
    operation->data = operation->mapping + MARGIN_BYTES +
                      (plan->kind >= KIND_ADD ? tern_round_up(skew, sizeof(uint64_t)) : skew);
    contents_write(operation->data - MARGIN_BYTES, ~plan->key, 0, MARGIN_BYTES);
    contents_write(operation->data, is_source ? plan->key : ~plan->key, 0, bytes);
    contents_write(operation->data + bytes, ~plan->key, 0, MARGIN_BYTES);
}

static bool expose(operation_t *operation, unsigned access, tern_remote_t *remote)
{
    tern_port_t *port = port_of(operation);
    operation->region =
        port->rma->expose(port, operation->data, plan_bytes(&operation->plan), access, remote);
    return operation->region != NULL;
}

/* Whichever way the data went, both buffers end up with the key's contents. */
static void check_and_withdraw(operation_t *operation)
{
    const plan_t *plan = &operation->plan;
    const size_t bytes = plan_bytes(plan);
    const size_t right = contents_compare(operation->data, plan->key, 0, bytes);
    if (right < bytes && !operation->is_declined)
        operation_fail(operation, "byte %zu is wrong", right);
    if (contents_compare(operation->data - MARGIN_BYTES, ~plan->key, 0, MARGIN_BYTES) !=
            MARGIN_BYTES ||
        contents_compare(operation->data + bytes, ~plan->key, 0, MARGIN_BYTES) != MARGIN_BYTES)
        operation_fail(operation, "memory beside its buffer was written");
    if (operation->region)
        port_of(operation)->rma->withdraw(port_of(operation), operation->region);
    operation->region = NULL;
}

bool access_begin_serving(operation_t *operation)
{
    prepare_buffer(operation, !is_put(operation));
    const unsigned access = operation->plan.kind >= KIND_ADD ? TERN_PEERS_ATOMIC
                            : is_put(operation)              ? TERN_PEERS_WRITE
                                                             : TERN_PEERS_READ;
    return expose(operation, access, &operation->remote);
}

/* An atomic's segment is one word. Every second swap expects the wrong value. */
static uint64_t operand_of(const plan_t *plan, size_t word)
{
    return scramble(plan->key, word + 2);
}

static bool swap_succeeds(const plan_t *plan, size_t word)
{
    return (plan->key + word) % 2;
}

static uint64_t first_value(const plan_t *plan, size_t word)
{
    uint64_t value;
    contents_write(&value, plan->key, word * sizeof value, sizeof value);
    return value;
}

/* Checks each word, and puts its first value back. */
static void undo_atomics(operation_t *operation)
{
    const plan_t *plan = &operation->plan;
    uint64_t *words = (uint64_t *)operation->data;
    for (size_t word = 0; word < plan->segments; word++) {
        uint64_t expected = first_value(plan, word);
        if (plan->kind == KIND_ADD)
            expected += operand_of(plan, word);
        else if (swap_succeeds(plan, word))
            expected = operand_of(plan, word);
        if (words[word] != expected)
            operation_fail(operation, "word %zu is wrong", word);
        words[word] = first_value(plan, word);
    }
}

void access_end_serving(operation_t *operation)
{
    if (operation->plan.kind >= KIND_ADD && !operation->is_declined)
        undo_atomics(operation);
    check_and_withdraw(operation);
}

static void fill(tern_rma_t *rma, void *to, size_t bytes)
{
    piece_t *piece = TERN_CONTAINER(rma, piece_t, rma);
    if (!piece->is_under_way || bytes > rma->bytes - piece->filled_bytes)
        operation_fail(piece->operation, "the transport asked for data beyond a segment's end");
    memcpy(to, piece->operation->data + piece->offset + piece->filled_bytes, bytes);
    piece->filled_bytes += bytes;
}

static void done(tern_rma_t *rma, bool succeeded)
{
    piece_t *piece = TERN_CONTAINER(rma, piece_t, rma);
    operation_t *operation = piece->operation;
    if (!piece->is_under_way)
        operation_fail(operation, "a segment completed twice");
    piece->is_under_way = false;
    operation->is_declined |= !succeeded;
    operation->has_failed |= !succeeded && piece < operation->pieces + operation->pieces_started;
    if (++operation->pieces_done < operation->piece_count)
        return;
    operation->moved_ns = tern_now_ns();
    check_and_withdraw(operation);
    tern_list_detach(&operation->queued);
    operation_queue(operation, &operation->link->own,
                    operation->is_declined ? STEP_GAVE_UP : STEP_MOVED);
}

static void describe_piece(operation_t *operation, piece_t *piece, size_t offset, size_t bytes)
{
    const plan_t *plan = &operation->plan;
    *piece = (piece_t){
        .rma = {.kind = rma_kinds[plan->kind],
                .local = operation->data + offset,
                .bytes = bytes,
                .region = operation->region,
                .remote = operation->remote,
                .fill = fill,
                .done = done},
        .operation = operation,
        .offset = offset,
    };
    piece->rma.remote.address += offset;
    if (plan->kind >= KIND_ADD) {
        const size_t word = offset / sizeof(uint64_t);
        piece->rma.operand = operand_of(plan, word);
        piece->rma.expected = first_value(plan, word) + !swap_succeeds(plan, word);
    }
}

bool access_begin(operation_t *operation)
{
    const plan_t *plan = &operation->plan;
    prepare_buffer(operation, is_put(operation));
    tern_remote_t unused;
    if (plan->kind != KIND_STAGED && !expose(operation, 0, &unused))
        return false;

    const size_t max_bytes = port_of(operation)->rma->max_bytes;
    operation->piece_count = plan->segments * ((plan->segment_bytes - 1) / max_bytes + 1);
    operation->pieces_started = operation->pieces_done = 0;
    free(operation->pieces);
    operation->pieces = job_allocate(operation->piece_count, sizeof(piece_t));
    for (size_t i = 0, offset = 0, bytes; i < operation->piece_count; i++, offset += bytes) {
        bytes = tern_min(plan->segment_bytes - offset % plan->segment_bytes, max_bytes);
        describe_piece(operation, &operation->pieces[i], offset, bytes);
    }
    return true;
}

bool access_move(operation_t *operation)
{
    tern_endpoint_t *endpoint = operation->link->endpoint;
    if (!operation->pieces_started)
        operation->started_ns = tern_now_ns();
    for (; operation->pieces_started < operation->piece_count; operation->pieces_started++) {
        piece_t *piece = &operation->pieces[operation->pieces_started];
        piece->is_under_way = true;
        if (endpoint->port->rma->start(endpoint, &piece->rma))
            continue;
        if (!piece->is_under_way || piece->filled_bytes)
            operation_fail(operation, "the transport answered \"full\", yet began a segment");
        piece->is_under_way = false;
        return false;
    }
    if (operation->next == STEP_MOVE)
        tern_list_detach(&operation->queued);
    return true;
}
