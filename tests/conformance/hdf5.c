/* Writes matrices through parallel HDF5, in columns that interleave, and reads them back: in
 * rows on all ranks, and whole through the serial driver, which makes no use of MPI. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                          \
    ((condition) ? (void)0                                                                        \
                 : (void)(fprintf(stderr, "line %d: %s\n", __LINE__, #condition),                 \
                          MPI_Abort(MPI_COMM_WORLD, 1)))

enum { ROWS = 840, COLUMNS = 840, STRIPE = 7, MATRICES = 4 };

static const struct {
    const char *name;
    H5FD_mpio_xfer_t transfer;
    int chunked, compressed;
} matrices[MATRICES] = {
    {"collective", H5FD_MPIO_COLLECTIVE, 0, 0},
    {"independent", H5FD_MPIO_INDEPENDENT, 0, 0},
    {"chunked", H5FD_MPIO_COLLECTIVE, 1, 0},
    {"compressed", H5FD_MPIO_COLLECTIVE, 1, 1},
};

static int rank, size;
static double values[ROWS * COLUMNS];

static double element(int matrix, int row, int column) {
    return matrix * 1e6 + row * COLUMNS + column + 0.5;
}

/* Moves the selected part of a matrix between the file and `values`. */
static void move(hid_t dataset, hid_t part, H5FD_mpio_xfer_t mode, int writing) {
    hsize_t length = (hsize_t)H5Sget_select_npoints(part);
    hid_t memory = H5Screate_simple(1, &length, NULL), transfer = H5Pcreate(H5P_DATASET_XFER);
    CHECK(H5Pset_dxpl_mpio(transfer, mode) >= 0);
    if (writing)
        CHECK(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, part, transfer, values) >= 0);
    else
        CHECK(H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, part, transfer, values) >= 0);
    /* HDF5 would fall back to independent calls without a word. */
    H5D_mpio_actual_io_mode_t used;
    CHECK(H5Pget_mpio_actual_io_mode(transfer, &used) >= 0);
    CHECK((used == H5D_MPIO_NO_COLLECTIVE) == (mode == H5FD_MPIO_INDEPENDENT));
    CHECK(H5Pclose(transfer) >= 0 && H5Sclose(memory) >= 0);
}

static void write_stripes(hid_t file, int matrix) {
    hid_t space = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    if (matrices[matrix].chunked)
        CHECK(H5Pset_chunk(layout, 2, (hsize_t[]){200, 100}) >= 0);
    if (matrices[matrix].compressed)
        CHECK(H5Pset_deflate(layout, 1) >= 0);
    hid_t dataset = H5Dcreate2(file, matrices[matrix].name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT,
                               layout, H5P_DEFAULT);
    hsize_t start[] = {0, rank * STRIPE}, stride[] = {ROWS, size * STRIPE};
    hsize_t count[] = {1, COLUMNS / STRIPE / size}, block[] = {ROWS, STRIPE};
    CHECK(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, stride, count, block) >= 0);
    double *next = values;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            if (column / STRIPE % size == rank)
                *next++ = element(matrix, row, column);
    move(dataset, space, matrices[matrix].transfer, 1);
    CHECK(H5Dclose(dataset) >= 0 && H5Pclose(layout) >= 0 && H5Sclose(space) >= 0);
}

static void check_rows(int matrix, int first, int rows) {
    for (int at = 0; at < rows * COLUMNS; at++)
        CHECK(values[at] == element(matrix, first + at / COLUMNS, at % COLUMNS));
}

static void read_rows(hid_t file, int matrix) {
    hid_t dataset = H5Dopen2(file, matrices[matrix].name, H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    hsize_t start[] = {rank * (ROWS / size), 0}, count[] = {ROWS / size, COLUMNS};
    CHECK(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0);
    move(dataset, space, matrices[matrix].transfer, 0);
    check_rows(matrix, rank * (ROWS / size), ROWS / size);
    CHECK(H5Dclose(dataset) >= 0 && H5Sclose(space) >= 0);
}

static void read_whole(hid_t file, int matrix) {
    hid_t dataset = H5Dopen2(file, matrices[matrix].name, H5P_DEFAULT);
    CHECK(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    check_rows(matrix, 0, ROWS);
    CHECK(H5Dclose(dataset) >= 0);
}

static void with_each_matrix(hid_t file, void (*action)(hid_t, int)) {
    CHECK(file >= 0);
    for (int matrix = 0; matrix < MATRICES; matrix++)
        action(file, matrix);
    CHECK(H5Fclose(file) >= 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(COLUMNS / STRIPE % size == 0 && ROWS % size == 0);

    hid_t parallel = H5Pcreate(H5P_FILE_ACCESS);
    CHECK(H5Pset_fapl_mpio(parallel, MPI_COMM_WORLD, MPI_INFO_NULL) >= 0);
    CHECK(H5Pset_coll_metadata_write(parallel, 1) >= 0);
    with_each_matrix(H5Fcreate("matrices.h5", H5F_ACC_TRUNC, H5P_DEFAULT, parallel), write_stripes);
    with_each_matrix(H5Fopen("matrices.h5", H5F_ACC_RDONLY, parallel), read_rows);
    CHECK(H5Pclose(parallel) >= 0);
    if (rank == 0) {
        with_each_matrix(H5Fopen("matrices.h5", H5F_ACC_RDONLY, H5P_DEFAULT), read_whole);
        printf("%d matrices read back\n", MATRICES);
    }
    MPI_Finalize();
    return 0;
}
