/* A halo exchange, with persistent requests and a strided datatype.
 *
 * A plate with cold edges cools down. Each rank owns a strip of columns and trades its outer
 * columns with its neighbours at every step. The plate starts as half a sine wave each way, which
 * keeps its shape, so the result can be compared with a formula.
 *
 *     ternrun -n 4 examples/heat
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum {
    ROWS = 48,
    COLUMNS = 16,
    STEPS = 200,
    HALO_TAG = 1,
    HALO_REQUESTS = 4
};

/* This rank's strip, inside a frame that holds the neighbours' columns or the cold edge. */
static double strip[ROWS + 2][COLUMNS + 2];

static void plan_halo_exchange(int rank, int size, MPI_Request halo[HALO_REQUESTS])
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

    MPI_Datatype column;
    MPI_Type_vector(ROWS, 1, COLUMNS + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Recv_init(&strip[1][0], 1, column, left, HALO_TAG, MPI_COMM_WORLD, &halo[0]);
    MPI_Recv_init(&strip[1][COLUMNS + 1], 1, column, right, HALO_TAG, MPI_COMM_WORLD, &halo[1]);
    MPI_Send_init(&strip[1][1], 1, column, left, HALO_TAG, MPI_COMM_WORLD, &halo[2]);
    MPI_Send_init(&strip[1][COLUMNS], 1, column, right, HALO_TAG, MPI_COMM_WORLD, &halo[3]);
    MPI_Type_free(&column); /* The requests keep it alive. */
}

/* Each cell takes the mean of its four neighbours. */
static void diffuse(void)
{
    static double next[ROWS + 2][COLUMNS + 2];
    for (int y = 1; y <= ROWS; y++) {
        for (int x = 1; x <= COLUMNS; x++) {
            next[y][x] =
                (strip[y - 1][x] + strip[y + 1][x] + strip[y][x - 1] + strip[y][x + 1]) / 4;
        }
    }
    memcpy(strip, next, sizeof(strip));
}

static double heat_of_plate(void)
{
    double heat = 0;
    for (int y = 1; y <= ROWS; y++) {
        for (int x = 1; x <= COLUMNS; x++) {
            heat += strip[y][x];
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return heat;
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double angle_y = M_PI / (ROWS + 1);
    double angle_x = M_PI / (size * COLUMNS + 1);
    for (int y = 1; y <= ROWS; y++) {
        for (int x = 1; x <= COLUMNS; x++) {
            strip[y][x] = sin(y * angle_y) * sin((rank * COLUMNS + x) * angle_x);
        }
    }
    double heat_at_start = heat_of_plate();

    MPI_Request halo[HALO_REQUESTS];
    plan_halo_exchange(rank, size, halo);
    for (int step = 0; step < STEPS; step++) {
        MPI_Startall(HALO_REQUESTS, halo);
        MPI_Waitall(HALO_REQUESTS, halo, MPI_STATUSES_IGNORE);
        diffuse();
    }
    for (int i = 0; i < HALO_REQUESTS; i++) {
        MPI_Request_free(&halo[i]);
    }

    double remaining = heat_of_plate() / heat_at_start;
    if (rank == 0) {
        printf("After %d steps %.6f of the heat is left; the formula gives %.6f\n", STEPS,
               remaining, pow((cos(angle_y) + cos(angle_x)) / 2, STEPS));
    }

    MPI_Finalize();
    return 0;
}
