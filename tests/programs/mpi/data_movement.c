/* The collectives that move data without combining it. */
#include "variants.h"

enum { EVEN, UNEVEN, TYPE_EACH };

/* The part of each rank r holds the pattern of `seed + r * step`. */
static Array all_parts(Variant v, const Shape *layout, const Parts *parts, int seed, int step) {
    Array array = new_array(layout, parts->total);
    for (int peer = 0; peer < v.ranks; peer++) {
        put(array, parts->starts[peer], parts->lengths[peer], seed + peer * step);
    }
    return array;
}

/* Arguments that MPI must ignore, and that would fail if it did not. */
static const Array IGNORED = {NULL, -1, MPI_DATATYPE_NULL, NULL};
static const Array IN_PLACE = {MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, NULL};

static void broadcast(Variant v) {
    Array data = new_array(v.rank == v.root ? v.from : v.to, v.length);
    if (v.rank == v.root) put(data, 0, v.length, v.seed);
    IN_FORM(v.form, Bcast, Ibcast, data.data, data.count, data.type, v.root, v.comm);
    CHECK_AND_FREE(data, filled_array(data.shape, v.length, v.seed));
}

static void gather_to(Variant v, int uneven, int everyone) {
    Parts parts = parts_of(v, v.to, uneven, 0);
    int gathers = everyone || v.rank == v.root, length = parts.lengths[v.rank];
    Array mine = filled_array(v.from, length, v.seed + v.rank), out = mine;
    Array in = gathers ? new_array(v.to, parts.total) : IGNORED;
    if (gathers && v.in_place) {
        put(in, parts.starts[v.rank], length, v.seed + v.rank);
        out = IN_PLACE;
    }
    const int *counts = gathers ? parts.counts : NULL, *at = gathers ? parts.displacements : NULL;
    int each = gathers ? parts.counts[0] : -1;
    if (everyone && uneven) {
        IN_FORM(v.form, Allgatherv, Iallgatherv, out.data, out.count, out.type, in.data, counts, at,
                in.type, v.comm);
    } else if (everyone) {
        IN_FORM(v.form, Allgather, Iallgather, out.data, out.count, out.type, in.data, each,
                in.type, v.comm);
    } else if (uneven) {
        IN_FORM(v.form, Gatherv, Igatherv, out.data, out.count, out.type, in.data, counts, at,
                in.type, v.root, v.comm);
    } else {
        IN_FORM(v.form, Gather, Igather, out.data, out.count, out.type, in.data, each, in.type,
                v.root, v.comm);
    }
    free_array(mine);
    if (gathers) CHECK_AND_FREE(in, all_parts(v, v.to, &parts, v.seed, 1));
}

static void scatter_from_root(Variant v, int uneven) {
    Parts parts = parts_of(v, v.from, uneven, 0);
    int is_root = v.rank == v.root, length = parts.lengths[v.rank];
    Array out = is_root ? all_parts(v, v.from, &parts, v.seed, 1) : IGNORED;
    Array in = is_root && v.in_place ? IN_PLACE : new_array(v.to, length);
    if (uneven) {
        IN_FORM(v.form, Scatterv, Iscatterv, out.data, is_root ? parts.counts : NULL, is_root ?
                parts.displacements : NULL, out.type, in.data, in.count, in.type, v.root, v.comm);
    } else {
        IN_FORM(v.form, Scatter, Iscatter, out.data, is_root ? parts.counts[0] : -1, out.type,
                in.data, in.count, in.type, v.root, v.comm);
    }
    if (in.shape) CHECK_AND_FREE(in, filled_array(v.to, length, v.seed + v.rank));
    if (is_root) CHECK_AND_FREE(out, all_parts(v, v.from, &parts, v.seed, 1));
}

/* Turns displacements into bytes. Every other part becomes one element of a type of its own. */
static void give_each_a_type(Variant v, const Shape *layout, Parts *parts, MPI_Datatype *types) {
    for (int peer = 0; peer < v.ranks; peer++) {
        parts->displacements[peer] *= layout->extent * sizeof(int);
        MPI_Type_contiguous(peer % 2 ? parts->counts[peer] : 1, layout->type, &types[peer]);
        MPI_Type_commit(&types[peer]);
        if (peer % 2) parts->counts[peer] = 1;
    }
}

static void exchange(Variant v, int kind) {
    Parts sent = parts_of(v, v.from, kind != EVEN, v.rank);
    Parts got = parts_of(v, v.to, kind != EVEN, v.rank);
    unsigned seed = v.seed + v.rank * v.ranks;
    Array out = v.in_place ? IN_PLACE : all_parts(v, v.from, &sent, seed, 1);
    Array in = v.in_place ? all_parts(v, v.to, &got, seed, 1) : new_array(v.to, got.total);
    const int *counts = v.in_place ? NULL : sent.counts;
    const int *at = v.in_place ? NULL : sent.displacements;
    if (kind == EVEN) {
        IN_FORM(v.form, Alltoall, Ialltoall, out.data, counts ? counts[0] : -1, out.type, in.data,
                got.counts[0], in.type, v.comm);
    } else if (kind == UNEVEN) {
        IN_FORM(v.form, Alltoallv, Ialltoallv, out.data, counts, at, out.type, in.data, got.counts,
                got.displacements, in.type, v.comm);
    } else {
        MPI_Datatype sent_types[MOST_RANKS], got_types[MOST_RANKS];
        give_each_a_type(v, v.from, &sent, sent_types);
        give_each_a_type(v, v.to, &got, got_types);
        IN_FORM(v.form, Alltoallw, Ialltoallw, out.data, counts, at, v.in_place ? NULL : sent_types,
                in.data, got.counts, got.displacements, got_types, v.comm);
        for (int peer = 0; peer < v.ranks; peer++) {
            MPI_Type_free(&sent_types[peer]);
            MPI_Type_free(&got_types[peer]);
        }
    }
    if (!v.in_place) free_array(out);
    CHECK_AND_FREE(in, all_parts(v, v.to, &got, v.seed + v.rank, v.ranks));
}

COLLECTIVE(bcast, EVERY_ROOT, broadcast(v))
COLLECTIVE(gather, EVERY_ROOT | IN_PLACE_TOO, gather_to(v, EVEN, 0))
COLLECTIVE(gatherv, EVERY_ROOT | IN_PLACE_TOO, gather_to(v, UNEVEN, 0))
COLLECTIVE(allgather, IN_PLACE_TOO, gather_to(v, EVEN, 1))
COLLECTIVE(allgatherv, IN_PLACE_TOO, gather_to(v, UNEVEN, 1))
COLLECTIVE(scatter, EVERY_ROOT | IN_PLACE_TOO, scatter_from_root(v, EVEN))
COLLECTIVE(scatterv, EVERY_ROOT | IN_PLACE_TOO, scatter_from_root(v, UNEVEN))
COLLECTIVE(alltoall, IN_PLACE_TOO, exchange(v, EVEN))
COLLECTIVE(alltoallv, IN_PLACE_TOO, exchange(v, UNEVEN))
COLLECTIVE(alltoallw, IN_PLACE_TOO, exchange(v, TYPE_EACH))

/* The room has two ints for each rank: the first is `first + peer * step`, the second untouched. */
static void check_and_clear(int (*room)[2], int blocks, int first, int step) {
    for (int peer = 0; peer < blocks; peer++) {
        CHECK_INTS(room[peer], first + peer * step, 0);
        room[peer][0] = 0;
    }
}

static void generous_receive_counts(void) {
    int out[MOST_RANKS], room[MOST_RANKS][2] = {{0}};
    for (int peer = 0; peer < ranks; peer++) out[peer] = 1 + 100 * rank + peer;
    MPI_Gather(out, 1, MPI_INT, room, 2, MPI_INT, 0, WORLD);
    if (rank == 0) check_and_clear(room, ranks, 1, 100);
    MPI_Scatter(out, 1, MPI_INT, room, 2, MPI_INT, 0, WORLD);
    check_and_clear(room, 1, 1 + rank, 0);
    MPI_Allgather(out, 1, MPI_INT, room, 2, MPI_INT, WORLD);
    check_and_clear(room, ranks, 1, 100);
    MPI_Alltoall(out, 1, MPI_INT, room, 2, MPI_INT, WORLD);
    check_and_clear(room, ranks, 1 + rank, 100);
}

static void alltoallw_by_address(void) {
    int out[MOST_RANKS], room[MOST_RANKS][2] = {{0}};
    MPI_Count counts[MOST_RANKS];
    MPI_Aint from[MOST_RANKS], to[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    for (int peer = 0; peer < ranks; peer++) {
        out[peer] = 1 + 100 * rank + peer;
        counts[peer] = 1;
        types[peer] = MPI_INT;
        MPI_Get_address(&out[peer], &from[peer]);
        MPI_Get_address(room[peer], &to[peer]);
    }
    MPI_Alltoallw_c(MPI_BOTTOM, counts, from, types, MPI_BOTTOM, counts, to, types, WORLD);
    check_and_clear(room, ranks, 1 + rank, 100);
}

CASES(CASE(bcast), CASE(gather), CASE(gatherv), CASE(allgather), CASE(allgatherv), CASE(scatter),
      CASE(scatterv), CASE(alltoall), CASE(alltoallv), CASE(alltoallw),
      CASE(generous_receive_counts), CASE(alltoallw_by_address))
