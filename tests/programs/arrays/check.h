/* What the tests of hpf.h share. */
#include <hpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : failed(__FILE__, __LINE__, #condition))
#define INTS(...) ((int32_t[]){__VA_ARGS__})
#define LONGS(...) ((int64_t[]){__VA_ARGS__})
#define FLAGS(...) ((bool[]){__VA_ARGS__})
#define DIMS(...) ((hpf_dim[]){__VA_ARGS__})
/* The whole array is these values, on every rank. */
#define HOLDS(array, values) CHECK(holds(array, values, sizeof values))

static inline void failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: %s does not hold; the last error: %s\n", file, line, condition, hpf_error());
    exit(2);
}

static inline bool holds(hpf_array array, const void *values, size_t bytes) {
    char found[1024], untouched[8];
    memset(found, 0x55, sizeof found);
    memset(untouched, 0x55, sizeof untouched);
    return !hpf_get(array, NULL, NULL, found) && !memcmp(found, values, bytes) && !memcmp(found + bytes, untouched, 8);
}

static inline hpf_array vector(MPI_Comm comm, hpf_type type, int format, int extent, const void *values) {
    hpf_array array = hpf_create(comm, type, 1, DIMS({.extent = extent, .format = format}));
    if (values) hpf_put(array, NULL, NULL, values);
    return array;
}
