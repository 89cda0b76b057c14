/* The collectives that move data. A size is that of one rank's block.

     (no argument)  bcast, allgather and alltoall at 8 B, 64 KiB and 1 MiB
     further        a broadcast whose root stays, nonblocking and persistent forms, and many requests at once

   Both take any number of ranks. */
#include "measure.h"

enum { MOST_OUTSTANDING = 10000 };
static const int sizes[] = {8, 64 * KIB, MIB};
static MPI_Request persistent;

/* The root moves on each time and sends what it has just received, so calls cannot run ahead of each other. */
static void bcast(int bytes) {
  static int root;
  MPI_Bcast(in, bytes, MPI_BYTE, root, MPI_COMM_WORLD);
  root = (root + 1) % size;
}
static void allgather(int bytes) { MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoall(int bytes) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD); }

static void bcast_from_first(int bytes) { MPI_Bcast(in, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }
static void iallreduce(int bytes) {
  MPI_Request request;
  MPI_Iallreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
static void restart(int bytes) {
  (void)bytes;
  MPI_Start(&persistent);
  MPI_Wait(&persistent, MPI_STATUS_IGNORE);
}
static void many_iallreduces(int count) {
  static MPI_Request requests[MOST_OUTSTANDING];
  static MPI_Status statuses[MOST_OUTSTANDING];
  for (int i = 0; i < count; i++)
    MPI_Iallreduce(out + 8 * i, in + 8 * i, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, requests + i);
  MPI_Waitall(count, requests, statuses);
}

static void headline_rows(void) {
  for (int i = 0; i < 3; i++) row("bcast", bcast, sizes[i], 1);
  for (int i = 0; i < 3; i++) row("allgather", allgather, sizes[i], 1);
  for (int i = 0; i < 3; i++) row("alltoall", alltoall, sizes[i], 1);
}

static void further_rows(void) {
  for (int i = 0; i < 3; i++) row("bcast-one-root", bcast_from_first, sizes[i], 1);
  for (int i = 0; i < 3; i++) row("iallreduce", iallreduce, sizes[i], 1);
  MPI_Allreduce_init(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
  row("persistent-allreduce", restart, 8, 1);
  MPI_Request_free(&persistent);
  measure("iallreduce-among-1000", many_iallreduces, 1000, 1000);
  measure("iallreduce-among-10000", many_iallreduces, MOST_OUTSTANDING, MOST_OUTSTANDING);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  batch_seconds = 0.003;
  allocate((size_t)size * MIB);
  if (argc == 1) headline_rows();
  else if (!strcmp(argv[1], "further")) further_rows();
  else fail("no such mode", argv[1]);
  MPI_Finalize();
}
