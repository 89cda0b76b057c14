/* Prints "name microseconds" lines. Each figure is the median of 7 timed batches, after a warm-up batch.

     (no argument)     the six headline rows
     sizes [BYTES...]  an echo at each power of two and just past them, or at the given sizes
     wildcard          receives from MPI_ANY_SOURCE with MPI_ANY_TAG
     sendrecv          both ranks send at once
     reductions        other operations, types and sizes, and MPI_Reduce
     unaligned         buffers that start off a cache line
     crowded           a compute + ring + allreduce loop, for more ranks than cores
     init              nothing between MPI_Init and MPI_Finalize

   The last two take any number of ranks; the others take two. */
#include "measure.h"

enum { LARGEST = 16 * MIB, WINDOW = 64 };
static int wildcards;
static struct {
  MPI_Datatype type;
  int element_bytes;
  MPI_Op op;
} reduction;

static int source(int peer) { return wildcards ? MPI_ANY_SOURCE : peer; }
static int tag(int value) { return wildcards ? MPI_ANY_TAG : value; }

static void round_trip(const char *sent, int bytes) {
  if (rank == 0) MPI_Send(sent, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(in, bytes, MPI_BYTE, source(1 - rank), tag(0), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(sent, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}
static void pingpong(int bytes) { round_trip(out, bytes); }
/* Sends back what it received, so that the data really crosses between the caches. */
static void echo(int bytes) { round_trip(in, bytes); }
static void stream(int bytes) {
  MPI_Request requests[WINDOW];
  MPI_Status statuses[WINDOW];
  for (int i = 0; i < WINDOW; i++)
    if (rank == 0) MPI_Isend(out + i * bytes, bytes, MPI_BYTE, 1, 1, MPI_COMM_WORLD, requests + i);
    else MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, source(0), tag(1), MPI_COMM_WORLD, requests + i);
  MPI_Waitall(WINDOW, requests, statuses);
  if (rank == 1) MPI_Send(out, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD);
  else MPI_Recv(in, 0, MPI_BYTE, source(1), tag(2), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
static void sendrecv(int bytes) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
/* Passes on what it received, as echo does. */
static void sendrecv_echo(int bytes) {
  sendrecv(bytes);
  char *received = in;
  in = out, out = received;
}
static void allreduce(int bytes) {
  MPI_Allreduce(out, in, bytes / reduction.element_bytes, reduction.type, reduction.op, MPI_COMM_WORLD);
}
static void allreduce_in_place(int bytes) {
  MPI_Allreduce(MPI_IN_PLACE, in, bytes / reduction.element_bytes, reduction.type, reduction.op, MPI_COMM_WORLD);
}
static void reduce(int bytes) {
  MPI_Reduce(out, in, bytes / reduction.element_bytes, reduction.type, reduction.op, 0, MPI_COMM_WORLD);
}
static void sum_doubles(int bytes) { MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void crowded(int bytes) {
  volatile double x = 1;
  for (int i = 0; i < 2000; i++) x = x * 1.0000001;
  sendrecv(bytes);
  sum_doubles(8);
}

static void headline_rows(void) {
  row("latency", pingpong, 8, 2);
  row("stream", stream, 8, WINDOW);
  row("echo", echo, 64 * KIB, 2);
  row("echo", echo, MIB, 2);
  row("allreduce", sum_doubles, 8, 1);
  row("allreduce", sum_doubles, MIB, 1);
}

/* Libraries switch protocol at powers of two, so one byte more is where a cliff would show. */
static void size_rows(void) {
  for (int bytes = 8; bytes <= LARGEST; bytes *= 2) {
    row("size", echo, bytes, 2);
    if (bytes >= 32 && bytes <= MIB) row("size", echo, bytes + 1, 2);
  }
}

static void wildcard_rows(void) {
  wildcards = 1;
  row("wildcard-latency", pingpong, 8, 2);
  row("wildcard-stream", stream, 8, WINDOW);
  row("wildcard-echo", echo, 4 * KIB, 2);
  row("wildcard-echo", echo, 64 * KIB, 2);
  row("wildcard-echo", echo, MIB, 2);
}

static void sendrecv_rows(void) {
  const int sizes[] = {8, KIB, 64 * KIB, MIB};
  for (int i = 0; i < 4; i++) row("sendrecv", sendrecv, sizes[i], 1);
  for (int i = 1; i < 4; i++) row("sendrecv-echo", sendrecv_echo, sizes[i], 1);
}

static void reduce_with(MPI_Op op, MPI_Datatype type) {
  MPI_Aint lower_bound, extent;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  reduction.type = type, reduction.element_bytes = (int)extent, reduction.op = op;
}

static void reduction_rows(void) {
  reduce_with(MPI_SUM, MPI_DOUBLE);
  for (int bytes = 64; bytes <= 256 * KIB; bytes *= 8) row("allreduce", allreduce, bytes, 1);
  row("allreduce", allreduce, LARGEST, 1);
  row("allreduce-in-place", allreduce_in_place, 8, 1);
  row("allreduce-in-place", allreduce_in_place, MIB, 1);
  row("reduce", reduce, 8, 1);
  row("reduce", reduce, 64 * KIB, 1);
  row("reduce", reduce, MIB, 1);
  reduce_with(MPI_SUM, MPI_INT);
  row("allreduce-sum-int", allreduce, 4, 1);
  row("allreduce-sum-int", allreduce, MIB, 1);
  reduce_with(MPI_MAX, MPI_FLOAT);
  row("allreduce-max-float", allreduce, MIB, 1);
  reduce_with(MPI_MIN, MPI_DOUBLE);
  row("allreduce-min-double", allreduce, 64 * KIB, 1);
  reduce_with(MPI_BXOR, MPI_UINT64_T);
  row("allreduce-bxor-uint64", allreduce, 64 * KIB, 1);
  reduce_with(MPI_MAXLOC, MPI_DOUBLE_INT);
  row("allreduce-maxloc", allreduce, 16, 1);
  row("allreduce-maxloc", allreduce, 64 * KIB, 1);
}

static void unaligned_rows(void) {
  /* Doubles must stay aligned to their own size; bytes need not, and the ranks differ. */
  out += 8, in += 24;
  row("unaligned-allreduce", sum_doubles, MIB, 1);
  in += 1 + 2 * rank;
  row("unaligned-echo", echo, 4 * KIB, 2);
  row("unaligned-echo", echo, 64 * KIB, 2);
  row("unaligned-echo", echo, MIB, 2);
}

/* There are many of these rows, so their batches are shorter. */
static void further_rows(const char *mode, int argument_count, char **arguments) {
  batch_seconds = 0.003;
  allocate(LARGEST + PAGE);
  if (!strcmp(mode, "wildcard")) wildcard_rows();
  else if (!strcmp(mode, "sendrecv")) sendrecv_rows();
  else if (!strcmp(mode, "reductions")) reduction_rows();
  else if (!strcmp(mode, "unaligned")) unaligned_rows();
  else if (strcmp(mode, "sizes")) fail("no such mode", mode);
  else if (argument_count == 0) size_rows();
  else
    for (int i = 0; i < argument_count; i++) {
      char *end;
      long bytes = strtol(arguments[i], &end, 10);
      if (*end || bytes < 0 || bytes > LARGEST) fail("not a size from 0 to 16777216", arguments[i]);
      row("size", echo, (int)bytes, 2);
    }
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "init")) allocate(MIB);
  else if (!strcmp(mode, "crowded")) allocate(MIB), measure("crowded", crowded, KIB, 1);
  else if (size != 2) fail("these rows need exactly 2 ranks", argc > 1 ? mode : "headline");
  else if (argc == 1) allocate(MIB), headline_rows();
  else further_rows(mode, argc - 2, argv + 2);
  MPI_Finalize();
}
