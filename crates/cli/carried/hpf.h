/* Distributed arrays and the HPF library. The manual's page is `arrays`.

   All ranks of an array's communicator make each call on it, in the same order, unless the call is marked "local".
   A function gives 0 or an array, and after hpf_errors_return(1) it gives -1 or NULL for an error.
   Elements are in row-major order, and dimensions and positions count from 0. */
#ifndef HPF_H
#define HPF_H

#include <limits.h>
#include <stdint.h>

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HPF_MAX_DIMS 7
/* For a `dim`: the whole array, in its element order. */
#define HPF_NO_DIM INT_MIN

typedef struct hpf_array_s *hpf_array;

/* HPF_BOOL is C's bool, and HPF_LOGICAL is Fortran's default logical. */
typedef enum {
    HPF_INT8, HPF_INT16, HPF_INT32, HPF_INT64, HPF_FLOAT, HPF_DOUBLE, HPF_FLOAT_COMPLEX, HPF_DOUBLE_COMPLEX,
    HPF_BOOL, HPF_LOGICAL
} hpf_type;

typedef enum {
    HPF_ALL, HPF_ANY, HPF_COPY, HPF_COUNT, HPF_IALL, HPF_IANY, HPF_IPARITY, HPF_MAXVAL, HPF_MINVAL, HPF_PARITY,
    HPF_PRODUCT, HPF_SUM
} hpf_op;

typedef enum { HPF_LEADZ, HPF_POPCNT, HPF_POPPAR, HPF_ILEN } hpf_bit_function;

enum { HPF_COLLAPSED, HPF_BLOCK, HPF_CYCLIC, HPF_ALIGNED };

/* One dimension of a new array. Leave out what you do not need, as in {.extent = n, .format = HPF_BLOCK}. */
typedef struct {
    int64_t extent;
    int64_t format;
    int64_t length;    /* of a block; 0 is the least that will do for HPF_BLOCK, and 1 for HPF_CYCLIC */
    int64_t ranks;     /* along it in the grid; 0 lets the library choose */
    int64_t lower;     /* its first index */
    int64_t shadow[2]; /* the widths below and above */
    int64_t periodic;  /* whether the shadows at its two ends are of each other */
    /* HPF_ALIGNED: index i lies with index stride * i + offset of the other array's dimension `with`. A stride of 0 is 1. */
    int64_t with, stride, offset;
} hpf_dim;

/* All that can be asked of an array. Its template is the array that was distributed, with which it is aligned. */
typedef struct {
    int64_t type, ndims;
    int64_t rank, size; /* the caller's, and how many ranks there are */
    int64_t copies;     /* how many ranks hold each element */
    int64_t template_ndims, number_aligned;
    struct {
        int64_t extent, lower, shadow[2];
        int64_t count;                /* how many of its indices are the caller's */
        int64_t gap;                  /* how many elements lie from one to the next in the caller's memory */
        int64_t with, stride, offset; /* as in hpf_dim, for the template; `with` is -1 if it is not aligned */
    } dims[HPF_MAX_DIMS];
    struct {
        int64_t extent, lower, format, length, ranks;
        int64_t place; /* the caller's among those ranks, from 0 */
    } template_dims[HPF_MAX_DIMS];
} hpf_mapping;

/* New arrays hold zeros. The first hpf_create starts MPI if the program has not, and then also ends it at exit. */
hpf_array hpf_create(MPI_Comm comm, hpf_type type, int ndims, const hpf_dim dims[]);
hpf_array hpf_align(hpf_array target, hpf_type type, int ndims, const hpf_dim dims[]);
hpf_array hpf_like(hpf_array model, hpf_type type);
/* Local. The caller's own memory as a plain array, on which every operation is serial and needs no MPI. */
hpf_array hpf_wrap(void *elements, hpf_type type, int ndims, const int64_t extents[]);
void hpf_free(hpf_array array); /* local */

/* For an array that Fortran uses. Its order is column-major, its dimensions count from 1, and so do the indices of a
   plain one. Arrays that are made from it inherit that. Its grades count from 1, and they and counts are HPF_INT32. */
hpf_array hpf_create_fortran(MPI_Comm comm, hpf_type type, int ndims, const hpf_dim dims[]);
hpf_array hpf_wrap_fortran(void *elements, hpf_type type, int ndims, const int64_t extents[]);
/* Both local. The caller's first and last subscripts along `dim`, which are indices unless that is cyclic. Then the
   same for each dimension with its shadows, and where all that starts. */
int hpf_span_fortran(hpf_array array, int dim, int64_t span[2]);
void *hpf_part_fortran(hpf_array array, int ndims, int64_t spans[][2]);

/* All local. */
void *hpf_local(hpf_array array); /* the caller's first own element; its shadows lie at negative offsets */
int hpf_inquire(hpf_array array, hpf_mapping *mapping);
int64_t hpf_count(hpf_array array, int dim);                          /* how many of its indices are the caller's */
int64_t hpf_global_index(hpf_array array, int dim, int64_t position); /* of the caller's element there, from 0 */
int64_t hpf_position(hpf_array array, int dim, int64_t index);        /* the reverse, or -1 for another rank's */
int hpf_owner(hpf_array array, const int64_t index[]);
int hpf_fill(hpf_array array, const void *value);

/* Between hpf_halo_start and hpf_halo_wait a rank may compute, even on its edges. */
int hpf_halo(hpf_array array);
int hpf_halo_start(hpf_array array);
int hpf_halo_wait(hpf_array array);

int hpf_assign(hpf_array to, hpf_array from);                /* of one shape and type, however each is mapped */
hpf_array hpf_transpose(hpf_array array, const int order[]); /* dimension d is its order[d]; NULL reverses them */
hpf_array hpf_cshift(hpf_array array, int64_t shift, int dim);
hpf_array hpf_eoshift(hpf_array array, int64_t shift, int dim, const void *boundary); /* NULL is zero */

/* A section that every rank has. A NULL `start` is the lower bounds, and NULL `extents` are the array's. */
int hpf_get(hpf_array array, const int64_t start[], const int64_t extents[], void *values);
int hpf_put(hpf_array array, const int64_t start[], const int64_t extents[], const void *values);

/* The elements in their order, little-endian, from `offset` bytes on. */
int hpf_write(hpf_array array, const char *path, int64_t offset);
int hpf_read(hpf_array array, const char *path, int64_t offset);

/* A mask or a segment may be NULL. A result has the array's type, but HPF_COUNT's and a grade's are HPF_INT64. */
int hpf_reduce(hpf_op op, hpf_array array, hpf_array mask, void *result);
hpf_array hpf_reduce_dim(hpf_op op, hpf_array array, int dim, hpf_array mask);
hpf_array hpf_prefix(hpf_op op, hpf_array array, int dim, hpf_array mask, hpf_array segment, int exclusive);
hpf_array hpf_suffix(hpf_op op, hpf_array array, int dim, hpf_array mask, hpf_array segment, int exclusive);
hpf_array hpf_scatter(hpf_op op, hpf_array array, hpf_array base, int nindices, const hpf_array indices[], hpf_array mask);
hpf_array hpf_sort_up(hpf_array array, int dim);
hpf_array hpf_sort_down(hpf_array array, int dim);
hpf_array hpf_grade_up(hpf_array array, int dim);
hpf_array hpf_grade_down(hpf_array array, int dim);

hpf_array hpf_bits(hpf_bit_function function, hpf_array array);          /* of HPF_INT32 */
int hpf_bits_of(hpf_bit_function function, int64_t value, int width);    /* local: of one integer of so many bits */

/* All local. */
int hpf_number_of_processors(void); /* the size of MPI_COMM_WORLD; it starts MPI as hpf_create does */
int hpf_my_processor(void);         /* the rank in it, likewise */
int hpf_errors_return(int yes);     /* gives the last setting; at first an error is printed, and ends the rank */
const char *hpf_error(void);        /* the last one's message */
/* Raises an error that only the caller can see, in the place of a call on `array`, and so on every rank. */
int hpf_refuse(hpf_array array, const char *operation, const char *problem);

#ifdef __cplusplus
}
#endif
#endif
