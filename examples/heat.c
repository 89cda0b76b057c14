/* Heat spreads across a square plate whose top edge is kept at 100 degrees and whose other edges
 * are kept at 0. Each rank owns a band of rows, and swaps its border rows with its neighbours.
 *
 *     muster run -n 4 examples/heat.c
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SIZE
#define SIZE 128
#endif

enum { STEPS = 500, STEPS_PER_REPORT = 100 };

/* A row of the plate, with a cell of the fixed edge at each end. */
typedef double Row[SIZE + 2];

/* Replaces each cell by the mean of its four neighbours, and returns the largest change. */
static double relax(Row *now, Row *next, int rows) {
    double largest = 0;
    for (int y = 1; y <= rows; y++) {
        for (int x = 1; x <= SIZE; x++) {
            next[y][x] = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
            double change = next[y][x] - now[y][x];
            if (change > largest) largest = change;
        }
    }
    return largest;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* With more ranks than rows, the last ranks own none. */
    int rows = SIZE / ranks + (rank < SIZE % ranks);
    int above = rank > 0 && rows > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank + 1 < ranks && rank + 1 < SIZE ? rank + 1 : MPI_PROC_NULL;

    /* Rows 0 and rows + 1 are the halo: a neighbour's border, or the plate's edge. */
    Row *now = calloc(rows + 2, sizeof(Row));
    Row *next = calloc(rows + 2, sizeof(Row));
    if (!now || !next) abort();
    if (rank == 0) {
        for (int x = 1; x <= SIZE; x++) now[0][x] = next[0][x] = 100;
    }

    for (int step = 1; step <= STEPS; step++) {
        MPI_Sendrecv(now[1], SIZE + 2, MPI_DOUBLE, above, 0,
                     now[rows + 1], SIZE + 2, MPI_DOUBLE, below, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(now[rows], SIZE + 2, MPI_DOUBLE, below, 1,
                     now[0], SIZE + 2, MPI_DOUBLE, above, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        double change = relax(now, next, rows);
        Row *old = now;
        now = next;
        next = old;

        if (step % STEPS_PER_REPORT == 0) {
            MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
            if (rank == 0) printf("step %d: the largest change is %.6f degrees\n", step, change);
        }
    }

    /* Whole millionths add up to the same total however the rows are divided; doubles do not. */
    long long mine = 0, total = 0;
    for (int y = 1; y <= rows; y++) {
        for (int x = 1; x <= SIZE; x++) mine += (long long)(now[y][x] * 1e6);
    }
    MPI_Reduce(&mine, &total, 1, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("mean temperature: %.4f degrees\n", total / 1e6 / (SIZE * SIZE));

    free(now);
    free(next);
    MPI_Finalize();
    return 0;
}
