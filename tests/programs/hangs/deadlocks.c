/* Ways to get stuck. The tests find a line by the comment on it. */
#include "scenes.h"
#include <pthread.h>

static void work_for_ever(void) {
    for (;;) pause();
}

static void receive_cycle(void) {
    RECEIVE((rank + 1) % ranks, 7); /* round the ring */
    SEND((rank + ranks - 1) % ranks, 7);
}

static void send_cycle(void) {
    static char block[1 << 20];
    MPI_Send(block, sizeof block, MPI_CHAR, 1 - rank, 3, WORLD); /* head to head */
    MPI_Recv(block, sizeof block, MPI_CHAR, 1 - rank, 3, WORLD, MPI_STATUS_IGNORE);
}

static void wrong_tag(void) {
    if (rank == 0) SEND(1, 8);
    if (rank == 1) RECEIVE(0, 7); /* for seven */
    if (rank > 1) work_for_ever();
}

static void wrong_receiver(void) {
    if (rank == 0) SEND(2, 7);
    if (rank == 1) RECEIVE(0, 7);
}

static void wrong_communicator(void) {
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 7, other);
    if (rank == 1) RECEIVE(0, 7);
}

/* The first request is for a rank that is still at work. */
static void wait_all(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int words[2];
    if (rank == 1) RECEIVE(0, 1);
    if (rank == 2) work_for_ever();
    MPI_Irecv(&words[0], 1, MPI_INT, 2, 4, WORLD, &requests[0]);
    MPI_Irecv(&words[1], 1, MPI_INT, 1, 5, WORLD, &requests[1]); /* the second request */
    MPI_Waitall(2, requests, statuses);
}

static void wait_any(void) {
    MPI_Request requests[2];
    int words[2], index;
    if (rank > 0) RECEIVE(0, 1);
    MPI_Irecv(&words[0], 1, MPI_INT, 1, 4, WORLD, &requests[0]);
    MPI_Irecv(&words[1], 1, MPI_INT, 2, 5, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

static void wildcards(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    if (rank % 2) work_for_ever();
    if (rank == 0) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, half, MPI_STATUS_IGNORE);
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 2, half, MPI_STATUS_IGNORE);
}

static void skipped_collective(void) {
    if (rank != 2) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD); /* not all */
}

/* The barrier's first step is with a rank that is still at work. */
static void barrier_and_receive(void) {
    if (rank == 0) work_for_ever();
    if (rank == 1) RECEIVE(2, 1);
    MPI_Barrier(WORLD);
}

static void unlike_collectives(void) {
    if (rank == 0) MPI_Bcast(&word, 1, MPI_INT, 1, WORLD);
    MPI_Reduce(rank ? MPI_IN_PLACE : &word, &word, 1, MPI_INT, MPI_SUM, 1, WORLD);
}

static void nonblocking_collective(void) {
    MPI_Request request;
    if (rank == 1) RECEIVE(0, 1);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The others keep the stuck ones awake with messages, and keep waiting for each other. */
static void amid_traffic(void) {
    if (rank < 2) RECEIVE(1 - rank, 7);
    for (int turn = 0;; turn++) {
        if (turn % 2 == rank % 2) {
            for (int message = 0; message < 2000; message++) {
                SEND(rank - 2, 99);
                usleep(100);
            }
            SEND(5 - rank, 1);
        } else {
            RECEIVE(5 - rank, 1);
        }
    }
}

static void exposure(void) {
    MPI_Win window;
    MPI_Group all;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_get_group(window, &all);
    MPI_Win_start(all, 0, window);
}

static void *receive_in_thread(void *tag) {
    RECEIVE(1 - rank, (int)(size_t)tag); /* in a thread */
    return NULL;
}

static void threads_all_wait(void) {
    pthread_t threads[2];
    for (size_t tag = 0; tag < 2; tag++) {
        pthread_create(&threads[tag], NULL, receive_in_thread, (void *)tag);
    }
    pthread_join(threads[0], NULL);
}

static void threads_outlive_the_first(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, receive_in_thread, NULL);
    pthread_exit(NULL);
}

static void with_a_child(void) {
    char path[4096] = "", *arguments[] = {"with_a_child", NULL};
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL && readlink("/proc/self/exe", path, sizeof path - 1) > 0) {
        MPI_Comm_spawn(path, arguments, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    }
    MPI_Recv(&word, 1, MPI_INT, 0, 6, other, MPI_STATUS_IGNORE);
}

SCENES(SCENE(receive_cycle), SCENE(send_cycle), SCENE(wrong_tag), SCENE(wrong_receiver),
       SCENE(wrong_communicator), SCENE(wait_all), SCENE(wait_any), SCENE(wildcards),
       SCENE(skipped_collective), SCENE(barrier_and_receive), SCENE(unlike_collectives),
       SCENE(nonblocking_collective), SCENE(amid_traffic), SCENE(exposure), SCENE(threads_all_wait),
       SCENE(threads_outlive_the_first), SCENE(with_a_child))
