/* Communicators of two groups, and the ways to make a communicator without waiting or without a parent. */
#include "check.h"

/* Rank 0 is one side, unless there are at least four ranks; then the first two are. */
static int left_size(void) { return ranks < 4 ? 1 : 2; }
static int is_left(void) { return rank < left_size(); }
static int first_of_the_other_side(void) { return is_left() ? left_size() : 0; }

static MPI_Comm joined(void) {
    MPI_Comm half, inter, extra;
    MPI_Comm_split(WORLD, is_left(), rank, &half);
    /* The two sides then pick different context ids. */
    if (is_left()) MPI_Comm_dup(half, &extra);
    MPI_Intercomm_create(half, 0, WORLD, first_of_the_other_side(), 7, &inter);
    if (is_left()) MPI_Comm_free(&extra);
    MPI_Comm_free(&half);
    return inter;
}

/* Each rank hears the world rank of every remote one, which are `first`, `first + step` and so on. */
static void check_remote_ranks(MPI_Comm inter, int first, int step) {
    int remote = ASK(MPI_Comm_remote_size, inter), heard;
    MPI_Status status;
    CHECK(ASK(MPI_Comm_test_inter, inter));
    for (int to = 0; to < remote; to++) MPI_Send(&rank, 1, MPI_INT, to, 3, inter);
    for (int count = 0; count < remote; count++) {
        MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, 3, inter, &status);
        CHECK_EQUAL(heard, first + step * status.MPI_SOURCE);
    }
}

static void ranks_name_the_remote_group(void) {
    MPI_Comm inter = joined(), copy;
    CHECK_EQUAL(ASK(MPI_Comm_size, inter) + ASK(MPI_Comm_remote_size, inter), ranks);
    check_remote_ranks(inter, first_of_the_other_side(), 1);
    MPI_Comm_dup(inter, &copy);
    CHECK_EQUAL(ASK(MPI_Comm_compare, inter, copy), MPI_CONGRUENT);
    CHECK_EQUAL(ASK(MPI_Comm_compare, inter, WORLD), MPI_UNEQUAL);
    check_remote_ranks(copy, first_of_the_other_side(), 1);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
}

static void a_split_keeps_only_colours_that_both_sides_have(void) {
    MPI_Comm inter = joined(), part;
    MPI_Comm_split(inter, 0, -rank, &part);
    check_remote_ranks(part, is_left() ? ranks - 1 : left_size() - 1, -1);
    MPI_Comm_free(&part);
    MPI_Comm_split(inter, is_left(), 0, &part);
    CHECK(part == MPI_COMM_NULL);
    MPI_Comm_free(&inter);
}

static void a_merge_puts_the_high_side_last(void) {
    MPI_Comm inter = joined(), all;
    MPI_Intercomm_merge(inter, is_left(), &all);
    CHECK_EQUAL(ASK(MPI_Comm_rank, all), (rank + ranks - left_size()) % ranks);
    MPI_Comm_free(&all);
    MPI_Intercomm_merge(inter, 1, &all);
    int own = 1 << ASK(MPI_Comm_rank, all), seen;
    MPI_Allreduce(&own, &seen, 1, MPI_INT, MPI_BOR, all);
    CHECK_EQUAL(seen, (1 << ranks) - 1);
    MPI_Comm_free(&all);
    MPI_Comm_free(&inter);
}

static void a_duplicate_is_begun_without_the_other_ranks(void) {
    MPI_Comm inter = joined(), copy;
    MPI_Request request;
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(inter, &copy, &request);
    if (rank == ranks - 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    MPI_Comm_free(&inter);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_remote_ranks(copy, first_of_the_other_side(), 1);
    MPI_Comm_free(&copy);
}

static void bare_groups_can_be_joined(void) {
    MPI_Group all, sides[2];
    MPI_Comm inter;
    int left[1][3] = {{0, left_size() - 1, 1}};
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, left, &sides[1]);
    MPI_Group_range_excl(all, 1, left, &sides[0]);
    MPI_Intercomm_create_from_groups(sides[is_left()], 0, sides[!is_left()], 0, "both",
                                     MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter);
    check_remote_ranks(inter, first_of_the_other_side(), 1);
    MPI_Comm_free(&inter);
}

static void a_leaders_mistake_reaches_its_whole_group(void) {
    MPI_Comm own, inter;
    int size;
    MPI_Comm_dup(WORLD, &own);
    MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Intercomm_create(own, 0, WORLD, ranks, 0, &inter), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Intercomm_create(own, 0, WORLD, 0, 0, &inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_remote_size(own, &size), MPI_ERR_COMM);
    MPI_Comm_free(&own);
}

CASES(CASE(ranks_name_the_remote_group), CASE(a_split_keeps_only_colours_that_both_sides_have),
      CASE(a_merge_puts_the_high_side_last), CASE(a_duplicate_is_begun_without_the_other_ranks),
      CASE(bare_groups_can_be_joined), CASE(a_leaders_mistake_reaches_its_whole_group))
