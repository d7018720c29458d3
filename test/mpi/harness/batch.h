/* Many messages in flight at once, between a pair or among all ranks. */
#ifndef TERN_TEST_BATCH_H
#define TERN_TEST_BATCH_H

#include "transfer.h"

enum wildcards {
    NO_WILDCARD,
    ANY_SOURCE,
    ANY_TAG,
    ANY_OF_BOTH,
    WILDCARD_KINDS
};

struct selector with_wildcards(struct message message, enum wildcards wildcards);
bool selects(struct selector selector, struct message message);

struct batch {
    int count;
    const struct message *messages;   /* in the order sent; every third send is synchronous */
    const struct selector *selectors; /* in the order posted; NULL for exact ones */
    const int *outcome; /* the index of the message that each receive must get; NULL for its own */
    enum arrival arrival;
};

/* Has either all the receives or all the messages wait at the case's receiver. */
void run_batch(const struct test *t, struct batch batch);

/* Every rank sends `count` messages of typical sizes to every rank that it can address in `comm`,
 * and receives theirs. Successive calls on one communicator need different rounds. */
void exchange_with_all(MPI_Comm comm, int count, int round);

#endif
