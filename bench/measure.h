/* What the benchmark's programs share. They print "name microseconds" lines, and each figure is the median
   of 7 timed batches, after a warm-up batch. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20, PAGE = 4096 };
static int rank, size;
static char *out, *in;
static double batch_seconds = 0.01;

static inline void start(int *argc, char ***argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static inline void fail(const char *problem, const char *argument) {
  fprintf(stderr, "benchmark: %s: %s\n", problem, argument);
  MPI_Abort(MPI_COMM_WORLD, 2);
  exit(2);
}

static inline void allocate(size_t bytes) {
  out = aligned_alloc(PAGE, bytes), in = aligned_alloc(PAGE, bytes);
  if (!out || !in) fail("cannot allocate", "the buffers");
  memset(out, 0, bytes), memset(in, 0, bytes);
}

static inline int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Microseconds per unit of work; the batch grows until it lasts batch_seconds. */
static inline void measure(const char *name, void (*step)(int), int bytes, int units) {
  double times[7];
  int repeats = 1;
  for (int batch = -1; batch < 7;) {
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int i = 0; i < repeats; i++) step(bytes);
    double took = MPI_Wtime() - began;
    MPI_Bcast(&took, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (batch >= 0) times[batch++] = took / repeats / units * 1e6;
    else if (took < batch_seconds) repeats *= 2;
    else batch = 0;
  }
  qsort(times, 7, sizeof *times, ascending);
  if (rank == 0) printf("%s %.4f\n", name, times[3]);
}

/* Measures under a name that ends with the size. */
static inline void row(const char *stem, void (*step)(int), int bytes, int units) {
  char name[80];
  if (bytes > 0 && bytes % MIB == 0) snprintf(name, sizeof name, "%s-%dMiB", stem, bytes / MIB);
  else if (bytes > 0 && bytes % KIB == 0) snprintf(name, sizeof name, "%s-%dKiB", stem, bytes / KIB);
  else snprintf(name, sizeof name, "%s-%dB", stem, bytes);
  measure(name, step, bytes, units);
}
