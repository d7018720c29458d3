/* Named test cases, checks that say where they failed, and ways for ranks to keep in step. */
#ifndef TERN_TEST_HARNESS_H
#define TERN_TEST_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum {
    KIB = 1024,
    MIB = 1024 * 1024
};

/* What a case is given. Messages left unreceived on `comm` fail the case. */
struct test {
    MPI_Comm comm;    /* a fresh duplicate of the world; any MPI error on it fails the case */
    MPI_Comm control; /* the harness's own, so that keeping in step never matches a wildcard */
    int rank;
    int ranks;
    size_t max_size; /* where sweeps over message sizes stop */

    /* For PAIR and PAIR_AND_SELF cases. A rank that is its own peer both sends and receives. */
    int peer;
    bool sends;
    bool receives;
};

enum cast {
    EVERY_RANK,
    PAIR,          /* the first rank sends to the last */
    PAIR_AND_SELF, /* as PAIR, and then once more with the first rank sending to itself */
};

struct test_case {
    const char *name;
    void (*run)(const struct test *t);
    enum cast cast;
};

/* A subject is an array of cases, ended by {0} and listed in main.c. */
#define CASE(function, cast)      \
    {                             \
#function, function, cast \
    }

/* Reports case, rank, place and the thread's last note, and aborts the job. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_at(const char *file, int line, const char *text, bool holds);
void check_equal_at(const char *file, int line, const char *text, long long found,
                    long long wanted);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) check_at(__FILE__, __LINE__, #condition, condition)
#define CHECK_EQUAL(found, wanted) check_equal_at(__FILE__, __LINE__, #found, found, wanted)

/* Says which turn of a loop the calling thread is in, should a check fail. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void begin_case(const char *name, int rank);

/* The receiver goes on only after the sender has got here, and the reverse. */
void sender_first(const struct test *t);
void receiver_first(const struct test *t);

/* Flags are files in the working directory: signals that need no MPI call on either side. */
void raise_flag(const char *name);
bool flag_is_raised(const char *name);
void await_flag(const char *name); /* lowers it again */

void sleep_ms(int milliseconds);
void progress_for_ms(MPI_Comm comm, int milliseconds);

bool is_complete(MPI_Request request); /* makes progress, but leaves the request alive */
bool was_cancelled(const MPI_Status *status);
int bytes_in(const MPI_Status *status);
int error_class(int code);

void *allocate(size_t count, size_t size); /* zeroed, never NULL */
uint64_t scramble(uint64_t value);
int random_below(uint64_t *state, int bound);
int *shuffled_indices(int count, uint64_t seed);

#endif
