/* One operation on a distributed array: arrays OPERATION DATA ELEMENTS REPEATS. arrays.py and serial_sort.rs do the
   same on the same data. Each prints its best time in seconds and a digest of the result, and this one also the peak
   memory of its largest rank, in MiB. */
#include <hpf.h>
#include <inttypes.h>
#include <stdbool.h>

#include "measure.h"

enum { COLUMNS = 5000 };

/* SplitMix64, so that any rank can make any element. */
static uint64_t drawn(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/* The caller's elements follow each other, from the one whose number this gives. Of copies, only rank 0's count. */
static int64_t own_part(hpf_array array, int64_t *count) {
  hpf_mapping mapping;
  hpf_inquire(array, &mapping);
  *count = 1;
  for (int dim = 0; dim < mapping.ndims; dim++) *count *= mapping.dims[dim].count;
  int64_t first = 0;
  for (int dim = 0; dim < mapping.ndims && *count > 0; dim++)
    first = first * mapping.dims[dim].extent + hpf_global_index(array, dim, 0) - mapping.dims[dim].lower;
  if (mapping.copies > 1 && rank > 0) *count = 0;
  return first;
}

/* Sums of "small" and "matrix" are exact, so that they are the same in any order. */
static hpf_array make(const char *data, int64_t elements) {
  bool is_matrix = !strcmp(data, "matrix"), is_random = !strcmp(data, "doubles"), is_repeated = !strcmp(data, "repeated");
  hpf_type type = !strcmp(data, "flags") ? HPF_BOOL : is_repeated || !strcmp(data, "integers") ? HPF_INT64 : HPF_DOUBLE;
  hpf_dim dims[] = {{.extent = is_matrix ? elements / COLUMNS : elements, .format = HPF_BLOCK}, {.extent = COLUMNS}};
  hpf_array array = hpf_create(MPI_COMM_WORLD, type, 1 + is_matrix, dims);
  void *own = hpf_local(array);
  int64_t count, first = own_part(array, &count);
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = drawn(first + i);
    if (type == HPF_BOOL) ((bool *)own)[i] = bits & 1;
    else if (type == HPF_INT64) ((int64_t *)own)[i] = is_repeated ? bits % 100 : bits;
    else ((double *)own)[i] = is_random ? (bits >> 11) * 0x1p-53 : (bits >> 44) * 0x1p-10;
  }
  return array;
}

static hpf_array in_blocks_of_rows(hpf_array matrix) {
  hpf_mapping mapping;
  hpf_inquire(matrix, &mapping);
  hpf_dim dims[] = {{.extent = mapping.dims[0].extent, .format = HPF_BLOCK}, {.extent = mapping.dims[1].extent}};
  hpf_array rows = hpf_create(MPI_COMM_WORLD, HPF_DOUBLE, 2, dims);
  hpf_assign(rows, matrix);
  return rows;
}

/* Of elements of 8 bytes. It changes when any of them does, or their order. */
static uint64_t digest_of(hpf_array array) {
  int64_t count, first = own_part(array, &count);
  const char *own = hpf_local(array);
  uint64_t digest = 0, bits;
  for (int64_t i = 0; i < count; i++) {
    memcpy(&bits, own + 8 * i, 8);
    digest += (bits ^ bits >> 32) * (2 * (first + i) + 1);
  }
  MPI_Allreduce(MPI_IN_PLACE, &digest, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return digest;
}

/* Gives an array, or else sets `scalar`. */
static hpf_array perform(const char *name, hpf_array array, uint64_t *scalar) {
  if (!strcmp(name, "sort")) return hpf_sort_up(array, HPF_NO_DIM);
  if (!strcmp(name, "grade")) return hpf_grade_up(array, 0);
  if (!strcmp(name, "prefix")) return hpf_prefix(HPF_SUM, array, HPF_NO_DIM, NULL, NULL, 0);
  if (!strcmp(name, "sum-0")) return hpf_reduce_dim(HPF_SUM, array, 0, NULL);
  if (!strcmp(name, "sum-1")) return hpf_reduce_dim(HPF_SUM, array, 1, NULL);
  if (!strcmp(name, "shift")) return hpf_cshift(array, 1, 0);
  if (!strcmp(name, "transpose")) return hpf_transpose(array, NULL);
  if (!strcmp(name, "scatter")) {
    hpf_array base = hpf_create(MPI_COMM_WORLD, HPF_INT64, 1, &(hpf_dim){.extent = 100, .format = HPF_BLOCK});
    hpf_array sums = hpf_scatter(HPF_SUM, array, base, 1, &array, NULL);
    hpf_free(base);
    return sums;
  }
  if (!strcmp(name, "sum")) hpf_reduce(HPF_SUM, array, NULL, scalar);
  else if (!strcmp(name, "maxval")) hpf_reduce(HPF_MAXVAL, array, NULL, scalar);
  else if (!strcmp(name, "iparity")) hpf_reduce(HPF_IPARITY, array, NULL, scalar);
  else if (!strcmp(name, "count")) hpf_reduce(HPF_COUNT, array, NULL, scalar);
  else fail("there is no such operation", name);
  return NULL;
}

/* getrusage would count what the launcher had before the exec. */
static long peak_kibibytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  long peak = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak);
  fclose(status);
  return peak;
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  if (argc != 5) fail("usage", "arrays OPERATION DATA ELEMENTS REPEATS");
  hpf_array array = make(argv[2], atoll(argv[3])), result = NULL;
  uint64_t scalar = 0;
  double best = 1e9;
  for (int repeat = atoi(argv[4]); repeat > 0; repeat--) {
    hpf_free(result);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    result = perform(argv[1], array, &scalar);
    MPI_Barrier(MPI_COMM_WORLD);
    double took = MPI_Wtime() - began;
    if (took < best) best = took;
  }
  if (!strcmp(argv[1], "transpose")) result = in_blocks_of_rows(result);
  uint64_t digest = result ? digest_of(result) : scalar ^ scalar >> 32;
  long peak = peak_kibibytes();
  MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%.9f %" PRIu64 " %.1f\n", best, digest, peak / 1024.0);
  return MPI_Finalize();
}
