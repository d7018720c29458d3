/* A token goes once around all the ranks, and each adds its number to it.
 *
 *     ternrun -n 4 examples/ring
 */
#include <mpi.h>
#include <stdio.h>

enum {
    TOKEN_TAG = 1
};

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int next = (rank + 1) % size;
    int previous = (rank + size - 1) % size;
    int token = 0;

    if (rank == 0) {
        /* One call for both halves: a plain send would deadlock when rank 0 is its own neighbour.
         */
        MPI_Sendrecv_replace(&token, 1, MPI_INT, next, TOKEN_TAG, previous, TOKEN_TAG,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("The token went around %d ranks, whose numbers add up to %d\n", size, token);
    } else {
        MPI_Recv(&token, 1, MPI_INT, previous, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token += rank;
        MPI_Send(&token, 1, MPI_INT, next, TOKEN_TAG, MPI_COMM_WORLD);
    }

    MPI_Finalize();
    return 0;
}
