/* Many messages in flight at once, between a pair or among all ranks. */
#include "batch.h"

#include <stdlib.h>

enum {
    END_TAG = 1 << 30
};

struct selector with_wildcards(struct message message, enum wildcards wildcards)
{
    return (struct selector){wildcards & ANY_SOURCE ? MPI_ANY_SOURCE : message.peer,
                             wildcards & ANY_TAG ? MPI_ANY_TAG : message.tag, message.size};
}

bool selects(struct selector selector, struct message message)
{
    return (selector.source == MPI_ANY_SOURCE || selector.source == message.peer) &&
           (selector.tag == MPI_ANY_TAG || selector.tag == message.tag);
}

static void post_receives(struct batch batch, struct transfer *receives)
{
    for (int i = 0; i < batch.count; i++) {
        struct message message = batch.messages[batch.outcome ? batch.outcome[i] : i];
        receives[i] = begin_receive(
            message, batch.selectors ? batch.selectors[i] : exactly(message), NONBLOCKING);
    }
}

/* Returns on the receiver once all that was sent before has arrived. */
static void flush(const struct test *t)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, t->sends ? t->peer : MPI_PROC_NULL, END_TAG, NULL, 0, MPI_BYTE,
                 t->receives ? t->peer : MPI_PROC_NULL, END_TAG, t->comm, MPI_STATUS_IGNORE);
}

void run_batch(const struct test *t, struct batch batch)
{
    struct transfer *sends = allocate(batch.count, sizeof *sends);
    struct transfer *receives = allocate(batch.count, sizeof *receives);
    if (batch.arrival == EXPECTED) {
        if (t->receives) {
            post_receives(batch, receives);
        }
        receiver_first(t);
    }
    for (int i = 0; t->sends && i < batch.count; i++) {
        sends[i] = begin_send(batch.messages[i], i % 3 == 2 ? SYNCHRONOUS : STANDARD, NONBLOCKING);
    }
    if (batch.arrival == UNEXPECTED) {
        flush(t);
        if (t->receives) {
            post_receives(batch, receives);
        }
    }
    for (int i = 0; t->receives && i < batch.count; i++) {
        finish_receive(&receives[i]);
    }
    finish_sends(sends, t->sends ? batch.count : 0);
    free(receives);
}

void exchange_with_all(MPI_Comm comm, int count, int round)
{
    int rank;
    int peers;
    int is_inter;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);

    int total = count * peers;
    struct transfer *sends = allocate(total, sizeof *sends);
    for (int i = 0; i < total; i++) {
        int peer = (rank + i) % peers;
        sends[i] = isend(MESSAGE_ON(comm, peer, round, typical_size(round + peer + i / peers),
                                    .serial = i / peers * 1000 + rank));
    }
    int *received = allocate(peers, sizeof *received);
    for (int i = 0; i < total; i++) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, round, comm, &status);
        int peer = status.MPI_SOURCE;
        CHECK(peer >= 0 && peer < peers);
        int index = received[peer]++;
        receive_message(MESSAGE_ON(comm, peer, round, typical_size(round + rank + index),
                                   .serial = index * 1000 + peer));
    }
    free(received);
    finish_sends(sends, total);
}
