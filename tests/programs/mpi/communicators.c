/* Making, comparing and freeing communicators. */
#include "check.h"

/* Checks, by messages and by a collective, that `comm` holds `size` ranks of the job, from `first`
 * in steps of `step`; then frees it. */
static void check_members(MPI_Comm comm, int size, int first, int step) {
    int me = ASK(MPI_Comm_rank, comm), before = (me + size - 1) % size, value = rank;
    int *all = allocate(size * sizeof(int));
    MPI_Status status;
    CHECK_EQUAL(ASK(MPI_Comm_size, comm), size);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, comm);
    for (int peer = 0; peer < size; peer++) CHECK_EQUAL(all[peer], first + peer * step);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (me + 1) % size, 0, MPI_ANY_SOURCE, 0, comm, &status);
    CHECK(status.MPI_SOURCE == before && value == all[before]);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
    free(all);
}

static void a_split_orders_by_key_and_then_by_old_rank(void) {
    MPI_Comm comm;
    int size = (ranks - rank % 2 + 1) / 2;
    MPI_Comm_split(WORLD, rank % 2 * 1000, 7, &comm);
    check_members(comm, size, rank % 2, 2);
    MPI_Comm_split(WORLD, rank % 2, -rank, &comm);
    check_members(comm, size, rank % 2 + 2 * (size - 1), -2);
    MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm);
    CHECK_EQUAL(comm == MPI_COMM_NULL, rank == 0);
    if (rank > 0) check_members(comm, ranks - 1, 1, 1);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    check_members(comm, ranks, ranks - 1, -1);
}

static void a_group_becomes_a_communicator_with_or_without_the_other_ranks(void) {
    MPI_Group world, group;
    MPI_Comm comm;
    int size = (ranks + 1) / 2, member = (ranks - 1 - rank) % 2 == 0;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{ranks - 1, 0, -2}}, &group);
    MPI_Comm_create(WORLD, group, &comm);
    CHECK_EQUAL(comm != MPI_COMM_NULL, member);
    if (member) {
        check_members(comm, size, ranks - 1, -2);
        MPI_Comm_create_group(WORLD, group, 5, &comm);
        check_members(comm, size, ranks - 1, -2);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static void comparison_tells_context_from_order_from_membership(void) {
    MPI_Comm copy, reversed;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    CHECK_EQUAL(ASK(MPI_Comm_compare, copy, copy), MPI_IDENT);
    CHECK_EQUAL(ASK(MPI_Comm_compare, copy, WORLD), MPI_CONGRUENT);
    CHECK_EQUAL(ASK(MPI_Comm_compare, reversed, WORLD), ranks > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    CHECK_EQUAL(ASK(MPI_Comm_compare, MPI_COMM_SELF, WORLD) == MPI_UNEQUAL, ranks > 1);
    CHECK(!ASK(MPI_Comm_test_inter, copy));
    MPI_Comm_free(&copy);
    MPI_Comm_free(&reversed);
}

/* Each rank first makes a different number of its own, so no context has one number everywhere. */
static void hundreds_of_communicators_keep_their_messages_apart(void) {
    enum { MANY = 300 };
    MPI_Comm comms[MANY], own[MANY];
    MPI_Request requests[MANY];
    int values[MANY];
    for (int index = 0; index < rank; index++) MPI_Comm_dup(MPI_COMM_SELF, &own[index]);
    for (int index = 0; index < MANY; index++) {
        values[index] = index;
        MPI_Comm_dup(index ? comms[index - 1] : WORLD, &comms[index]);
        MPI_Isend(&values[index], 1, MPI_INT, next, 0, comms[index], &requests[index]);
    }
    for (int index = MANY - 1, value; index >= 0; index--) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[index], MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, index);
        MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
        MPI_Comm_free(&comms[index]);
    }
    for (int index = 0; index < rank; index++) MPI_Comm_free(&own[index]);
}

static void freed_communicators_are_never_used_up(void) {
    for (int turn = 0; turn < 70000; turn++) {
        MPI_Comm comm;
        int shared = turn % 50 == 0, one = 1;
        MPI_Comm_dup(shared ? WORLD : MPI_COMM_SELF, &comm);
        MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(one, shared ? ranks : 1);
        MPI_Comm_free(&comm);
    }
}

static void a_receive_outlives_its_communicator_and_takes_nothing_from_the_next(void) {
    MPI_Comm old, new;
    MPI_Request request;
    int late = -1, value = 2;
    MPI_Comm_dup(WORLD, &old);
    if (rank == 0) {
        MPI_Irecv(&late, 1, MPI_INT, MPI_ANY_SOURCE, 0, old, &request);
        if (ranks > 1) MPI_Comm_free(&old);
    }
    MPI_Comm_dup(WORLD, &new);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, new, MPI_STATUS_IGNORE);
    MPI_Comm_free(&new);
    if (rank == ranks - 1) MPI_Send(&ranks, 1, MPI_INT, 0, 0, old);
    if (old != MPI_COMM_NULL) MPI_Comm_free(&old);
    if (rank == 0) {
        MPI_Status status;
        MPI_Wait(&request, &status);
        CHECK(late == ranks && status.MPI_SOURCE == ranks - 1);
    }
}

CASES(CASE(a_split_orders_by_key_and_then_by_old_rank),
      CASE(a_group_becomes_a_communicator_with_or_without_the_other_ranks),
      CASE(comparison_tells_context_from_order_from_membership),
      CASE(hundreds_of_communicators_keep_their_messages_apart),
      CASE(freed_communicators_are_never_used_up),
      CASE(a_receive_outlives_its_communicator_and_takes_nothing_from_the_next))
