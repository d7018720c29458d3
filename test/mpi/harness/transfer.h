/* Messages whose contents both sides can work out, sent and received in every way MPI offers. */
#ifndef TERN_TEST_TRANSFER_H
#define TERN_TEST_TRANSFER_H

#include "buffer.h"
#include "harness.h"

enum mode {
    STANDARD,
    SYNCHRONOUS,
    BUFFERED,
    READY,
    MODES
};
enum style {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT,
    STYLES
};

struct message {
    MPI_Comm comm;
    int peer;
    int tag;
    size_t size;
    int serial;   /* tells apart messages of one tag and size */
    bool strided; /* this side uses a derived type with gaps, freed as soon as MPI has seen it */
    const char *file; /* where the case describes the message, for failure reports */
    int line;
};

/* A message to or from the case's peer. More fields may follow, as in `.serial = i`. */
#define MESSAGE(t, message_tag, ...) MESSAGE_ON((t)->comm, (t)->peer, message_tag, __VA_ARGS__)
#define MESSAGE_ON(on, other, message_tag, ...) \
    ((struct message){.comm = (on),             \
                      .peer = (other),          \
                      .tag = (message_tag),     \
                      .file = __FILE__,         \
                      .line = __LINE__,         \
                      .size = __VA_ARGS__})

/* What a receive asks for, where that is not exactly the message. */
struct selector {
    int source;
    int tag;
    size_t capacity;
};

struct transfer {
    struct message message;
    struct buffer buffer;
    MPI_Request request;
    MPI_Status status; /* of a blocking receive, or of the last wait by this module */
    int error;         /* likewise */
};

/* The arguments of a send or a receive. */
struct operands {
    void *data;
    int count;
    MPI_Datatype type;
    int peer;
    int tag;
    MPI_Comm comm;
};

/* These return MPI's error code. A persistent request is left inactive. */
int call_send(struct operands on, enum mode mode, enum style style, MPI_Request *request);
int call_receive(struct operands on, enum style style, MPI_Request *request, MPI_Status *status);

/* Buffers without a request, for cases that make the MPI call themselves. */
struct transfer outgoing(struct message message);
struct transfer incoming(struct message message, size_t capacity);
void refill(struct transfer *send); /* after a change to its message's serial */

struct transfer begin_send(struct message message, enum mode mode, enum style style);
struct transfer begin_receive(struct message message, struct selector selector, enum style style);
struct transfer begin_matched_receive(struct message message, size_t capacity, MPI_Message *handle,
                                      enum style style);
struct selector exactly(struct message message);

/* Shorthands: a non-blocking standard send and an exact non-blocking receive, then blocking ones.
 */
struct transfer isend(struct message message);
struct transfer irecv(struct message message);
void send_message(struct message message);
void receive_message(struct message message);

/* These wait if the request is not null, check status and buffer, and release everything. */
void finish_send(struct transfer *send);
void finish_receive(struct transfer *receive);
void finish_sends(struct transfer *sends, int count); /* frees the array too */

/* Their parts. */
void await_transfer(struct transfer *transfer);
void check_status(struct message message, const MPI_Status *status);
void check_contents(const struct transfer *transfer, size_t length);
void release_transfer(struct transfer *transfer);

/* Carries one message between the case's pair, with these calls, in one of the two orders. */
enum arrival {
    EXPECTED,
    UNEXPECTED,
    ARRIVALS
};
struct route {
    enum mode mode;
    enum style send_style;
    enum style receive_style; /* BLOCKING only with UNEXPECTED */
    enum arrival arrival;
    size_t capacity;
};
/* Leaves the completed receive, on the receiver, for the caller to check. */
struct transfer carry(const struct test *t, struct message sent, struct message received,
                      struct route route);

/* Attaches exactly the space that MPI asks for to buffer these messages. */
void attach_send_buffer(int messages, size_t size);
void detach_send_buffer(void);

/* Sweeps 0, 1, 2 ... and then the neighbourhood of each power of two. */
size_t next_size(size_t size);

/* A few sizes that between them take every protocol; the index wraps. */
enum {
    TYPICAL_SIZES = 8,
    LARGEST_TYPICAL_SIZE = 300007
};
size_t typical_size(int index);

#endif
