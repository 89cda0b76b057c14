/* Runs whose traces are known by construction. The argument names one. Work is sleep, so that it
 * takes as long on any number of cores. Tests find a line by the comment at its end. */
#include <mpi.h>
#include <muster_trace.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, word;
static char *program;

static void work(int milliseconds) { usleep(1000 * milliseconds); }

/* Each waits for the one before, and only rank 0 works. */
static void chain(void) {
    if (rank == 0) work(600);
    if (rank > 0) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, MPI_STATUS_IGNORE); /* chain */
    if (rank + 1 < size) MPI_Send(&word, 1, MPI_INT, rank + 1, 7, WORLD); /* passes on */
}

static void late_receiver(void) {
    if (rank == 0) MPI_Ssend(&word, 1, MPI_INT, 1, 0, WORLD); /* late_receiver */
    if (rank == 1) work(600);
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The ranks are in reverse, so the late one is the communicator's first. */
static void collective(void) {
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    if (rank == size - 1) work(600);
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, reversed); /* collective */
}

/* A message that is too long has been received all the same. */
static void nonblocking(void) {
    MPI_Request requests[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 3, WORLD);
    if (rank == 0) MPI_Recv(&word, 0, MPI_INT, 1, 3, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) work(600);
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 3, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* nonblocking */
}

static void finalize(void) {
    if (rank == 1) work(600);
}

static void balanced(void) {
    work(2000);
    MPI_Barrier(WORLD);
}

/* On two ranks, each sends 13 messages of 8 bytes, in every way. */
static void every_way(void) {
    int other = 1 - rank, index, count, flag = 0, indices[2], counts[2] = {1, 1}, places[2] = {0, 1};
    long long out[2] = {0}, in[2];
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Comm copy, alone, bridge;
    MPI_Datatype pair;
    MPI_Win window;

    MPI_Comm_dup(WORLD, &copy);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Sendrecv(out, 1, pair, other, 1, in, 1, pair, other, 1, copy, MPI_STATUS_IGNORE);
    MPI_Type_free(&pair);
    MPI_Sendrecv_replace(out, 8, MPI_BYTE, other, 1, other, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_LONG_LONG, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 1, MPI_LONG_LONG, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);

    MPI_Recv_init(in, 1, MPI_LONG_LONG, other, 2, WORLD, &requests[0]);
    MPI_Send_init(out, 1, MPI_LONG_LONG, other, 2, WORLD, &requests[1]);
    for (int round = 0; round < 6; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    for (int way = 0; way < 3; way++) {
        MPI_Irecv(in, 1, MPI_LONG_LONG, MPI_ANY_SOURCE, 3, WORLD, &requests[0]);
        MPI_Issend(out, 1, MPI_LONG_LONG, other, 3, WORLD, &requests[1]);
        while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) {
            if (way == 0) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
            if (way == 1) MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
            if (way == 2) MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
        }
    }
    MPI_Irecv(in, 1, MPI_LONG_LONG, other, 99, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Isend(out, 1, MPI_LONG_LONG, other, 4, WORLD, &requests[0]);
    MPI_Probe(other, 4, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(other, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_LONG_LONG, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Comm_split(WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, WORLD, other, 5, &bridge);
    MPI_Sendrecv(out, 2, MPI_INT, 0, 1, in, 2, MPI_INT, 0, 1, bridge, MPI_STATUS_IGNORE);

    MPI_Gather(rank ? (void *)out : MPI_IN_PLACE, rank ? 1 : -5, rank ? MPI_LONG_LONG : MPI_DATATYPE_NULL,
               in, 1, rank ? MPI_DATATYPE_NULL : MPI_LONG_LONG, 0, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_LONG_LONG, in, counts, places, MPI_LONG_LONG, WORLD);
    MPI_Ibcast(out, 2, MPI_LONG_LONG, 1, copy, &requests[0]);
    MPI_Barrier(copy);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    long long *memory;
    MPI_Win_allocate(16, 8, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_LONG_LONG, other, 0, 2, MPI_LONG_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void regions(void) {
    muster_region_end();
    for (int step = 0; step < 3; step++) {
        muster_region_begin("step");
        muster_region_begin("=inner \"<b>\"\033[2J");
        work(rank == 1 ? 100 : 0);
        muster_region_end();
        MPI_Barrier(WORLD);
        muster_region_end();
    }
    muster_region_begin("left open");
}

/* Rank 0 is paused for the first three of four messages. */
static void pause_one(void) {
    for (int round = 0; round < 4; round++) {
        if (rank == 0) MPI_Pcontrol(round == 3);
        if (rank == 0 && round == 3) work(600);
        if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* pause */
        MPI_Barrier(WORLD);
    }
}

static void exchange(int tag, int count) {
    int own = 0;
    for (int round = 0; round < count; round++) {
        MPI_Sendrecv_replace(&own, 1, MPI_INT, (rank + 1) % size, tag, (rank + size - 1) % size, tag, WORLD,
                             MPI_STATUS_IGNORE);
    }
}

static void *in_thread(void *tag) {
    exchange(*(int *)tag, 50);
    return NULL;
}

static void threads(void) {
    pthread_t all[3];
    int tags[3] = {0, 1, 2};
    for (int at = 0; at < 3; at++) pthread_create(&all[at], NULL, in_thread, &tags[at]);
    for (int at = 0; at < 3; at++) pthread_join(all[at], NULL);
    if (fork() == 0) {
        muster_region_begin("child");
        _exit(0);
    }
    wait(NULL);
}

static void spawn(void) {
    char *arguments[] = {"spawn", NULL};
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Recv(&word, 1, MPI_INT, 1, 0, other, MPI_STATUS_IGNORE); /* spawn */
    } else if (rank == 1) {
        work(600);
        MPI_Send(&word, 1, MPI_INT, 0, 0, other);
    }
    MPI_Comm_disconnect(&other);
}

/* More than a ring holds. */
static void flood(void) {
    for (int round = 0; round < 500000; round++) MPI_Comm_rank(WORLD, &word);
}

/* Rank 1 dies while rank 0 waits. */
static void crash(void) {
    flood();
    exchange(0, 10);
    if (rank == 1) work(300);
    if (rank == 1) raise(SIGKILL);
    MPI_Recv(&word, 1, MPI_INT, 1, 9, WORLD, MPI_STATUS_IGNORE); /* crash */
}

static void ring(void) { exchange(0, 2000); }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"chain", chain},       {"late_receiver", late_receiver}, {"collective", collective},
        {"nonblocking", nonblocking}, {"finalize", finalize},     {"balanced", balanced},
        {"every_way", every_way}, {"regions", regions},           {"pause", pause_one},
        {"threads", threads},   {"spawn", spawn},                 {"crash", crash},
        {"ring", ring},         {"flood", flood},
    };
    int level = strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    program = argv[0];
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (size_t at = 0; at < sizeof scenes / sizeof *scenes; at++) {
        if (!strcmp(argv[1], scenes[at].name)) scenes[at].run();
    }
    if (rank == 0) puts("done");
    MPI_Finalize(); /* finalize */
    return 0;
}
