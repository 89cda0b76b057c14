/* Ways for rank 1 to die, while the others wait for it. */
#include "scenes.h"
#include <assert.h>
#include <pthread.h>
#include <signal.h>

static int *volatile nowhere;

__attribute__((constructor)) static void before_main(void) {
    if (getenv("CRASH_EARLY")) *nowhere = 1; /* too early */
}

__attribute__((noinline)) static void store(void) {
    if (rank == 1) nowhere[2] = 1; /* the bad store */
}

static void null_pointer(void) {
    store(); /* its caller */
    MPI_Barrier(WORLD);
}

static void assertion(void) {
    assert(rank != 1); /* not so */
    MPI_Barrier(WORLD);
}

__attribute__((noinline)) static int descend(int depth) {
    volatile char room[200];
    room[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0]; /* deeper */
}

static void overflow(void) {
    if (rank == 1) word = descend(0); /* the first descent */
    MPI_Barrier(WORLD);
}

static void wild_call(void) {
    static void (*volatile unset)(void);
    if (rank == 1) unset(); /* through nothing */
    MPI_Barrier(WORLD);
}

static void bad_buffer(void) {
    if (rank == 1) MPI_Send((void *)64, 100, MPI_INT, 0, 0, WORLD); /* from nowhere */
    MPI_Barrier(WORLD);
}

static pthread_barrier_t together;

static void *store_together(void *unused) {
    pthread_barrier_wait(&together);
    store();
    return unused;
}

static void in_several_threads(void) {
    pthread_t threads[4];
    pthread_barrier_init(&together, NULL, 4);
    for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, store_together, NULL);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
    MPI_Barrier(WORLD);
}

static void leave(int signal) {
    _exit(signal == SIGSEGV ? 42 : 1);
}

__attribute__((constructor)) static void set_own_handler(void) {
    if (getenv("OWN_HANDLER")) signal(SIGSEGV, leave);
}

SCENES(SCENE(null_pointer), SCENE(assertion), SCENE(overflow), SCENE(wild_call), SCENE(bad_buffer),
       SCENE(in_several_threads))
