/* Mistakes with arrays, on 3 ranks. The argument chooses what becomes of them. */
#include "check.h"

#define FAILS(is_failure, words) CHECK((is_failure) && strstr(hpf_error(), words))

static int rank;

static void returned(hpf_array six, hpf_array five) {
    CHECK(hpf_errors_return(1) == 0);
    int32_t number[6];
    FAILS(hpf_assign(six, five) == -1, "shape (5)");
    FAILS(!hpf_prefix(HPF_SUM, six, 0, six, NULL, 0), "not logical");
    FAILS(!hpf_sort_up(six, rank == 1), "SORT_UP: on rank 1, ");
    FAILS(hpf_get(six, LONGS(rank == 2 ? 6 : 0), LONGS(1), number) == -1, "on rank 2, ");
    FAILS(!hpf_cshift(six, rank, 0), "the ranks do not all make this call");
    FAILS(!(rank ? hpf_sort_up(six, 0) : hpf_prefix(HPF_SUM, six, 0, NULL, NULL, 0)), "the ranks do not all");
    FAILS(!vector(MPI_COMM_WORLD, HPF_INT32, HPF_BLOCK, 6 + rank, NULL), "the ranks do not all");
    FAILS(!vector(MPI_COMM_WORLD, HPF_INT32, HPF_BLOCK, rank ? 6 : -1, NULL), "on rank 0, an extent of -1");
    FAILS(hpf_read(six, "/no/such/file", 0) == -1, "/no/such/file");
    FAILS(rank == 1 ? hpf_refuse(six, "MINE", "it rains") == -1 : !hpf_sort_up(six, 0), "on rank 1, it rains");
    hpf_array to = vector(MPI_COMM_WORLD, HPF_INT32, HPF_BLOCK, 6, INTS(0, 1, 2, 3, 4, 5));
    FAILS(hpf_reduce(HPF_SUM, rank ? six : to, NULL, number) == -1, "the same arrays");
    FAILS(hpf_assign(six, rank ? six : to) == -1, "the same arrays");
    FAILS(!hpf_eoshift(six, 1, 0, &rank), "the same arguments");
    FAILS(!hpf_scatter(HPF_SUM, six, five, 1, &to, NULL), "on rank 2, the index (5) is outside");
    HOLDS(hpf_sort_down(to, 0), INTS(5, 4, 3, 2, 1, 0));
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    hpf_array six = vector(MPI_COMM_WORLD, HPF_INT32, HPF_BLOCK, 6, NULL);
    hpf_array five = vector(MPI_COMM_WORLD, HPF_INT32, HPF_CYCLIC, 5, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "returned")) returned(six, five);
    if (!strcmp(argv[1], "fatal")) hpf_assign(six, five);
    if (!strcmp(argv[1], "skip") && rank != 1) hpf_sort_up(six, 0); /* skipped */
    if (!strcmp(argv[1], "none")) {
        hpf_prefix(HPF_SUM, six, 0, NULL, NULL, 0); /* prefix */
        hpf_grade_up(five, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD); /* barrier */
    if (rank == 0) puts("passed");
    return 0;
}
