/* Each scene makes one mistake. The lines that its finding must name have the scene's name in a comment. */
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size;
static int ints[64], more[64];
static float floats[64];
static MPI_Request requests[2];

static void type(void) {
  for (int turn = 0; turn < 5; turn++) {
    if (rank % 2 == 0) MPI_Send(ints, 4, MPI_INT, rank + 1, turn, WORLD); /* type */
    else MPI_Recv(floats, 4, MPI_FLOAT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* type */
  }
}

static MPI_Datatype record_of(MPI_Datatype second) {
  MPI_Datatype made, members[] = {MPI_INT, second};
  MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, members, &made);
  MPI_Type_commit(&made);
  return made;
}

/* On an intercommunicator, with persistent requests. */
static void member(void) {
  MPI_Comm bridge;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &bridge);
  if (rank == 0) MPI_Send_init(ints, 2, record_of(MPI_UNSIGNED), 0, 0, bridge, requests); /* member */
  else MPI_Recv_init(ints, 2, record_of(MPI_FLOAT), 0, 0, bridge, requests); /* member */
  MPI_Start(requests);
  MPI_Wait(requests, IGNORE);
}

static void probed(void) {
  MPI_Message message;
  if (rank == 0) MPI_Send(ints, 1, MPI_INT, 1, 0, WORLD); /* probed */
  if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, IGNORE);
  if (rank == 1) MPI_Mrecv(floats, 1, MPI_FLOAT, &message, IGNORE); /* probed */
}

/* The library aborts. */
static void length(void) {
  if (rank == 0) MPI_Send(ints, 8, MPI_INT, 1, 0, WORLD); /* length */
  else MPI_Recv(ints, 4, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* length */
}

/* Rank 2 never comes, and is not stuck in MPI either. */
static void kind(void) {
  if (rank == 2) pause();
  if (rank == 0) MPI_Barrier(WORLD); /* kind */
  else MPI_Bcast(ints, 1, MPI_INT, 2, WORLD); /* kind */
}

static void root(void) { MPI_Bcast(ints, 1, MPI_INT, rank / 2, WORLD); /* root */ }

static void operation(void) {
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank / 2, 0, &half);
  MPI_Iallreduce(ints, more, 1, MPI_INT, rank == 3 ? MPI_MAX : MPI_SUM, half, requests); /* operation */
  MPI_Wait(requests, IGNORE);
}

static void count(void) {
  if (rank == 0) MPI_Gatherv(MPI_IN_PLACE, 0, MPI_INT, more, (int[]){1, 2, 4}, (int[]){0, 8, 16}, MPI_INT, 0, WORLD); /* count */
  else MPI_Gatherv(ints, rank + 1, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, WORLD); /* count */
}

static void spread(void) { MPI_Bcast(ints, 2, rank ? MPI_FLOAT : MPI_INT, 0, WORLD); /* spread */ }

static void skipped(void) {
  if (rank == 0) MPI_Bcast(ints, 1, MPI_INT, 0, WORLD); /* skipped */
}

/* The change lies in the middle of a long column. */
static void changed(void) {
  static int grid[4096][2];
  MPI_Datatype column;
  MPI_Type_vector(4096, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Irecv(&grid[0][1], 1, column, 0, 0, WORLD, requests);
  MPI_Isend(&grid[0][0], 1, column, 0, 0, WORLD, requests + 1); /* changed */
  grid[2000][0] = 1;
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* changed */
}

/* So large a block goes back to the kernel. */
static void freed(void) {
  int *block = calloc(1 << 20, sizeof *block), *copy = calloc(1 << 20, sizeof *copy);
  MPI_Isend(block, 1 << 20, MPI_INT, 0, 0, WORLD, requests); /* freed */
  MPI_Recv(copy, 1 << 20, MPI_INT, 0, 0, WORLD, IGNORE);
  free(block);
  MPI_Wait(requests, IGNORE); /* freed */
  free(copy);
}

static void shared(void) {
  MPI_Datatype every_other;
  MPI_Type_vector(8, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Irecv(ints, 1, every_other, 1 - rank, 0, WORLD, requests); /* shared */
  MPI_Send(ints + 13, 2, MPI_INT, 1 - rank, 0, WORLD); /* shared */
  MPI_Wait(requests, IGNORE);
}

/* Both sends finish at once, so a library may give them one handle. */
static void leaked(void) {
  if (rank == 0) {
    MPI_Isend(ints, 1, MPI_INT, 1, 0, WORLD, requests); /* leaked */
    MPI_Isend(more, 1, MPI_INT, 1, 0, WORLD, requests + 1);
    MPI_Wait(requests + 1, IGNORE);
  }
  for (int turn = 0; turn < 2 * rank; turn++) MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

static void unreceived(void) {
  if (rank == 0) MPI_Send(ints, 3, MPI_INT, 1, 7, WORLD); /* unreceived */
}

static void ring(void) {
  for (int turn = 0; turn < 100; turn++) {
    MPI_Send(ints, 1, MPI_INT, (rank + 1) % size, 0, WORLD); /* ring */
    MPI_Recv(more, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* ring */
  }
}

static void barrier(void) {
  if (rank == 0) MPI_Isend(ints, 1, MPI_INT, 1, 0, WORLD, requests); /* barrier */
  if (rank == 0) MPI_Wait(requests, IGNORE); /* barrier */
  MPI_Barrier(WORLD); /* barrier */
  if (rank == 1) MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* barrier */
}

static void loose(void) {
  if (rank == 1) MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* loose */
  MPI_Bcast(ints, 1, MPI_INT, 0, WORLD); /* loose */
  if (rank == 0) MPI_Ssend(ints, 1, MPI_INT, 1, 0, WORLD); /* loose */
}

static void crash(void) {
  type();
  MPI_Barrier(WORLD);
  if (rank == 1) abort();
}

static void endless(void) {
  type();
  pause();
}

int main(int argc, char **argv) {
#define SCENE(name) {#name, name}
  const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {SCENE(type),    SCENE(member),    SCENE(probed), SCENE(length),     SCENE(kind),
                SCENE(root),    SCENE(operation), SCENE(count),  SCENE(spread),     SCENE(skipped),
                SCENE(changed), SCENE(shared),    SCENE(leaked), SCENE(unreceived), SCENE(ring),
                SCENE(barrier), SCENE(loose),     SCENE(crash),  SCENE(endless),    SCENE(freed)};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(argv[1], scenes[i].name)) scenes[i].play();
  MPI_Finalize(); /* skipped */ /* leaked */ /* unreceived */
  return 0;
}
