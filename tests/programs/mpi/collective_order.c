/* Collectives among other traffic, and ranks that run ahead of each other. */
#include "check.h"

/* The last rank to enter looks, again and again, for word from a rank that has already left. */
static void no_rank_leaves_a_barrier_before_the_last_enters(void) {
    for (int last = 0; last < ranks; last++) {
        if (rank == last) {
            for (int peer = 1; peer < ranks; peer++) {
                MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            }
            for (int look = 0, found; look < 200; look++) {
                MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
                CHECK(!found);
            }
            MPI_Barrier(WORLD);
            for (int peer = 1; peer < ranks; peer++) {
                MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
            }
        } else {
            MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD);
            MPI_Barrier(WORLD);
            MPI_Send(NULL, 0, MPI_INT, last, 1, WORLD);
        }
    }
}

static void a_rank_inside_a_collective_still_serves_its_receives(void) {
    enum { SIZE = 3 << 20 };
    static unsigned char data[SIZE];
    for (int collective = 0; collective < 3; collective++) {
        MPI_Request request = MPI_REQUEST_NULL;
        int value = 0;
        if (rank == 1) MPI_Irecv(data, SIZE, MPI_BYTE, 0, 0, WORLD, &request);
        if (rank == 0 && ranks > 1) {
            fill(data, SIZE, collective);
            MPI_Ssend(data, SIZE, MPI_BYTE, 1, 0, WORLD);
        }
        if (collective == 0) MPI_Barrier(WORLD);
        if (collective == 1) MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        if (collective == 2) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (rank == 1) CHECK_EQUAL(filled(data, SIZE, collective), SIZE);
    }
}

static void a_rank_may_run_thousands_of_collectives_ahead(void) {
    for (int turn = 0; turn < 3000; turn++) {
        int value = rank == 0 ? turn : -1;
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        CHECK_EQUAL(value, turn);
    }
    for (int turn = 0, sum; turn < 3000; turn++) {
        MPI_Reduce(&turn, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
        if (rank == 0) CHECK_EQUAL(sum, turn * ranks);
    }
}

static void a_random_sequence_on_overlapping_communicators_stays_in_step(void) {
    enum { MOST = 20000 };
    static unsigned data[MOST];
    MPI_Comm comms[4] = {WORLD};
    MPI_Comm_dup(WORLD, &comms[1]);
    MPI_Comm_split(WORLD, rank % 2, rank, &comms[2]);
    MPI_Comm_split(WORLD, rank / 3, -rank, &comms[3]);
    for (unsigned turn = 0; turn < 1500; turn++) {
        MPI_Comm comm = comms[pattern(1, turn) % 4];
        int me = ASK(MPI_Comm_rank, comm), size = ASK(MPI_Comm_size, comm);
        int kind = pattern(2, turn) % 4, root = pattern(3, turn) % size;
        int length = 1 + pattern(4, turn) % (turn % 16 ? 8 : MOST);
        TRYING("turn %u, kind %d, root %d, %d ints", turn, kind, root, length);
        for (int at = 0; at < length; at++) data[at] = turn + at + me;
        if (kind == 0) MPI_Bcast(data, length, MPI_UNSIGNED, root, comm);
        if (kind == 1) MPI_Allreduce(MPI_IN_PLACE, data, length, MPI_UNSIGNED, MPI_MAX, comm);
        if (kind == 2) MPI_Scan(MPI_IN_PLACE, data, length, MPI_UNSIGNED, MPI_MIN, comm);
        if (kind == 3) MPI_Barrier(comm);
        const int winners[] = {root, size - 1, 0, me};
        for (int at = 0; at < length; at++) CHECK_EQUAL(data[at], turn + at + winners[kind]);
    }
    for (int index = 1; index < 4; index++) MPI_Comm_free(&comms[index]);
}

CASES(CASE(no_rank_leaves_a_barrier_before_the_last_enters),
      CASE(a_rank_inside_a_collective_still_serves_its_receives),
      CASE(a_rank_may_run_thousands_of_collectives_ahead),
      CASE(a_random_sequence_on_overlapping_communicators_stays_in_step))
