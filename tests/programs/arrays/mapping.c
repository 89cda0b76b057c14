/* The rest of hpf.h, and arrays beside the program's own MPI. The argument is a file that all ranks can write. */
#include <math.h>

#include "check.h"

static int rank, size;

static void inquiries(void) {
    hpf_dim dims[] = {{.extent = 11, .format = HPF_CYCLIC, .length = 2, .lower = -3}, {.extent = 3}};
    hpf_array array = hpf_create(MPI_COMM_WORLD, HPF_FLOAT, 2, dims);
    hpf_mapping m;
    hpf_inquire(array, &m);
    CHECK(m.type == HPF_FLOAT && m.ndims == 2 && m.rank == rank && m.size == size && m.copies == 1);
    CHECK(m.dims[0].lower == -3 && m.dims[0].gap == 3 && m.dims[1].count == 3 && hpf_number_of_processors() == size);
    CHECK(m.template_dims[0].format == HPF_CYCLIC && m.template_dims[0].length == 2);
    CHECK(m.template_dims[0].ranks == size && m.template_dims[0].place == rank);
    int own = 0;
    for (int index = -3; index < 8; index++) {
        int owner = (index + 3) / 2 % size;
        CHECK(hpf_owner(array, LONGS(index, 2)) == owner);
        CHECK(hpf_position(array, 0, index) == (owner == rank ? own : -1));
        if (owner == rank) CHECK(hpf_global_index(array, 0, own++) == index);
    }
    CHECK(m.dims[0].count == own && hpf_count(array, 0) == own);

    hpf_array odd = hpf_align(array, HPF_INT8, 1, DIMS({.extent = 4, .format = HPF_ALIGNED, .stride = 2, .offset = 1}));
    hpf_inquire(odd, &m);
    CHECK(m.template_ndims == 2 && m.dims[0].with == 0 && m.dims[0].stride == 2 && m.dims[0].offset == 1);
    for (int i = 0; i < 4; i++) CHECK(hpf_owner(odd, LONGS(i)) == hpf_owner(array, LONGS(2 * i + 1, 0)));
    hpf_array row = hpf_align(array, HPF_INT8, 1, DIMS({.extent = 3, .format = HPF_ALIGNED, .with = 1}));
    hpf_inquire(row, &m);
    CHECK(m.copies == size && m.dims[0].count == 3);
    hpf_free(array), hpf_free(odd), hpf_free(row);
}

static void corners(void) {
    /* All ranks must lie along the shorter dimension, or its blocks would not hold it. */
    hpf_dim dims[] = {{.extent = 2 * size, .format = HPF_BLOCK, .length = 2}, {.extent = 99, .format = HPF_BLOCK}};
    hpf_array array = hpf_create(MPI_COMM_WORLD, HPF_DOUBLE, 2, dims);
    double most = NAN;
    hpf_fill(array, &most);
    CHECK(hpf_count(array, 0) == 2 && !hpf_reduce(HPF_MAXVAL, array, NULL, &most) && isnan(most));
    hpf_put(array, LONGS(1, 50), LONGS(1, 1), &(double){-3});
    CHECK(!hpf_reduce(HPF_MAXVAL, array, NULL, &most) && most == -3);
    hpf_free(array);
}

static void halos(void) {
    enum { N = 10 };
    hpf_dim dim = {.extent = N, .format = HPF_BLOCK, .shadow = {1, 2}, .periodic = 1};
    hpf_array array = hpf_create(MPI_COMM_WORLD, HPF_DOUBLE, 2, DIMS(dim, dim));
    hpf_mapping m;
    hpf_inquire(array, &m);
    double *own = hpf_local(array);
    int64_t rows = m.dims[0].count, columns = m.dims[1].count, gap = m.dims[0].gap;
    int64_t top = hpf_global_index(array, 0, 0), left = hpf_global_index(array, 1, 0);
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++) own[i * gap + j] = 100 * turn + N * (top + i) + left + j;
        CHECK(turn ? !hpf_halo_start(array) && !hpf_halo_wait(array) : !hpf_halo(array));
        for (int i = -1; i < rows + 2; i++)
            for (int j = -1; j < columns + 2; j++)
                CHECK(own[i * gap + j] == 100 * turn + N * ((top + i + N) % N) + (left + j + N) % N);
    }
    /* Two exchanges do not mix, in whatever order they are started. */
    hpf_array both[] = {array, hpf_like(array, HPF_DOUBLE)};
    hpf_halo_start(both[rank % 2]), hpf_halo_start(both[1 - rank % 2]);
    hpf_halo_wait(both[0]), hpf_halo_wait(both[1]);
    for (int i = -1; i < rows + 2; i++)
        for (int j = -1; j < columns + 2; j++) CHECK(own[i * gap + j] >= 100);
    hpf_free(array), hpf_free(both[1]);
}

static void moves(const char *path) {
    hpf_dim block = {.extent = 2, .format = HPF_BLOCK}, cyclic = {.extent = 3, .format = HPF_CYCLIC};
    hpf_array a = hpf_create(MPI_COMM_WORLD, HPF_INT32, 2, DIMS(block, {.extent = 3}));
    hpf_array b = hpf_create(MPI_COMM_WORLD, HPF_INT32, 2, DIMS({.extent = 2}, cyclic));
    hpf_fill(a, INTS(9));
    hpf_put(a, LONGS(0, 1), LONGS(2, 2), INTS(1, 2, 3, 4));
    hpf_assign(b, a);
    HOLDS(b, INTS(9, 1, 2, 9, 3, 4));
    int32_t column[2];
    hpf_get(b, LONGS(0, 2), LONGS(2, 1), column);
    CHECK(column[0] == 2 && column[1] == 4);
    HOLDS(hpf_transpose(b, NULL), INTS(9, 9, 1, 3, 2, 4));
    HOLDS(hpf_cshift(b, 1, 1), INTS(1, 2, 9, 3, 4, 9));
    HOLDS(hpf_eoshift(a, -1, 0, INTS(7)), INTS(7, 7, 7, 9, 1, 2));

    hpf_array copy = hpf_like(a, HPF_INT32);
    hpf_write(b, path, 2);
    hpf_read(copy, path, 2);
    HOLDS(copy, INTS(9, 1, 2, 9, 3, 4));
    unsigned char bytes[99];
    FILE *file = fopen(path, "rb");
    if (!file) exit(2);
    CHECK(fread(bytes, 1, sizeof bytes, file) == 26 && bytes[2] == 9 && bytes[22] == 4);
    fclose(file);
}

/* Each half has arrays of its own, which outlive its communicator. A wildcard takes none of their messages. */
static void communicators(void) {
    MPI_Comm half;
    MPI_Request request;
    int number = 0, is_done, own_rank, own_size;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &own_rank);
    MPI_Comm_size(half, &own_size);
    MPI_Irecv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);
    hpf_array array = vector(half, HPF_INT32, HPF_CYCLIC, 4, INTS(5, rank % 2, 3, 4));
    HOLDS(hpf_sort_up(array, 0), INTS(rank % 2, 3, 4, 5));
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Barrier(half);
    MPI_Send(INTS(42), 1, MPI_INT, (own_rank + 1) % own_size, 0, half);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&half);
    CHECK(number == 42 && !hpf_reduce(HPF_SUM, array, NULL, &number) && number == 12 + rank % 2);
    hpf_free(array);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    inquiries(), corners(), halos(), moves(argv[1]), communicators();
    if (rank == 0) puts("passed");
    return MPI_Finalize();
}
