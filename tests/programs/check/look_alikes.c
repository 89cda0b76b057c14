/* A correct program for 3 ranks, each part of which is close to a mistake. */
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, next, previous;
static int ints[64], more[64];
static double doubles[64];
static MPI_Request requests[4];

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static void shift(int count, MPI_Datatype sent, int room, MPI_Datatype expected) {
  MPI_Sendrecv(ints, count, sent, next, 0, doubles, room, expected, previous, 0, WORLD, IGNORE);
}

static void types_that_match(void) {
  MPI_Datatype vector, record, box;
  MPI_Type_vector(3, 2, 4, MPI_INT, &vector);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &record);
  MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_FORTRAN, MPI_INT, &box);
  shift(1, committed(vector), 1, committed(box));
  shift(3, MPI_2INT, 20, MPI_INT);
  shift(2, committed(record), 2, MPI_DOUBLE_INT);
  shift(1, MPI_DOUBLE, 1, record);
  shift(0, MPI_INT, 1, MPI_DOUBLE);
  shift(2, MPI_INT, 8, MPI_BYTE);
  shift(2, MPI_INT, 64, MPI_PACKED);
}

static void buffers_that_only_seem_shared(void) {
  MPI_Datatype column;
  MPI_Type_vector(16, 1, 4, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Irecv(ints, 1, column, previous, 0, WORLD, requests);
  MPI_Irecv(ints + 1, 1, column, next, 1, WORLD, requests + 1);
  MPI_Isend(ints + 2, 1, column, next, 0, WORLD, requests + 2);
  MPI_Isend(ints + 2, 1, column, previous, 1, WORLD, requests + 3);
  MPI_Type_free(&column);
  ints[7]++;
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  MPI_Irecv(ints, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
  MPI_Sendrecv_replace(ints, 4, MPI_INT, next, 0, previous, 0, WORLD, IGNORE);
  MPI_Wait(requests, IGNORE);
}

/* The sends may have one handle, and are waited for out of order through a copy. */
static void buffers_that_are_changed_in_time(void) {
  int is_done = 0;
  for (int i = 0; i < 2; i++) MPI_Irecv(more + i, 1, MPI_INT, previous, 0, WORLD, requests + 2 + i);
  for (int i = 0; i < 2; i++) MPI_Isend(ints + i, 1, MPI_INT, next, 0, WORLD, requests + i);
  for (int i = 1; i >= 0; i--) {
    MPI_Request copy = requests[i];
    MPI_Wait(&copy, IGNORE);
    ints[i]++;
  }
  MPI_Waitall(2, requests + 2, MPI_STATUSES_IGNORE);
  MPI_Send_init(ints, 1, MPI_INT, next, 0, WORLD, requests);
  MPI_Recv_init(more, 1, MPI_INT, previous, 0, WORLD, requests + 1);
  for (int turn = 0; turn < 3; turn++, is_done = 0) {
    MPI_Startall(2, requests);
    while (!is_done) MPI_Request_get_status(requests[0], &is_done, IGNORE);
    ints[0]++;
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

static void requests_that_end_otherwise(void) {
  MPI_Irecv(doubles, 1, MPI_DOUBLE, previous, 5, WORLD, requests);
  MPI_Cancel(requests);
  MPI_Wait(requests, IGNORE);
  MPI_Barrier(WORLD);
  MPI_Isend(ints + 60, 1, MPI_INT, next, 5, WORLD, requests);
  MPI_Request_free(requests);
  MPI_Recv(more, 1, MPI_INT, previous, 5, WORLD, IGNORE);
}

static void collectives_that_agree(void) {
  const int counts[] = {1, 2, 3}, starts[] = {0, 8, 16};
  MPI_Comm side, bridge;
  MPI_Bcast(ints, rank ? 2 : 1, rank ? MPI_INT : MPI_2INT, 0, WORLD);
  if (rank == 0) MPI_Gather(MPI_IN_PLACE, 9, MPI_DOUBLE, ints, 1, MPI_INT, 0, WORLD);
  else MPI_Gather(ints, 1, MPI_INT, ints, 7, MPI_DOUBLE, 0, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ints, counts, starts, MPI_INT, WORLD);
  MPI_Iscatterv(ints, counts, starts, MPI_INT, more, rank + 1, MPI_INT, 1, WORLD, requests);
  ints[4]++;
  MPI_Wait(requests, IGNORE);
  MPI_Comm_split(WORLD, rank == 2, 0, &side);
  MPI_Intercomm_create(side, 0, WORLD, rank == 2 ? 0 : 2, 0, &bridge);
  MPI_Reduce(ints, more, 2, MPI_INT, MPI_SUM, (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[rank], bridge);
  MPI_Allgather(ints, rank == 2 ? 3 : 1, MPI_INT, more, rank == 2 ? 1 : 3, MPI_INT, bridge);
}

/* Rank 0 takes rank 2's message first, which needed buffering. Without any, it would have taken rank 1's. */
static void wildcards_that_have_another_way(int probes) {
  MPI_Status status = {.MPI_SOURCE = MPI_ANY_SOURCE};
  if (rank == 1) MPI_Send(ints, 1, MPI_INT, 0, 8, WORLD);
  if (rank == 1) MPI_Send(ints, 1, MPI_INT, 2, 8, WORLD);
  if (rank == 2) MPI_Recv(ints, 1, MPI_INT, 1, 8, WORLD, IGNORE);
  if (rank == 2) MPI_Send(ints, 1, MPI_INT, 0, 8, WORLD);
  for (int turn = 0; rank == 0 && turn < 2; turn++) {
    int is_there = 0;
    for (int tries = 0; !is_there && turn == 0 && tries < 1000000; tries++) MPI_Iprobe(2, 8, WORLD, &is_there, IGNORE);
    if (probes) status.MPI_SOURCE = is_there ? 2 : MPI_ANY_SOURCE;
    MPI_Recv(ints, 1, MPI_INT, status.MPI_SOURCE, 8, WORLD, IGNORE);
  }
  MPI_Barrier(WORLD);
}

static void buffers_of_its_own(void) {
  static char room[1024];
  MPI_Buffer_attach(room, sizeof room);
  MPI_Bsend(ints, 1, MPI_INT, next, 9, WORLD);
  MPI_Recv(more, 1, MPI_INT, previous, 9, WORLD, IGNORE);
}

static int clean_up(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, (void)value, (void)state;
  MPI_Send(ints, 1, MPI_INT, next, 10, WORLD);
  return MPI_Wait(requests, IGNORE);
}

static void a_request_that_ends_within_finalize(void) {
  int key;
  MPI_Irecv(more, 1, MPI_INT, previous, 10, WORLD, requests);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  next = (rank + 1) % 3, previous = (rank + 2) % 3;
  types_that_match();
  buffers_that_only_seem_shared();
  buffers_that_are_changed_in_time();
  requests_that_end_otherwise();
  collectives_that_agree();
  wildcards_that_have_another_way(0);
  wildcards_that_have_another_way(1);
  buffers_of_its_own();
  a_request_that_ends_within_finalize();
  MPI_Finalize();
  return 0;
}
