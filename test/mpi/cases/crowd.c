/* Many ranks on one node: more senders than a receiver has fast rings, and a stalled receiver. */
#include "../harness/batch.h"

#include <stdlib.h>

enum {
    IDLE_MS = 300
}; /* long enough for an idle ring to be handed back */

static void all_talk_to_all_with_pauses(const struct test *t)
{
    for (int round = 0; round < 3; round++) {
        if (round == 1) {
            sleep_ms(IDLE_MS);
        } else if (round == 2) {
            progress_for_ms(t->comm, IDLE_MS);
        }
        exchange_with_all(t->comm, 4, round);
    }
}

enum {
    BURST = 150
};

static struct message burst_message(const struct test *t, int peer, int sender, int index)
{
    return MESSAGE_ON(t->comm, peer, sender, index % 50 == 49 ? 5000 : (size_t)index % 90,
                      .serial = index);
}

static bool is_busy(int sender, int phase)
{
    return sender != 0 && (phase == 3 || sender % 3 != phase);
}

/* Senders fall silent and come back in turns, so rings change hands in the middle of streams. */
static void busy_senders_change(const struct test *t)
{
    for (int phase = 0; phase < 4; phase++) {
        note("phase %d", phase);
        for (int i = phase * BURST; i < (phase + 1) * BURST; i++) {
            if (is_busy(t->rank, phase)) {
                send_message(burst_message(t, 0, t->rank, i));
            }
            for (int sender = 1; t->rank == 0 && sender < t->ranks; sender++) {
                if (is_busy(sender, phase)) {
                    receive_message(burst_message(t, sender, sender, i));
                }
            }
        }
        /* The pauses straddle the time after which a ring counts as idle. */
        if (t->rank == 0) {
            progress_for_ms(t->comm, IDLE_MS);
        } else {
            sleep_ms(IDLE_MS / 2 + IDLE_MS * t->rank / t->ranks);
        }
    }
}

static struct message backlog_message(const struct test *t, int peer, int index)
{
    return MESSAGE_ON(t->comm, peer, 0,
                      index % 10 ? (size_t)index % 3000 : typical_size(index / 10),
                      .serial = index);
}

/* Every rank but 0 exchanges messages with the rest, and then lets rank 0 go on. */
static void talk_among_the_others(const struct test *t, MPI_Comm others)
{
    exchange_with_all(others, t->ranks > TYPICAL_SIZES ? 3 : TYPICAL_SIZES, 0);
    MPI_Barrier(others);
    if (t->rank == 1) {
        raise_flag("talked");
    }
}

/* Rank 0 stays outside MPI until the others, with sends to it piled up, have all talked. */
static void stalled_receiver_holds_up_nobody_else(const struct test *t)
{
    int backlog = 6000 / t->ranks;
    MPI_Comm others;
    MPI_Comm_split(t->comm, t->rank == 0, t->rank, &others);
    MPI_Barrier(t->comm);
    if (t->rank == 0) {
        await_flag("talked");
        for (int i = 0; i < backlog; i++) {
            for (int sender = 1; sender < t->ranks; sender++) {
                receive_message(backlog_message(t, sender, i));
            }
        }
    } else {
        struct transfer *sends = allocate(backlog, sizeof *sends);
        for (int i = 0; i < backlog; i++) {
            sends[i] = isend(backlog_message(t, 0, i));
        }
        talk_among_the_others(t, others);
        finish_sends(sends, backlog);
    }
    MPI_Comm_free(&others);
}

/* Rank 0 takes up a large message from every rank and then leaves MPI, so that each sender is
 * stuck in the middle of its copy. */
static void stalled_transfers_hold_up_nobody_else(const struct test *t)
{
    size_t size = (size_t)64 * MIB / t->ranks;
    MPI_Comm others;
    MPI_Comm_split(t->comm, t->rank == 0, t->rank, &others);
    if (t->rank == 0) {
        struct transfer *receives = allocate(t->ranks, sizeof *receives);
        for (int sender = 1; sender < t->ranks; sender++) {
            receives[sender] = irecv(MESSAGE_ON(t->comm, sender, sender, size));
        }
        for (int sender = 1; sender < t->ranks; sender++) {
            MPI_Recv(NULL, 0, MPI_BYTE, sender, 0, t->comm, MPI_STATUS_IGNORE);
        }
        await_flag("talked");
        for (int sender = 1; sender < t->ranks; sender++) {
            finish_receive(&receives[sender]);
        }
        free(receives);
    } else {
        struct transfer send = isend(MESSAGE_ON(t->comm, 0, t->rank, size));
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, t->comm);
        talk_among_the_others(t, others);
        finish_send(&send);
    }
    MPI_Comm_free(&others);
}

const struct test_case crowd_cases[] = {
    CASE(all_talk_to_all_with_pauses, EVERY_RANK),
    CASE(busy_senders_change, EVERY_RANK),
    CASE(stalled_receiver_holds_up_nobody_else, EVERY_RANK),
    CASE(stalled_transfers_hold_up_nobody_else, EVERY_RANK),
    {0},
};
