/* What the tests of the plain-MPI benchmark share. Every test runs on two ranks. */
#ifndef MPIBENCH_H
#define MPIBENCH_H

#include <stddef.h>

struct run {
    int rank;
    int peer;
    int size;       /* bytes in a message */
    int window;     /* messages outstanding at once */
    int warmup;     /* iterations before the timed ones */
    int iterations; /* timed iterations */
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

#endif
