/* The worked examples of HPF's specifications and of the Liverpool course, with C's indices. With an argument they
   are on plain arrays, and MPI never starts. */
#include "check.h"

#define OF_INTS(...) make(HPF_INT32, 1, LONGS(sizeof INTS(__VA_ARGS__) / 4), INTS(__VA_ARGS__))
#define OF_FLAGS(...) make(HPF_BOOL, 1, LONGS(sizeof FLAGS(__VA_ARGS__)), FLAGS(__VA_ARGS__))

enum { F, T, PLAIN = -1 };

/* Arrays take the two in turn, so that one call's operands may be mapped differently. */
static int formats[2], made;

static hpf_array make(hpf_type type, int ndims, const int64_t *extents, void *values) {
    if (formats[0] == PLAIN) return hpf_wrap(values, type, ndims, extents);
    hpf_dim dims[2] = {{0}};
    for (int dim = 0; dim < ndims; dim++) dims[dim] = (hpf_dim){.extent = extents[dim], .format = formats[made++ % 2]};
    hpf_array array = hpf_create(MPI_COMM_WORLD, type, ndims, dims);
    hpf_put(array, NULL, NULL, values);
    return array;
}

static void scans(void) {
    hpf_array five = OF_INTS(1, 2, 3, 4, 5), segment = OF_FLAGS(F, F, F, T, T), four = OF_INTS(1, 2, 3, 4);
    HOLDS(hpf_prefix(HPF_SUM, five, HPF_NO_DIM, NULL, segment, F), INTS(1, 3, 6, 4, 9));
    HOLDS(hpf_suffix(HPF_SUM, five, HPF_NO_DIM, NULL, segment, F), INTS(6, 5, 3, 9, 5));
    HOLDS(hpf_prefix(HPF_COPY, five, HPF_NO_DIM, NULL, segment, F), INTS(1, 1, 1, 4, 4));
    hpf_array ten = OF_INTS(1, 2, 3, 4, 5, 6, 1, 2, 3, 4), changes = OF_FLAGS(T, T, T, F, F, T, T, F, T, T);
    HOLDS(hpf_prefix(HPF_SUM, ten, HPF_NO_DIM, NULL, changes, F), INTS(1, 3, 6, 4, 9, 6, 7, 2, 3, 7));
    HOLDS(hpf_prefix(HPF_SUM, four, HPF_NO_DIM, NULL, NULL, T), INTS(0, 1, 3, 6));
    HOLDS(hpf_prefix(HPF_PRODUCT, four, HPF_NO_DIM, NULL, NULL, T), INTS(1, 1, 2, 6));
    HOLDS(hpf_prefix(HPF_PRODUCT, four, HPF_NO_DIM, OF_FLAGS(T, F, T, F), NULL, F), INTS(1, 1, 3, 3));
}

/* Each base is made first, since compilers differ in which argument they begin with. */
static void scatters(void) {
    hpf_array to = OF_INTS(0, 0, 1, 1), sums = OF_INTS(4, -5, 7), flags = OF_FLAGS(F, F, T), old = OF_INTS(7, 8, 9);
    HOLDS(hpf_scatter(HPF_SUM, OF_INTS(1, 2, 3, 1), sums, 1, &to, NULL), INTS(7, -1, 7));
    hpf_array counts = make(HPF_INT64, 1, LONGS(3), LONGS(1, -1, 0));
    HOLDS(hpf_scatter(HPF_COUNT, OF_FLAGS(T, T, T, F), counts, 1, &to, NULL), LONGS(3, 0, 0));
    HOLDS(hpf_scatter(HPF_ANY, OF_FLAGS(T, F, F, F), flags, 1, &to, NULL), FLAGS(T, F, T));
    int32_t got[3];
    hpf_get(hpf_scatter(HPF_COPY, OF_INTS(1, 2, 3, 4), old, 1, &to, NULL), NULL, NULL, got);
    CHECK((got[0] == 1 || got[0] == 2) && (got[1] == 3 || got[1] == 4) && got[2] == 9);
}

static void sorts(void) {
    hpf_array keys = OF_INTS(30, 20, 30, 40, -10), grade = hpf_grade_up(keys, HPF_NO_DIM);
    hpf_mapping mapping;
    hpf_inquire(grade, &mapping);
    CHECK(mapping.ndims == 2 && mapping.dims[0].extent * mapping.dims[1].extent == 5);
    HOLDS(grade, LONGS(4, 1, 0, 2, 3));
    HOLDS(hpf_sort_up(keys, HPF_NO_DIM), INTS(-10, 20, 30, 30, 40));
    HOLDS(hpf_grade_down(keys, 0), LONGS(3, 0, 2, 1, 4));
    HOLDS(hpf_sort_down(keys, 0), INTS(40, 30, 30, 20, -10));
}

static void bits(void) {
    int32_t parity;
    hpf_reduce(HPF_IPARITY, OF_INTS(13, 8, 3, 2), NULL, &parity);
    CHECK(parity == 4);
    hpf_array b = make(HPF_INT32, 2, LONGS(2, 3), INTS(2, 3, 7, 0, 4, 2));
    HOLDS(hpf_reduce_dim(HPF_IPARITY, b, 0, NULL), INTS(2, 7, 5));
    HOLDS(hpf_reduce_dim(HPF_IPARITY, b, 1, NULL), INTS(6, 6));
    HOLDS(hpf_bits(HPF_ILEN, OF_INTS(4, -4)), INTS(3, 2));
    CHECK(hpf_bits_of(HPF_ILEN, 4, 32) == 3 && hpf_bits_of(HPF_ILEN, -4, 32) == 2);
    hpf_array eleven = make(HPF_INT8, 1, LONGS(1), (int8_t[]){11});
    HOLDS(hpf_bits(HPF_LEADZ, eleven), INTS(4));
    HOLDS(hpf_bits(HPF_POPCNT, eleven), INTS(3));
    HOLDS(hpf_bits(HPF_POPPAR, eleven), INTS(1));
    CHECK(hpf_bits_of(HPF_LEADZ, 11, 8) == 4);
}

static void all_in(int first, int second) {
    formats[0] = first, formats[1] = second;
    scans(), scatters(), sorts(), bits();
}

int main(int argc, char **argv) {
    (void)argv;
    int rank = 0, is_started;
    if (argc > 1) {
        all_in(PLAIN, PLAIN);
        MPI_Initialized(&is_started);
        CHECK(!is_started);
    } else {
        all_in(HPF_BLOCK, HPF_BLOCK), all_in(HPF_CYCLIC, HPF_CYCLIC), all_in(HPF_BLOCK, HPF_CYCLIC);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    if (rank == 0) puts("passed");
    return 0;
}
