/* Collectives between two groups of unlike sizes, in every form. It takes at least 2 ranks. */
#include "forms.h"

enum { MOST_RANKS = 16, LONGEST = 70000 };

/* Every third rank is on side 0. */
static MPI_Comm inter;
static int side, own, locals, remotes, form, length;
static int *out, *in;

static int value(int of_side, int from, int to, int index) {
    return pattern(10000 * of_side + 100 * from + to, index) % 1000 + 1;
}

/* The block of `out` for each remote rank is its own, unless all get block 0. */
static void prepare(void) {
    for (int to = 0; to < remotes + locals; to++) {
        for (int index = 0; index < length; index++) {
            out[to * length + index] = value(side, own, to, index);
            in[to * length + index] = 0;
        }
    }
}

static void check_block(int place, int from, int to) {
    for (int index = 0; index < length; index++) {
        CHECK_EQUAL(in[place * length + index], value(!side, from, to, index));
    }
}

static void check_sum(int block) {
    for (int index = 0; index < length; index++) {
        int sum = 0;
        for (int from = 0; from < remotes; from++) sum += value(!side, from, block, index);
        CHECK_EQUAL(in[index], sum);
    }
}

/* The varying forms have their blocks in reverse. */
static int counts[MOST_RANKS], places[MOST_RANKS];

static void check_each(int is_reversed, int to) {
    for (int from = 0; from < remotes; from++) {
        check_block(is_reversed ? remotes - 1 - from : from, from, to);
    }
    prepare();
}

/* Arguments that MPI must ignore, and that would fail if it did not. */
#define NOTHING NULL, -1, MPI_DATATYPE_NULL
#define NO_BLOCKS NULL, NULL, NULL, MPI_DATATYPE_NULL

static void as_root(void) {
    IN_FORM(form, Bcast, Ibcast, out, length, MPI_INT, MPI_ROOT, inter);
    IN_FORM(form, Scatter, Iscatter, out, length, MPI_INT, NOTHING, MPI_ROOT, inter);
    IN_FORM(form, Scatterv, Iscatterv, out, counts, places, MPI_INT, NOTHING, MPI_ROOT, inter);
    IN_FORM(form, Gather, Igather, NOTHING, in, length, MPI_INT, MPI_ROOT, inter);
    check_each(0, 0);
    IN_FORM(form, Gatherv, Igatherv, NOTHING, in, counts, places, MPI_INT, MPI_ROOT, inter);
    check_each(1, 0);
    IN_FORM(form, Reduce, Ireduce, NULL, in, length, MPI_INT, MPI_SUM, MPI_ROOT, inter);
    check_sum(0);
}

static void beside_root(void) {
    IN_FORM(form, Bcast, Ibcast, NOTHING, MPI_PROC_NULL, inter);
    IN_FORM(form, Scatter, Iscatter, NOTHING, NOTHING, MPI_PROC_NULL, inter);
    IN_FORM(form, Scatterv, Iscatterv, NO_BLOCKS, NOTHING, MPI_PROC_NULL, inter);
    IN_FORM(form, Gather, Igather, NOTHING, NOTHING, MPI_PROC_NULL, inter);
    IN_FORM(form, Gatherv, Igatherv, NOTHING, NO_BLOCKS, MPI_PROC_NULL, inter);
    IN_FORM(form, Reduce, Ireduce, NULL, NOTHING, MPI_OP_NULL, MPI_PROC_NULL, inter);
}

static void facing(int root) {
    IN_FORM(form, Bcast, Ibcast, in, length, MPI_INT, root, inter);
    check_block(0, root, 0);
    IN_FORM(form, Scatter, Iscatter, NOTHING, in, length, MPI_INT, root, inter);
    check_block(0, root, own);
    IN_FORM(form, Scatterv, Iscatterv, NO_BLOCKS, in, length, MPI_INT, root, inter);
    check_block(0, root, locals - 1 - own);
    IN_FORM(form, Gather, Igather, out, length, MPI_INT, NOTHING, root, inter);
    IN_FORM(form, Gatherv, Igatherv, out, length, MPI_INT, NO_BLOCKS, root, inter);
    IN_FORM(form, Reduce, Ireduce, out, NULL, length, MPI_INT, MPI_SUM, root, inter);
}

static void with_a_root(void) {
    for (int root_side = 0; root_side < 2; root_side++) {
        prepare();
        if (side != root_side) facing(remotes - 1);
        else if (own == locals - 1) as_root();
        else beside_root();
    }
}

static void among_all(void) {
    prepare();
    IN_FORM(form, Barrier, Ibarrier, inter);
    IN_FORM(form, Allgather, Iallgather, out, length, MPI_INT, in, length, MPI_INT, inter);
    check_each(0, 0);
    IN_FORM(form, Allgatherv, Iallgatherv, out, length, MPI_INT, in, counts, places, MPI_INT, inter);
    check_each(1, 0);
    IN_FORM(form, Alltoall, Ialltoall, out, length, MPI_INT, in, length, MPI_INT, inter);
    check_each(0, own);
    IN_FORM(form, Alltoallv, Ialltoallv, out, counts, places, MPI_INT, in, counts, places, MPI_INT, inter);
    check_each(1, locals - 1 - own);
    IN_FORM(form, Allreduce, Iallreduce, out, in, length, MPI_INT, MPI_SUM, inter);
    check_sum(0);
    /* Both sides give as many blocks as the smaller has ranks, so the larger's last ranks get none. */
    int shares[MOST_RANKS] = {0};
    for (int each = 0; each < locals && each < remotes; each++) shares[each] = length;
    IN_FORM(form, Reduce_scatter, Ireduce_scatter, out, in, shares, MPI_INT, MPI_SUM, inter);
    if (own < remotes) check_sum(own);
}

static void join_the_sides(void) {
    MPI_Comm local;
    side = rank % 3 != 0;
    MPI_Comm_split(WORLD, side, rank, &local);
    MPI_Intercomm_create(local, 0, WORLD, !side, 0, &inter);
    MPI_Comm_free(&local);
    own = ASK(MPI_Comm_rank, inter);
    locals = ASK(MPI_Comm_size, inter);
    remotes = ASK(MPI_Comm_remote_size, inter);
    CHECK(ranks <= MOST_RANKS);
}

static void data_goes_to_the_other_group(void) {
    const int lengths[] = {0, 1, 300, LONGEST};
    join_the_sides();
    out = allocate(ranks * LONGEST * sizeof(int)), in = allocate(ranks * LONGEST * sizeof(int));
    for (int turn = 0; turn < 3 * FORMS + 1; turn++) {
        length = lengths[turn / FORMS], form = (turn + ranks) % FORMS;
        TRYING("%d ints, form %d", length, form);
        for (int peer = 0; peer < remotes; peer++) {
            counts[peer] = length, places[peer] = (remotes - 1 - peer) * length;
        }
        with_a_root();
        among_all();
    }
    free(out), free(in);
    MPI_Comm_free(&inter);
}

static void what_has_no_meaning_between_groups_is_refused(void) {
    int one = 1, other = 0, periodic = 0;
    MPI_Comm grid;
    join_the_sides();
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Scan(&one, &other, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Bcast(&one, 1, MPI_INT, remotes, inter), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Cart_create(inter, 1, &one, &periodic, 0, &grid), MPI_ERR_COMM);
    MPI_Comm_free(&inter);
}

CASES(CASE(data_goes_to_the_other_group), CASE(what_has_no_meaning_between_groups_is_refused))
