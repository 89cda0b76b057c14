/* Prints one figure: what a job costs in memory, CPU time or delay.

     private       MiB of private memory in the largest rank, after an allreduce
     ring | all    MiB of shared memory in the whole job, after 64 KiB went to the next rank, or to every rank
     idle          milliseconds of CPU time that a rank used while it waited for one second
     flood COUNT   peak MiB in a rank that was sent COUNT messages of 4 KiB before it asked for any
     held PERCENT  microseconds within which so many bursts arrived whole, while their sender computed */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { EXCHANGE_BYTES = 64 << 10, FLOOD_BYTES = 4 << 10 };
static int rank, size;
static char out[EXCHANGE_BYTES], in[EXCHANGE_BYTES];

static void fail(const char *problem, const char *detail) {
  fprintf(stderr, "footprint: %s %s\n", problem, detail);
  MPI_Abort(MPI_COMM_WORLD, 2);
  exit(2);
}

/* The value of a "Field: 123 kB" line. */
static double mebibytes(const char *path, const char *field) {
  char line[256];
  FILE *file = fopen(path, "r");
  if (!file) fail("cannot read", path);
  while (fgets(line, sizeof line, file))
    if (!strncmp(line, field, strlen(field))) {
      fclose(file);
      return atof(line + strlen(field)) / 1024;
    }
  fclose(file);
  fail("this kernel does not report", field);
  return 0;
}

static double mapped(const char *field) { return mebibytes("/proc/self/smaps_rollup", field); }

static double private_memory(void) {
  int one = 1, total = 0;
  MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (total != size) fail("wrong result from", "MPI_Allreduce");
  return mapped("Private_Clean:") + mapped("Private_Dirty:");
}

/* This rank's proportional share, so that the sum over the ranks counts each page once. */
static double shared_memory(int partners) {
  for (int distance = 1; distance <= partners; distance++)
    MPI_Sendrecv(out, EXCHANGE_BYTES, MPI_BYTE, (rank + distance) % size, 0, in, EXCHANGE_BYTES, MPI_BYTE,
                 (rank + size - distance) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  return mapped("Pss_Shmem:");
}

static double idle_milliseconds(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    sleep(1);
    MPI_Send(out, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    return 0;
  }
  clock_t start = clock();
  MPI_Recv(in, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return (double)(clock() - start) * 1000 / CLOCKS_PER_SEC;
}

static double flooded_memory(int count) {
  enum { FLOOD, LAST };
  if (rank == 0) {
    MPI_Request *requests = malloc((size_t)count * sizeof *requests);
    if (!requests) fail("cannot allocate", "the requests");
    for (int i = 0; i < count; i++) MPI_Isend(out, FLOOD_BYTES, MPI_BYTE, 1, FLOOD, MPI_COMM_WORLD, requests + i);
    MPI_Send(out, 0, MPI_BYTE, 1, LAST, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) MPI_Wait(requests + i, MPI_STATUS_IGNORE);
    free(requests);
    return 0;
  }
  MPI_Recv(in, 0, MPI_BYTE, 0, LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) MPI_Recv(in, FLOOD_BYTES, MPI_BYTE, 0, FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return mebibytes("/proc/self/status", "VmHWM:");
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Both ranks are on one machine, and so read one clock. */
static double held_microseconds(int percent) {
  enum { BURSTS = 300, MESSAGES = 16, COMPUTING_MICROSECONDS = 5000 };
  static double delays[BURSTS];
  if (percent < 0 || percent > 99) fail("a percentile is", "from 0 to 99");
  for (int burst = 0; burst < BURSTS; burst++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double sent_at = 0;
    for (int i = 0; i < MESSAGES; i++) {
      if (rank == 0) sent_at = microseconds(), MPI_Send(&sent_at, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
      else MPI_Recv(&sent_at, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 1) delays[burst] = microseconds() - sent_at;
    /* The receiver computes too, so that no CPU is idle. */
    while (microseconds() < sent_at + COMPUTING_MICROSECONDS) continue;
  }
  qsort(delays, BURSTS, sizeof *delays, ascending);
  return delays[BURSTS * percent / 100];
}

static void report(double figure, MPI_Op combination) {
  double combined = 0;
  MPI_Allreduce(&figure, &combined, 1, MPI_DOUBLE, combination, MPI_COMM_WORLD);
  if (rank == 0) printf("%f\n", combined);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "private")) report(private_memory(), MPI_MAX);
  else if (!strcmp(mode, "ring")) report(shared_memory(1), MPI_SUM);
  else if (!strcmp(mode, "all")) report(shared_memory(size - 1), MPI_SUM);
  else if (!strcmp(mode, "idle") && size == 2) report(idle_milliseconds(), MPI_MAX);
  else if (!strcmp(mode, "flood") && size == 2 && argc == 3) report(flooded_memory(atoi(argv[2])), MPI_MAX);
  else if (!strcmp(mode, "held") && size == 2 && argc == 3) report(held_microseconds(atoi(argv[2])), MPI_MAX);
  else fail("no such mode for this number of ranks:", mode);
  MPI_Finalize();
}
