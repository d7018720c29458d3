/* What the tests of the plain-MPI benchmark share. Tests run between ranks 0 and 1, unless they
 * say otherwise. */
#ifndef MPIBENCH_H
#define MPIBENCH_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

struct run {
    int rank;
    int ranks;
    int peer;
    int variant;    /* one of the enums below, for the tests that have one */
    int size;       /* bytes in a message */
    int window;     /* messages outstanding at once */
    int warmup;     /* iterations before the timed ones */
    int iterations; /* timed iterations */

    /* From just before MPI_Init. */
    double started;
    double shared_mebibytes_at_start;
};

/* Only rank 0's result counts. */
struct result {
    double value;
    double p99; /* 0 if the test has none */
};

/* Microseconds one way. */
struct result measure_latency(const struct run *run);

/* Megabytes a second. */
struct result measure_bandwidth(const struct run *run);
struct result measure_bidirectional(const struct run *run);

/* Nanoseconds a match, with `window` entries in the queue. */
struct result measure_posted(const struct run *run);
struct result measure_posted_any_source(const struct run *run);
struct result measure_unexpected(const struct run *run);

/* Microseconds one way with a derived type, and that time over the time when packing by hand. */
enum shape {
    VECTOR,
    SUBARRAY,
    INDEXED,
    STRUCT
};
struct result measure_datatype(const struct run *run);
struct result measure_against_hand(const struct run *run);

/* Microseconds to write a message, move it and read it. */
enum {
    ORDINARY_PAGES,
    HUGE_PAGES,
    MPI_MEMORY
};
struct result measure_fresh_data(const struct run *run);

/* Milliseconds to finish a transfer while the other side computes for `window` ms. */
enum {
    SENDER_COMPUTES,
    RECEIVER_COMPUTES
};
struct result measure_overlap(const struct run *run);

/* Millions of 8-byte messages a second, from `size` threads, over `iterations` ms. */
enum {
    SHARED_COMMUNICATOR,
    SEPARATE_COMMUNICATORS
};
struct result measure_threads(const struct run *run);

/* After `window` ms of waiting: the percentage of a core that it took; the microseconds until a
 * message is seen; millions of puts a second into the waiting rank, over `iterations` ms. */
struct result measure_idle_cpu(const struct run *run);
struct result measure_wake_up(const struct run *run);
struct result measure_passive_target(const struct run *run);

/* Microseconds for all ranks to exchange halos and reduce, over `iterations` ms. */
struct result measure_halo(const struct run *run);

/* Mebibytes by which a flood of `iterations` ms grows the receiver: at most, or for good. */
enum {
    FLOOD_GROWTH,
    FLOOD_KEPT
};
struct result measure_flood(const struct run *run);

/* Mebibytes a rank, once all have talked to all. */
struct result measure_shared_memory(const struct run *run);
double node_shared_mebibytes(void);

/* Milliseconds in MPI_Init and MPI_Finalize. */
struct result measure_start_up(const struct run *run);

_Noreturn void fail(const char *cause);

/* A blocking send to the peer, or a receive from it. */
void move(const struct run *run, bool sends, void *data, int count, MPI_Datatype type);

/* Times a ping-pong in which the ranks take turns to call `half` as the sender. */
typedef void half_trip(const struct run *run, void *state, bool sends);
double one_way_microseconds(const struct run *run, half_trip *half, void *state);

/* Keeps the core busy, outside MPI. */
void compute_for(int milliseconds);

/* The same clock for every MPI, which MPI_Wtime is not. */
double now_seconds(void);

/* Zeroed and page-aligned. Ends the job if memory runs out. */
void *allocate(size_t count, size_t size);

/* The place of message `index` in a buffer of several. */
static inline char *message_at(const struct run *run, char *buffer, int index)
{
    return buffer + (size_t)index * (size_t)run->size;
}

/* A buffer of `count` messages whose bytes depend on the rank, the message and the offset. */
char *make_messages(const struct run *run, int count);

/* Ends the job unless the buffer holds what make_messages gave the peer. */
void check_messages(const struct run *run, const char *buffer, int count);
void check_bytes(const struct run *run, const char *buffer, size_t first, size_t bytes);

#endif
