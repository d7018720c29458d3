/* Messages whose contents both sides can work out, sent and received in every way MPI offers. */
#include "transfer.h"

#include <stdlib.h>
#include <string.h>

int call_send(struct operands on, enum mode mode, enum style style, MPI_Request *request)
{
    static __typeof__(MPI_Send) *const blocking[MODES] = {MPI_Send, MPI_Ssend, MPI_Bsend,
                                                          MPI_Rsend};
    static __typeof__(MPI_Isend) *const with_request[STYLES][MODES] = {
        [NONBLOCKING] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
        [PERSISTENT] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init},
    };
    *request = MPI_REQUEST_NULL;
    if (style == BLOCKING) {
        return blocking[mode](on.data, on.count, on.type, on.peer, on.tag, on.comm);
    }
    return with_request[style][mode](on.data, on.count, on.type, on.peer, on.tag, on.comm, request);
}

int call_receive(struct operands on, enum style style, MPI_Request *request, MPI_Status *status)
{
    *request = MPI_REQUEST_NULL;
    if (style == BLOCKING) {
        return MPI_Recv(on.data, on.count, on.type, on.peer, on.tag, on.comm, status);
    }
    return (style == PERSISTENT ? MPI_Recv_init : MPI_Irecv)(on.data, on.count, on.type, on.peer,
                                                             on.tag, on.comm, request);
}

static uint64_t seed_of(struct message message)
{
    return scramble(scramble(message.size) + (uint64_t)message.tag) + (uint64_t)message.serial;
}

struct transfer incoming(struct message message, size_t capacity)
{
    return (struct transfer){.message = message,
                             .buffer = buffer_create(capacity, message.strided ? 2 : 1),
                             .request = MPI_REQUEST_NULL};
}

void refill(struct transfer *send)
{
    buffer_fill(&send->buffer, seed_of(send->message));
}

struct transfer outgoing(struct message message)
{
    struct transfer send = incoming(message, message.size);
    refill(&send);
    return send;
}

static struct operands operands_of(const struct transfer *transfer, int peer, int tag)
{
    MPI_Datatype type = MPI_BYTE;
    if (transfer->message.strided) {
        MPI_Type_create_resized(MPI_BYTE, 0, (MPI_Aint)transfer->buffer.stride, &type);
        MPI_Type_commit(&type);
    }
    return (struct operands){transfer->buffer.data, (int)transfer->buffer.size, type, peer, tag,
                             transfer->message.comm};
}

static void after_call(struct transfer *transfer, MPI_Datatype type, enum style style)
{
    if (type != MPI_BYTE) {
        MPI_Type_free(&type);
    }
    if (style == PERSISTENT) {
        transfer->error = MPI_Start(&transfer->request);
    }
}

struct transfer begin_send(struct message message, enum mode mode, enum style style)
{
    struct transfer send = outgoing(message);
    struct operands on = operands_of(&send, message.peer, message.tag);
    send.error = call_send(on, mode, style, &send.request);
    after_call(&send, on.type, style);
    return send;
}

struct transfer begin_receive(struct message message, struct selector selector, enum style style)
{
    struct transfer receive = incoming(message, selector.capacity);
    struct operands on = operands_of(&receive, selector.source, selector.tag);
    receive.error = call_receive(on, style, &receive.request, &receive.status);
    after_call(&receive, on.type, style);
    return receive;
}

struct transfer begin_matched_receive(struct message message, size_t capacity, MPI_Message *handle,
                                      enum style style)
{
    struct transfer receive = incoming(message, capacity);
    struct operands on = operands_of(&receive, message.peer, message.tag);
    receive.error = style == BLOCKING
                        ? MPI_Mrecv(on.data, on.count, on.type, handle, &receive.status)
                        : MPI_Imrecv(on.data, on.count, on.type, handle, &receive.request);
    after_call(&receive, on.type, NONBLOCKING);
    CHECK(*handle == MPI_MESSAGE_NULL);
    return receive;
}

struct selector exactly(struct message message)
{
    return (struct selector){message.peer, message.tag, message.size};
}

struct transfer isend(struct message message)
{
    return begin_send(message, STANDARD, NONBLOCKING);
}

struct transfer irecv(struct message message)
{
    return begin_receive(message, exactly(message), NONBLOCKING);
}

void send_message(struct message message)
{
    struct transfer send = begin_send(message, STANDARD, BLOCKING);
    finish_send(&send);
}

void receive_message(struct message message)
{
    struct transfer receive = begin_receive(message, exactly(message), BLOCKING);
    finish_receive(&receive);
}

void await_transfer(struct transfer *transfer)
{
    if (transfer->request != MPI_REQUEST_NULL) {
        transfer->error = MPI_Wait(&transfer->request, &transfer->status);
    }
}

void check_status(struct message message, const MPI_Status *status)
{
    if (status->MPI_SOURCE != message.peer || status->MPI_TAG != message.tag ||
        (size_t)bytes_in(status) != message.size || was_cancelled(status)) {
        fail_at(message.file, message.line,
                "the status has source %d, tag %d, %d bytes%s, not source %d, tag %d, %zu bytes",
                status->MPI_SOURCE, status->MPI_TAG, bytes_in(status),
                was_cancelled(status) ? ", cancelled" : "", message.peer, message.tag,
                message.size);
    }
}

void check_contents(const struct transfer *transfer, size_t length)
{
    struct message message = transfer->message;
    ptrdiff_t wrong;
    if (!buffer_holds(&transfer->buffer, length, seed_of(message), &wrong)) {
        fail_at(message.file, message.line,
                "byte %td is wrong in the %s buffer of %zu that should hold %zu bytes of "
                "the message with peer %d, tag %d, size %zu, serial %d",
                wrong, message.strided ? "strided" : "contiguous", transfer->buffer.size, length,
                message.peer, message.tag, message.size, message.serial);
    }
}

void release_transfer(struct transfer *transfer)
{
    if (transfer->request != MPI_REQUEST_NULL) {
        MPI_Request_free(&transfer->request);
    }
    buffer_destroy(&transfer->buffer);
}

static void conclude(struct transfer *transfer)
{
    check_equal_at(transfer->message.file, transfer->message.line, "the error code",
                   transfer->error, MPI_SUCCESS);
    check_contents(transfer, transfer->message.size);
    release_transfer(transfer);
}

void finish_send(struct transfer *send)
{
    await_transfer(send);
    conclude(send);
}

void finish_receive(struct transfer *receive)
{
    await_transfer(receive);
    check_status(receive->message, &receive->status);
    conclude(receive);
}

void finish_sends(struct transfer *sends, int count)
{
    for (int i = 0; i < count; i++) {
        finish_send(&sends[i]);
    }
    free(sends);
}

struct transfer carry(const struct test *t, struct message sent, struct message received,
                      struct route route)
{
    struct selector selector = {received.peer, received.tag, route.capacity};
    struct transfer send = {0};
    struct transfer receive = {0};
    if (route.arrival == EXPECTED) {
        if (t->receives) {
            receive = begin_receive(received, selector, route.receive_style);
        }
        receiver_first(t);
    }
    if (t->sends) {
        send = begin_send(sent, route.mode, route.send_style);
    }
    if (t->receives && route.arrival == UNEXPECTED) {
        MPI_Probe(received.peer, received.tag, received.comm, MPI_STATUS_IGNORE);
        receive = begin_receive(received, selector, route.receive_style);
    }
    if (t->sends) {
        finish_send(&send);
    }
    if (t->receives) {
        await_transfer(&receive);
        if (receive.request != MPI_REQUEST_NULL) {
            MPI_Request_free(&receive.request);
        }
    }
    return receive;
}

void attach_send_buffer(int messages, size_t size)
{
    size_t total = (size_t)messages * (size + MPI_BSEND_OVERHEAD);
    MPI_Buffer_attach(allocate(total, 1), (int)total);
}

void detach_send_buffer(void)
{
    void *space;
    int size;
    MPI_Buffer_detach((void *)&space, &size);
    explicit_bzero(space, size);
    free(space);
}

size_t next_size(size_t size)
{
    /* Limits tend to be a power of two less a header. */
    static const int offsets[] = {-64, -48, -33, -32, -24, -17, -16, -15, -8, -1, 0, 1, 16};
    enum {
        EVERY_SIZE_BELOW = 136,
        EVERY_OFFSET_UP_TO = 64 * KIB
    };
    if (size < EVERY_SIZE_BELOW) {
        return size + 1;
    }
    for (size_t power = 128;; power *= 2) {
        for (int i = 0; i < LENGTH(offsets); i++) {
            bool taken = power <= EVERY_OFFSET_UP_TO || abs(offsets[i]) <= 1;
            if (taken && power + offsets[i] > size) {
                return power + offsets[i];
            }
        }
    }
}

size_t typical_size(int index)
{
    static const size_t sizes[TYPICAL_SIZES] = {8,   70001, 0, 5000, 129, LARGEST_TYPICAL_SIZE,
                                                100, 1000};
    return sizes[index % TYPICAL_SIZES];
}
