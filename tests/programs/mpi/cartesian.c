/* Cartesian topologies, on a grid of 2 by 3 made from seven ranks. */
#include "check.h"

/* Rows wrap around and columns do not. The last rank is left out. */
static MPI_Comm new_grid(void) {
    MPI_Comm grid;
    CHECK_EQUAL(ranks, 7);
    MPI_Cart_create(WORLD, 2, (int[]){2, 3}, (int[]){1, 0}, 0, &grid);
    CHECK_EQUAL(grid == MPI_COMM_NULL, rank == 6);
    return grid;
}

#define CHECK_DIMS(nodes, given, ...)                                                              \
    do {                                                                                           \
        int dims[] = {0, given, 0};                                                                \
        MPI_Dims_create(nodes, COUNT(((int[]){__VA_ARGS__})), dims);                               \
        CHECK_INTS(dims, __VA_ARGS__);                                                             \
    } while (0)

static void dimensions_are_balanced_and_given_ones_are_kept(void) {
    CHECK_DIMS(1, 0, 1, 1, 1);
    CHECK_DIMS(7, 0, 7, 1);
    CHECK_DIMS(72, 0, 9, 8);
    CHECK_DIMS(120, 0, 6, 5, 4);
    CHECK_DIMS(24, 4, 3, 4, 2);
    CHECK_DIMS(1 << 30, 0, 1024, 1024, 1024);
    CHECK_DIMS(2147483647, 0, 2147483647, 1);
}

static void a_grid_and_its_duplicate_number_their_cells_by_rows(void) {
    MPI_Comm original = new_grid(), grid;
    CHECK_EQUAL(ASK(MPI_Topo_test, WORLD), MPI_UNDEFINED);
    int mapped = ASK(MPI_Cart_map, WORLD, 2, (int[]){2, 3}, (int[]){1, 0});
    CHECK_EQUAL(mapped == MPI_UNDEFINED, rank == 6);
    if (original == MPI_COMM_NULL) return;
    MPI_Comm_dup(original, &grid);
    MPI_Comm_free(&original);

    int dims[2], periods[2], coordinates[2];
    CHECK(ASK(MPI_Topo_test, grid) == MPI_CART && ASK(MPI_Cartdim_get, grid) == 2);
    MPI_Cart_get(grid, 2, dims, periods, coordinates);
    CHECK_INTS(dims, 2, 3);
    CHECK_INTS(periods, 1, 0);
    CHECK_INTS(coordinates, rank / 3, rank % 3);
    MPI_Cart_coords(grid, 5, 2, coordinates);
    CHECK_INTS(coordinates, 1, 2);
    CHECK_EQUAL(ASK(MPI_Cart_rank, grid, (int[]){-3, 1}), 4);
    MPI_Comm_free(&grid);
}

static void a_shift_wraps_or_falls_off_the_edge(void) {
    MPI_Comm grid = new_grid();
    if (grid == MPI_COMM_NULL) return;
    int source, destination, value = rank;
    MPI_Cart_shift(grid, 0, -5, &source, &destination);
    CHECK(source == (rank + 3) % 6 && destination == source);
    MPI_Cart_shift(grid, 1, 1, &source, &destination);
    CHECK_EQUAL(destination, rank % 3 == 2 ? MPI_PROC_NULL : rank + 1);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, destination, 0, source, 0, grid, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, rank % 3 == 0 ? rank : rank - 1);
    MPI_Comm_free(&grid);
}

static void a_grid_splits_into_rows_and_columns(void) {
    MPI_Comm grid = new_grid(), line;
    if (grid == MPI_COMM_NULL) return;
    for (int kept = 0; kept < 2; kept++) {
        int length, period, coordinate, sum;
        MPI_Cart_sub(grid, (int[]){kept == 0, kept == 1}, &line);
        MPI_Cart_get(line, 1, &length, &period, &coordinate);
        CHECK(length == 2 + kept && period == !kept && coordinate == (kept ? rank % 3 : rank / 3));
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, line);
        CHECK_EQUAL(sum, kept ? rank / 3 * 9 + 3 : rank % 3 * 2 + 3);
        MPI_Comm_free(&line);
    }
    MPI_Comm_free(&grid);
}

CASES(CASE(dimensions_are_balanced_and_given_ones_are_kept),
      CASE(a_grid_and_its_duplicate_number_their_cells_by_rows),
      CASE(a_shift_wraps_or_falls_off_the_edge),
      CASE(a_grid_splits_into_rows_and_columns))
