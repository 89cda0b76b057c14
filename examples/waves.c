/* Waves on a string, with something to see in a trace: one stretch of the string is costlier than the rest.
 *
 *     muster run -n 8 --trace waves.trace --profile waves.profile examples/waves.c
 *     muster view waves.trace
 *
 * The arguments are the number of steps, and of points on each rank. */
#include <math.h>
#include <mpi.h>
#include <muster_trace.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks, points;

static void exchange(double *height) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(&height[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&height[points + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&height[points], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&height[1], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

__attribute__((noinline)) static double drag(double speed) {
    return 0.01 * tanh(speed) * exp(-speed * speed);
}

__attribute__((noinline)) static void advance(double *height, double *speed, int is_in_water) {
    for (int at = 1; at <= points; at++) {
        speed[at] += 0.25 * (height[at - 1] - 2 * height[at] + height[at + 1]) - 1e-4 * sin(height[at]);
        if (is_in_water) speed[at] -= drag(speed[at]);
    }
    for (int at = 1; at <= points; at++) height[at] += speed[at];
}

/* Rank 0 finds the highest point. */
static void snapshot(const double *height, double *copy) {
    double highest = 0;
    if (rank > 0) MPI_Send(height, points, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD);
    for (int sender = 1; rank == 0 && sender < ranks; sender++) {
        MPI_Recv(copy, points, MPI_DOUBLE, sender, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < points; at++) highest = fmax(highest, copy[at]);
    }
    MPI_Bcast(&highest, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    copy[0] = highest;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int steps = argc > 1 ? atoi(argv[1]) : 40;
    points = argc > 2 ? atoi(argv[2]) : 200000;
    double *height = calloc(3 * (size_t)(points + 2), sizeof *height);
    if (!height) return MPI_Abort(MPI_COMM_WORLD, 1);
    double *speed = height + points + 2, *copy = speed + points + 2;
    for (int at = 1; at <= points; at++) height[at] = sin(0.01 * (rank * (double)points + at));

    for (int step = 1; step <= steps; step++) {
        muster_region_begin("exchange");
        exchange(height);
        muster_region_end();
        muster_region_begin("advance");
        advance(height, speed, rank == ranks / 2);
        muster_region_end();
        if (step % (1 + steps / 4) == 0) {
            muster_region_begin("snapshot");
            snapshot(height, copy);
            muster_region_end();
        }
    }
    if (rank == 0) printf("the highest point was %.4f\n", copy[0]);
    free(height);
    return MPI_Finalize();
}
