/* What a program may ask before, between and after MPI_Init and MPI_Finalize. Prints the job's
 * size and the library's name. */
#include <unistd.h>

#include "check.h"

static void check_stage(int expect_initialized, int expect_finalized) {
    int initialized, finalized, version, subversion;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    CHECK(initialized == expect_initialized && finalized == expect_finalized);
    MPI_Get_version(&version, &subversion);
    CHECK(version == MPI_VERSION && subversion == MPI_SUBVERSION);
}

int main(void) {
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int provided, level, is_main;
    check_stage(0, 0);
    CHECK(ASK(MPI_Get_library_version, library) > 0);

    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    check_stage(1, 0);
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    CHECK(provided >= MPI_THREAD_FUNNELED && level == provided && is_main);
    rank = ASK(MPI_Comm_rank, WORLD);
    ranks = ASK(PMPI_Comm_size, WORLD);

    gethostname(host, sizeof host);
    CHECK(ASK(MPI_Get_processor_name, name) == (int)strlen(host) && !strcmp(name, host));
    double start = MPI_Wtime();
    MPI_Barrier(WORLD);
    CHECK(MPI_Wtime() >= start && MPI_Wtick() > 0);

    char *memory;
    MPI_Alloc_mem(100000, MPI_INFO_NULL, &memory);
    memory[99999] = rank;
    MPI_Bcast(memory, 100000, MPI_CHAR, 0, WORLD);
    CHECK_EQUAL(memory[99999], 0);
    MPI_Free_mem(memory);

    MPI_Finalize();
    check_stage(1, 1);
    if (rank == 0) printf("%d on %s\n", ranks, library);
    return 0;
}
