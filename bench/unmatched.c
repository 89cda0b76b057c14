/* A receive with 10,000 unmatched messages queued: half a round trip of 8 bytes between 2 ranks, each of
   which holds that many earlier messages from the other, on the same communicator and under other tags. */
#include "measure.h"

enum { QUEUED = 10000, WANTED_TAG = QUEUED };

static void round_trip(int bytes) {
  if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, WANTED_TAG, MPI_COMM_WORLD);
  MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, WANTED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, bytes, MPI_BYTE, 0, WANTED_TAG, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  static MPI_Request requests[QUEUED];
  static int values[QUEUED];
  start(&argc, &argv);
  if (size != 2) fail("it takes 2 ranks", argv[0]);
  allocate(PAGE);
  for (int tag = 0; tag < QUEUED; tag++) {
    values[tag] = tag;
    MPI_Isend(values + tag, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, requests + tag);
  }
  /* Messages keep their order, so all have arrived once the last has. */
  MPI_Probe(1 - rank, QUEUED - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  measure("receive-among-10000", round_trip, 8, 2);

  for (int tag = 0, value; tag < QUEUED; tag++) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (value != tag) fail("a queued message was damaged", argv[0]);
  }
  for (int tag = 0; tag < QUEUED; tag++) MPI_Wait(requests + tag, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
