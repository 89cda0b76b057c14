/* A profiling tool's wrappers: they see the program's calls, and none that the library makes. */
#include "check.h"

static int sends, barriers;

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

static void wrappers_see_only_the_programs_calls(void) {
    int value = -1;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Irecv(&value, 1, MPI_INT, previous, 0, copy, &request);
    MPI_Barrier(copy);
    MPI_Send(&rank, 1, MPI_INT, next, 0, copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, previous);
    MPI_Bcast(&value, 1, MPI_INT, 0, copy);
    MPI_Comm_free(&copy);
    CHECK(sends == 1 && barriers == 1);
}

CASES(CASE(wrappers_see_only_the_programs_calls))
