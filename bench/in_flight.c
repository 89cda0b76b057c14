/* What costs a checker most, on two ranks: buffers that are under way while the program runs, and calls that never repeat.

     isend     both ranks start a receive and a send, and wait for the two
     columns   the same with two interleaved columns of one array
     new-tags  half a round trip, each with a tag of its own */
#include "measure.h"

static MPI_Datatype column;

static void swap(void *sent, void *received, int count, MPI_Datatype type) {
  MPI_Request requests[2];
  MPI_Irecv(received, count, type, 1 - rank, 0, MPI_COMM_WORLD, requests);
  MPI_Isend(sent, count, type, 1 - rank, 0, MPI_COMM_WORLD, requests + 1);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void isend(int bytes) { swap(out, in, bytes, MPI_BYTE); }

static void columns(int bytes) {
  (void)bytes;
  swap(out, out + sizeof(double), 1, column);
}

static void new_tags(int bytes) {
  static int tag;
  tag = (tag + 1) % 32768;
  if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
  MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, bytes, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  const int sizes[] = {8, KIB, 64 * KIB, MIB, 16 * MIB};
  start(&argc, &argv);
  if (size != 2) fail("these rows need exactly 2 ranks", "in_flight");
  allocate(16 * MIB);
  for (int i = 0; i < 5; i++) row("isend", isend, sizes[i], 1);
  MPI_Type_vector(KIB, 1, 8, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  row("columns", columns, 8 * KIB, 1);
  row("new-tags", new_tags, 8, 2);
  MPI_Finalize();
}
