/* Transfers that have to finish while one side makes no MPI call, or after it has forked. */
#include "../harness/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const size_t sizes[] = {8, 20000, 200000, 16 * MIB + 1};

static void finish_without(const struct test *t, bool is_absent)
{
    for (int i = 0; i < LENGTH(sizes); i++) {
        note("size %zu", sizes[i]);
        struct transfer transfer = (t->sends ? isend : irecv)(MESSAGE(t, i, sizes[i]));
        if (is_absent) {
            await_flag("finished");
        }
        (t->sends ? finish_send : finish_receive)(&transfer);
        if (!is_absent) {
            raise_flag("finished");
        }
        sender_first(t);
        receiver_first(t);
    }
}

static void sender_is_away(const struct test *t)
{
    finish_without(t, t->sends);
}

static void receiver_is_away(const struct test *t)
{
    finish_without(t, t->receives);
}

/* The child scribbles over its copy of the buffer. */
static void fork_during_a_transfer(const struct test *t)
{
    for (int i = 0; i < LENGTH(sizes); i++) {
        struct transfer transfer = (t->sends ? isend : irecv)(MESSAGE(t, i, sizes[i]));
        pid_t child = fork();
        if (child == 0) {
            explicit_bzero(transfer.buffer.data, sizes[i]);
            _exit(EXIT_SUCCESS);
        }
        int status = -1;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
        (t->sends ? finish_send : finish_receive)(&transfer);
    }
}

const struct test_case absence_cases[] = {
    CASE(sender_is_away, PAIR),
    CASE(receiver_is_away, PAIR),
    CASE(fork_during_a_transfer, PAIR),
    {0},
};
