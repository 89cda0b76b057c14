/* Groups, on six ranks or more. */
#include "check.h"

static MPI_Group world;

#define GROUP(...) group_of((int[]){__VA_ARGS__}, COUNT(((int[]){__VA_ARGS__})))

static MPI_Group group_of(const int *members, int count) {
    MPI_Group group;
    if (!world) MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    return group;
}

/* Checks which ranks of the job a group holds, in order, and frees it. */
#define CHECK_MEMBERS(group, ...)                                                                  \
    do {                                                                                           \
        const int members[] = {__VA_ARGS__}, all[] = {0, 1, 2, 3, 4, 5};                           \
        int found[COUNT(members)], mine = MPI_UNDEFINED;                                           \
        CHECK_EQUAL(ASK(MPI_Group_size, group), COUNT(members));                                   \
        MPI_Group_translate_ranks(group, COUNT(members), all, world, found);                       \
        CHECK_INTS(found, __VA_ARGS__);                                                            \
        for (int index = 0; index < COUNT(members); index++) {                                     \
            if (members[index] == rank) mine = index;                                              \
        }                                                                                          \
        CHECK_EQUAL(ASK(MPI_Group_rank, group), mine);                                             \
        MPI_Group_free(&group);                                                                    \
        CHECK(group == MPI_GROUP_NULL);                                                            \
    } while (0)

static void set_operations_keep_the_first_groups_order(void) {
    MPI_Group one = GROUP(4, 1, 3), other = GROUP(5, 3, 0, 4), result;
    MPI_Group_union(one, other, &result);
    CHECK_MEMBERS(result, 4, 1, 3, 5, 0);
    MPI_Group_intersection(other, one, &result);
    CHECK_MEMBERS(result, 3, 4);
    MPI_Group_difference(other, one, &result);
    CHECK_MEMBERS(result, 5, 0);
    MPI_Group_difference(one, one, &result);
    CHECK_EQUAL(ASK(MPI_Group_compare, result, MPI_GROUP_EMPTY), MPI_IDENT);
    MPI_Group_free(&result);
    CHECK_EQUAL(ASK(MPI_Group_size, MPI_GROUP_EMPTY), 0);
}

static void lists_and_ranges_count_in_the_old_groups_ranks(void) {
    MPI_Group reversed = GROUP(5, 4, 3, 2, 1, 0), result;
    int ranges[][3] = {{5, 0, -3}, {0, 1, 2}};
    MPI_Group_incl(reversed, 2, (int[]){4, 0}, &result);
    CHECK_MEMBERS(result, 1, 5);
    MPI_Group_excl(reversed, 2, (int[]){4, 0}, &result);
    CHECK_MEMBERS(result, 4, 3, 2, 0);
    MPI_Group_range_incl(reversed, 2, ranges, &result);
    CHECK_MEMBERS(result, 0, 3, 5);
    MPI_Group_range_excl(reversed, 2, ranges, &result);
    CHECK_MEMBERS(result, 4, 2, 1);
}

static void comparison_tells_order_from_membership(void) {
    CHECK_EQUAL(ASK(MPI_Group_compare, GROUP(1, 2), GROUP(1, 2)), MPI_IDENT);
    CHECK_EQUAL(ASK(MPI_Group_compare, GROUP(1, 2), GROUP(2, 1)), MPI_SIMILAR);
    CHECK_EQUAL(ASK(MPI_Group_compare, GROUP(1, 2), GROUP(1, 3)), MPI_UNEQUAL);
    CHECK_EQUAL(ASK(MPI_Group_compare, GROUP(1, 2), GROUP(1, 2, 3)), MPI_UNEQUAL);
}

static void translation_marks_strangers_and_keeps_the_null_process(void) {
    int found[3];
    MPI_Group_translate_ranks(GROUP(2, 5), 3, (int[]){0, MPI_PROC_NULL, 1}, GROUP(5, 1), found);
    CHECK_INTS(found, MPI_UNDEFINED, MPI_PROC_NULL, 0);
}

CASES(CASE(set_operations_keep_the_first_groups_order),
      CASE(lists_and_ranges_count_in_the_old_groups_ranks),
      CASE(comparison_tells_order_from_membership),
      CASE(translation_marks_strangers_and_keeps_the_null_process))
