/* Arrays to look at, on 3 ranks. Rank 0 stops in a function, while the others wait in an operation. */
#include <complex.h>
#include <hpf.h>
#include <stdbool.h>
#include <stddef.h>

static hpf_array kinds[10];

static hpf_array pair(hpf_type type, const void *values) {
    hpf_array array = hpf_create(MPI_COMM_WORLD, type, 1, (hpf_dim[]){{.extent = 2, .format = HPF_CYCLIC}});
    hpf_put(array, NULL, NULL, values);
    return array;
}

static int look(hpf_array only, hpf_array *indirect) {
    return only == *indirect; /* look */
}

int main(void) {
    hpf_dim rows = {.extent = 5, .format = HPF_BLOCK, .shadow = {1, 1}}, columns = {.extent = 4, .lower = -1};
    hpf_array a = hpf_create(MPI_COMM_WORLD, HPF_INT32, 2, (hpf_dim[]){rows, columns}), unmade = NULL;
    hpf_array big = hpf_create(MPI_COMM_WORLD, HPF_DOUBLE, 1, (hpf_dim[]){{.extent = 1000000, .format = HPF_CYCLIC}});
    hpf_array copies = hpf_create(MPI_COMM_WORLD, HPF_INT32, 1, (hpf_dim[]){{.extent = 2}});
    int32_t values[20], rank;
    for (int i = 0; i < 20; i++) values[i] = 10 * (i / 4) + i % 4;
    hpf_put(a, NULL, NULL, values);
    hpf_put(big, (int64_t[]){999000}, (int64_t[]){1}, (double[]){2.5});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    hpf_fill(copies, (int32_t[]){rank / 2});
    const void *const pairs[] = {
        (int8_t[]){-128, 1}, (int16_t[]){-300, 2}, (int32_t[]){-70000, 3}, (int64_t[]){INT64_MIN, 4},
        (float[]){0.1f, 5}, (double[]){1e-300, 6}, (float complex[]){1 - 2 * I, 7}, (double complex[]){0.5 + I, 8},
        (bool[]){true, false}, (int32_t[]){0, 1},
    };
    for (int type = 0; type < 10; type++) kinds[type] = pair(type, pairs[type]);
    if (rank == 0) look(a, &a);
    hpf_sort_up(a, 0); /* sort */
    return unmade != NULL;
}
