/* A work queue, with wildcard receives and answers whose length is not known in advance.
 *
 * Rank 0 hands a range of numbers to whichever worker is free, and gets back the primes in it.
 *
 *     ternrun -n 4 examples/primes
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    LIMIT = 1000000,
    RANGE = 20000,
    MANAGER = 0
};
enum {
    RANGE_TAG = 1,
    PRIMES_TAG,
    STOP_TAG
};

static int primes[RANGE];

static bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            return false;
        }
    }
    return number >= 2;
}

/* Every answer also asks for more work, so a worker begins with an empty one. */
static void work(void)
{
    int count = 0;
    for (;;) {
        int start;
        MPI_Status status;
        MPI_Sendrecv(primes, count, MPI_INT, MANAGER, PRIMES_TAG, &start, 1, MPI_INT, MANAGER,
                     MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP_TAG) {
            return;
        }
        count = 0;
        for (int number = start; number < start + RANGE; number++) {
            if (is_prime(number)) {
                primes[count++] = number;
            }
        }
    }
}

static void manage(int workers)
{
    int total = 0;
    int largest = 0;
    int start = 0;
    while (workers > 0) {
        int count;
        MPI_Status status;
        MPI_Recv(primes, RANGE, MPI_INT, MPI_ANY_SOURCE, PRIMES_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        total += count;
        if (count > 0 && primes[count - 1] > largest) {
            largest = primes[count - 1];
        }

        if (start < LIMIT) {
            MPI_Send(&start, 1, MPI_INT, status.MPI_SOURCE, RANGE_TAG, MPI_COMM_WORLD);
            start += RANGE;
        } else {
            MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, STOP_TAG, MPI_COMM_WORLD);
            workers--;
        }
    }
    printf("There are %d primes below %d, and the largest is %d\n", total, LIMIT, largest);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (size < 2) {
        fprintf(stderr, "primes needs a manager and a worker: run it with -n 2 or more\n");
    } else if (rank == MANAGER) {
        manage(size - 1);
    } else {
        work();
    }

    MPI_Finalize();
    return size < 2;
}
