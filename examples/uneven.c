/* Counts primes, and shares the work badly: each rank gets as many numbers, but large ones cost more.
 *
 *     muster run -n 2 --trace run.trace examples/uneven.c
 *     muster report run.trace
 *
 * With any argument, the ranks take turns.
 */
#include <mpi.h>
#include <muster_trace.h>
#include <stdio.h>

enum { LIMIT = 80000 };

static int is_prime(int number) {
    for (int divisor = 2; divisor < number; divisor++) {
        if (number % divisor == 0) return 0;
    }
    return number > 1;
}

int main(int argc, char **argv) {
    int rank, ranks, count = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    muster_region_begin("count");
    for (int number = 0; number < LIMIT; number++) {
        int owner = argc > 1 ? number / 100 % ranks : (int)((long long)number * ranks / LIMIT);
        if (owner == rank) count += is_prime(number);
    }
    muster_region_end();

    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d primes below %d\n", count, LIMIT);
    MPI_Finalize();
    return 0;
}
