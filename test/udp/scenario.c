/* MPI programs for the tests across hosts. They talk to their script through files in the current
 * folder.
 *
 *   exchange        all ranks swap checked messages, and make "running" after each round, until
 *                   "stop" exists
 *   brief           each rank's last act is a send
 *   unattended      transfers finish while one side waits outside MPI
 *   bereaved        rank 0 is told through PMIx that rank 1 has died, and waits for it
 *   incast SECONDS  the others flood rank 0, which prints how evenly they got through */
#include <mpi.h>
#include <pmix.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_WORDS = 1 << 16,
    MOST_RANKS = 256,
    INCAST_WORDS = 2048,
};

static int rank;
static int size;
static unsigned outgoing[MOST_WORDS];
static unsigned incoming[MOST_WORDS];

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static unsigned word_of(int sender, int round, int index)
{
    return ((unsigned)sender * 1000003U + (unsigned)round) * 2654435761U + (unsigned)index;
}

static const unsigned *filled(int round, int words)
{
    for (int i = 0; i < words; i++)
        outgoing[i] = word_of(rank, round, i);
    return outgoing;
}

static void check(int sender, int round, int words)
{
    for (int i = 0; i < words; i++)
        require(incoming[i] == word_of(sender, round, i), "a message is damaged");
}

static void send_to(int target, int round, int words)
{
    MPI_Send(filled(round, words), words, MPI_UNSIGNED, target, 0, MPI_COMM_WORLD);
}

static void receive_from(int sender, int round, int words)
{
    MPI_Recv(incoming, words, MPI_UNSIGNED, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(sender, round, words);
}

static void make_file(const char *name)
{
    FILE *file = fopen(name, "w");
    require(file && !fclose(file), "cannot make a file");
}

static void await_file(const char *name)
{
    while (access(name, F_OK))
        usleep(1000);
}

static void exchange(void)
{
    for (int round = 0, stop = 0; !stop; round++) {
        for (int words = 1; words <= MOST_WORDS; words *= 16) {
            for (int step = 1; step < size; step++) {
                int sender = (rank + size - step) % size;
                MPI_Sendrecv(filled(round, words), words, MPI_UNSIGNED, (rank + step) % size, 0,
                             incoming, words, MPI_UNSIGNED, sender, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
                check(sender, round, words);
            }
        }
        stop = !access("stop", F_OK);
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (!rank)
            make_file("running");
    }
}

static void brief(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank)
        receive_from(rank - 1, 0, 1000);
    if (rank + 1 < size)
        send_to(rank + 1, 0, 1000);
}

static void unattended(void)
{
    enum {
        SMALL_MESSAGES = 200
    };
    MPI_Request request;
    if (rank == 0) {
        for (int round = 0; round < SMALL_MESSAGES; round++)
            send_to(1, round, 100);
        MPI_Isend(filled(0, MOST_WORDS), MOST_WORDS, MPI_UNSIGNED, 1, 0, MPI_COMM_WORLD, &request);
        await_file("received");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        send_to(1, 1, MOST_WORDS);
        make_file("sent");
    } else if (rank == 1) {
        for (int round = 0; round < SMALL_MESSAGES; round++)
            receive_from(0, round, 100);
        receive_from(0, 0, MOST_WORDS);
        MPI_Irecv(incoming, MOST_WORDS, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD, &request);
        make_file("received");
        await_file("sent");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check(0, 1, MOST_WORDS);
    }
}

/* Stands in for the launcher, since Open MPI 4.1's mpirun ends the job and sends no event. */
static void bereaved(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        pmix_proc_t dead = {.rank = 1};
        pmix_info_t info[2] = {0};
        const char *job = getenv("PMIX_NAMESPACE");
        snprintf(dead.nspace, sizeof dead.nspace, "%s", job ? job : "");
        PMIx_Info_load(&info[0], PMIX_EVENT_AFFECTED_PROC, &dead, PMIX_PROC);
        PMIx_Info_load(&info[1], PMIX_EVENT_NON_DEFAULT, &(bool){true}, PMIX_BOOL);
        PMIx_Notify_event(PMIX_ERR_PROC_ABORTED, &dead, PMIX_RANGE_PROC_LOCAL, info, 2, NULL, NULL);
        receive_from(1, 0, 1);
    }
}

/* Sends until rank 0 enters the barrier, and ends with an empty message. */
static void flood(void)
{
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (int round = 0, is_over = 0; !is_over; round++) {
        send_to(0, round, INCAST_WORDS);
        MPI_Test(&barrier, &is_over, MPI_STATUS_IGNORE);
    }
    send_to(0, 0, 0);
}

static void print_shares(const double *bytes, double seconds)
{
    double sum = 0;
    double squares = 0;
    double least = bytes[1];
    for (int sender = 1; sender < size; sender++) {
        sum += bytes[sender];
        squares += bytes[sender] * bytes[sender];
        least = bytes[sender] < least ? bytes[sender] : least;
    }
    printf("senders=%d jain=%.3f least_share=%.2f megabits_per_second=%.0f\n", size - 1,
           sum * sum / ((size - 1) * squares), least * (size - 1) / sum, sum * 8e-6 / seconds);
}

static void take_flood(double seconds)
{
    static double bytes[MOST_RANKS];
    static int rounds[MOST_RANKS];
    MPI_Request barrier = MPI_REQUEST_NULL;
    double end = MPI_Wtime() + seconds;
    for (int finished = 0; finished < size - 1;) {
        MPI_Status status;
        int words;
        MPI_Recv(incoming, INCAST_WORDS, MPI_UNSIGNED, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_UNSIGNED, &words);
        check(status.MPI_SOURCE, rounds[status.MPI_SOURCE]++, words);
        finished += !words;
        if (MPI_Wtime() < end)
            bytes[status.MPI_SOURCE] += (double)words * sizeof *incoming;
        else if (barrier == MPI_REQUEST_NULL)
            MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    }
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    print_shares(bytes, seconds);
}

static void incast(double seconds)
{
    require(size > 1 && size <= MOST_RANKS && seconds > 0,
            "incast needs 2 to 256 ranks and a time");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank)
        flood();
    else
        take_flood(seconds);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "exchange"))
        exchange();
    else if (!strcmp(name, "brief"))
        brief();
    else if (!strcmp(name, "unattended"))
        unattended();
    else if (!strcmp(name, "bereaved"))
        bereaved();
    else if (!strcmp(name, "incast") && argc > 2)
        incast(strtod(argv[2], NULL));
    else
        require(false, "usage: scenario exchange | brief | unattended | bereaved | incast SECONDS");
    return MPI_Finalize();
}
