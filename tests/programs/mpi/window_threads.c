/* Several threads of each rank in one window. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "windows.h"
#include <pthread.h>

enum { THREADS = 4, TURNS = 50, ROW = 3000 };

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t id = 0; id < THREADS; id++) {
        CHECK_EQUAL(pthread_create(&threads[id], NULL, work, (void *)id), 0);
    }
    for (int id = 0; id < THREADS; id++) pthread_join(threads[id], NULL);
}

static void *count_and_copy(void *id) {
    int sent[ROW], back[ROW], one = 1, ticket, former = -1;
    MPI_Aint row = at(next, 1 + (intptr_t)id * ROW);
    for (int turn = 0; turn < TURNS; turn++) {
        fill((unsigned char *)sent, sizeof sent, turn * THREADS + (intptr_t)id);
        MPI_Put(sent, ROW, MPI_INT, next, row, ROW, MPI_INT, window);
        MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, at(0, 0), MPI_SUM, window);
        MPI_Win_flush_all(window);
        CHECK(ticket > former);
        former = ticket;
        MPI_Request request;
        MPI_Rget(back, ROW, MPI_INT, next, row, ROW, MPI_INT, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(back, sent, sizeof sent));
    }
    return NULL;
}

static void threads_share_an_epoch_and_each_flushes_for_itself(void) {
    WITH_EACH_WINDOW(1 + THREADS * ROW) {
        MPI_Win_lock_all(0, window);
        in_threads(count_and_copy);
        MPI_Win_unlock_all(window);
        meet();
        if (rank == 0) CHECK_EQUAL(own[0], ranks * THREADS * TURNS);
    }
}

static void *raise_under_lock(void *id) {
    int target = (intptr_t)id, value;
    for (int turn = 0; target < ranks && turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Get(&value, 1, MPI_INT, target, at(target, 0), 1, MPI_INT, window);
        MPI_Win_flush(target, window), value++;
        MPI_Put(&value, 1, MPI_INT, target, at(target, 0), 1, MPI_INT, window);
        MPI_Win_unlock(target, window);
    }
    return NULL;
}

static void threads_lock_different_targets_at_once(void) {
    WITH_EACH_WINDOW(1) {
        in_threads(raise_under_lock);
        meet();
        if (rank < THREADS) CHECK_EQUAL(own[0], ranks * TURNS);
    }
}

CASES(CASE(threads_share_an_epoch_and_each_flushes_for_itself),
      CASE(threads_lock_different_targets_at_once))
