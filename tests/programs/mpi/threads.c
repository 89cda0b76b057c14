/* MPI_THREAD_MULTIPLE: a thread that waits holds up no other, and is woken by what others do. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "check.h"
#include <pthread.h>

enum { THREADS = 4, LONG = 300000 };

static MPI_Comm comms[THREADS];

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t at = 0; at < THREADS; at++) MPI_Comm_dup(WORLD, &comms[at]);
    for (intptr_t at = 0; at < THREADS; at++) pthread_create(&threads[at], NULL, work, (void *)at);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    for (int at = 0; at < THREADS; at++) MPI_Comm_free(&comms[at]);
}

static void *pass_round_the_ring(void *number) {
    int tag = (intptr_t)number;
    unsigned char *data = allocate(LONG), *room = allocate(LONG);
    for (int round = 0; round < 60; round++) {
        int length = round % 20 ? round * 37 : LONG;
        fill(data, length, rank + tag + round);
        MPI_Sendrecv(data, length, MPI_BYTE, next, tag, room, LONG, MPI_BYTE, previous, tag, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(room, length, previous + tag + round), length);
    }
    free(data);
    free(room);
    return NULL;
}

static void threads_exchange_messages_at_once(void) { in_threads(pass_round_the_ring); }

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK_EQUAL(ASK(MPI_Type_size, *type), sizeof(int));
    for (int at = 0; at < *count; at++) ((int *)inout)[at] += ((int *)in)[at];
}

static void *reduce_on_new_objects(void *number) {
    for (int round = 0; round < 30; round++) {
        int own = round + (intptr_t)number, total;
        MPI_Comm comm;
        MPI_Op op;
        MPI_Request request;
        MPI_Comm_dup(comms[(intptr_t)number], &comm);
        MPI_Op_create(add, 1, &op);
        MPI_Iallreduce(&own, &total, 1, MPI_INT, op, comm, &request);
        MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, op, comm);
        MPI_Op_free(&op);
        MPI_Comm_free(&comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(total, own * ranks);
    }
    return NULL;
}

static void threads_run_collectives_and_callbacks_at_once(void) {
    in_threads(reduce_on_new_objects);
}

/* Thread 0 starts a baton that the others, who already wait, hand on within the rank. */
static void *relay(void *number) {
    int own = (intptr_t)number, baton = 0;
    for (int lap = 0; lap < 50; lap++) {
        if (own == 0) MPI_Ssend(&baton, 1, MPI_INT, rank, 1, WORLD);
        MPI_Probe(rank, own, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&baton, 1, MPI_INT, rank, own, WORLD, MPI_STATUS_IGNORE);
        baton++;
        if (own != 0) MPI_Send(&baton, 1, MPI_INT, rank, (own + 1) % THREADS, WORLD);
    }
    if (own == 0) CHECK_EQUAL(baton, 50 * THREADS);
    return NULL;
}

static void a_thread_wakes_another_of_its_own_rank(void) { in_threads(relay); }

static void *wait_for(void *request) {
    MPI_Status status;
    MPI_Send(NULL, 0, MPI_INT, rank, 8, WORLD);
    MPI_Wait(request, &status);
    return (void *)(intptr_t)ASK(MPI_Test_cancelled, &status);
}

static void a_wait_ends_when_another_thread_cancels_its_request(void) {
    MPI_Request request, copy;
    pthread_t waiter;
    void *was_cancelled;
    MPI_Irecv(NULL, 0, MPI_INT, previous, 9, WORLD, &request);
    copy = request;
    pthread_create(&waiter, NULL, wait_for, &request);
    MPI_Recv(NULL, 0, MPI_INT, rank, 8, WORLD, MPI_STATUS_IGNORE);
    MPI_Cancel(&copy);
    pthread_join(waiter, &was_cancelled);
    CHECK(was_cancelled);
}

CASES(CASE(threads_exchange_messages_at_once), CASE(threads_run_collectives_and_callbacks_at_once),
      CASE(a_thread_wakes_another_of_its_own_rank),
      CASE(a_wait_ends_when_another_thread_cancels_its_request))
