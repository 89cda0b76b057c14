/* What only nonblocking and persistent collectives can do. The other collectives' programs check
 * their results in all three forms. */
#include "check.h"

/* The sum over all ranks of `rank + each`. */
static int total(int each) { return ranks * (ranks - 1) / 2 + ranks * each; }

static void thousands_end_in_any_order(void) {
    enum { CALLS = 5000 };
    static int values[CALLS];
    static MPI_Request requests[CALLS];
    for (int call = 0; call < CALLS; call++) {
        values[call] = rank + call;
        if (call % 2) MPI_Ibcast(&values[call], 1, MPI_INT, call % ranks, WORLD, &requests[call]);
        else MPI_Iallreduce(MPI_IN_PLACE, &values[call], 1, MPI_INT, MPI_SUM, WORLD, &requests[call]);
        if (call % 1000 == 0) MPI_Barrier(WORLD);
    }
    for (int turn = 0; turn < CALLS; turn++) {
        int call = rank % 2 ? turn : CALLS - 1 - turn;
        MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[call], call % 2 ? call % ranks + call : total(call));
    }
}

/* Rank 0 is sent its message only once the last rank's long reduction has ended. */
static void one_goes_on_while_its_rank_waits_for_something_else(void) {
    enum { LENGTH = 400000 };
    int *values = allocate(LENGTH * sizeof(int));
    for (int index = 0; index < LENGTH; index++) values[index] = rank + index;
    MPI_Request request;
    MPI_Iallreduce_c(MPI_IN_PLACE, values, LENGTH, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0 && ranks > 1) MPI_Recv(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == ranks - 1 && ranks > 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    for (int index = 0; index < LENGTH; index++) CHECK_EQUAL(values[index], total(index));
    free(values);
}

static void a_barrier_is_incomplete_until_all_have_entered(void) {
    MPI_Request request;
    if (rank == 0 && ranks > 1) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &request);
    int is_over = 0;
    if (rank == 1) {
        for (int look = 0; look < 100; look++) MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
        CHECK(!is_over);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    }
    while (!is_over) MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
}

/* MPI forbids this, and other libraries allow it. */
static void one_may_be_begun_on_either_side_of_a_blocking_call(void) {
    MPI_Request request;
    int sum = rank;
    if (rank % 2) MPI_Barrier(WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank % 2 == 0) MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, total(0));
}

/* Adds ints that have gaps, and learns their spacing from the datatype that it is given. */
static void add_spaced(void *in, void *in_out, int *count, MPI_Datatype *type) {
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(*type, &lower_bound, &extent);
    for (int index = 0; index < *count; index++) {
        *(int *)((char *)in_out + index * extent) += *(int *)((char *)in + index * extent);
    }
}

static void a_request_outlives_its_objects_and_reads_its_buffer_at_each_start(void) {
    MPI_Comm comm;
    MPI_Datatype spaced;
    MPI_Op op;
    MPI_Request once, again;
    int in[4] = {rank, 0, rank + 1, 0}, first[4] = {0}, later[4] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(add_spaced, 0, &op);
    MPI_Iallreduce(in, first, 2, spaced, op, comm, &once);
    MPI_Allreduce_init(in, later, 2, spaced, op, comm, MPI_INFO_NULL, &again);
    MPI_Op_free(&op);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
    MPI_Wait(&once, MPI_STATUS_IGNORE);
    CHECK_INTS(first, total(0), 0, total(1), 0);
    for (int round = 0; round < 3; round++) {
        in[0] = rank + round, in[2] = rank - round;
        MPI_Start(&again);
        MPI_Wait(&again, MPI_STATUS_IGNORE);
        CHECK_INTS(later, total(round), 0, total(-round), 0);
    }
    MPI_Request_free(&again);
}

static void ranks_may_start_their_requests_in_different_orders(void) {
    int values[3];
    MPI_Request requests[3];
    for (int call = 0; call < 3; call++) {
        MPI_Scan_init(MPI_IN_PLACE, &values[call], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                      &requests[call]);
    }
    for (int round = 0; round < 50; round++) {
        for (int turn = 0; turn < 3; turn++) {
            int call = (turn + rank + round) % 3;
            values[call] = 10 * round + call;
            MPI_Start(&requests[call]);
        }
        for (int call = 0; call < 3; call++) {
            MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
            CHECK_EQUAL(values[call], (rank + 1) * (10 * round + call));
        }
    }
    for (int call = 0; call < 3; call++) MPI_Request_free(&requests[call]);
}

static void bad_arguments_fail_in_the_call_and_bad_lengths_in_the_wait(void) {
    MPI_Comm comm;
    MPI_Request request;
    int values[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Ibcast(values, 1, MPI_INT, ranks, comm, &request), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Ibcast(values, 1, MPI_INT, MPI_ROOT, comm, &request), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Ibarrier(comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Allreduce_init(values, values, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request),
                MPI_ERR_BUFFER);
    int *all = allocate(ranks * sizeof(int));
    CHECK_CLASS(MPI_Igather(values, rank == ranks - 1 ? 2 : 1, MPI_INT, all, 1, MPI_INT, 0, comm, &request),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    free(all);
    MPI_Comm_free(&comm);
}

CASES(CASE(one_may_be_begun_on_either_side_of_a_blocking_call),
      CASE(thousands_end_in_any_order), CASE(one_goes_on_while_its_rank_waits_for_something_else),
      CASE(a_barrier_is_incomplete_until_all_have_entered),
      CASE(a_request_outlives_its_objects_and_reads_its_buffer_at_each_start),
      CASE(ranks_may_start_their_requests_in_different_orders),
      CASE(bad_arguments_fail_in_the_call_and_bad_lengths_in_the_wait))
