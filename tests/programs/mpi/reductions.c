/* The collectives that combine data, with a predefined operation and with the user's own. */
#include "variants.h"

enum { REDUCE, ALLREDUCE, SCAN, EXSCAN, SCATTER_BLOCK, SCATTER };

/* Composes maps x -> ax + b of 16-bit numbers, which is associative but does not commute. Each `a`
 * is taken as odd, or a few compositions would forget the earliest operands. */
static unsigned compose(unsigned left, unsigned right) {
    unsigned scale = left >> 16 | 1;
    return scale * (right >> 16 | 1) << 16 | ((scale * right + left) & 0xffff);
}

static const Shape *current_shape;
static int commutes;

static void user_operation(void *in, void *in_out, int *count, MPI_Datatype *type) {
    CHECK(*type == current_shape->type);
    Array left = {in, *count, *type, current_shape}, right = {in_out, *count, *type, current_shape};
    for (int index = 0; index < *count * current_shape->width; index++) {
        unsigned one = *cell(left, index), *other = cell(right, index);
        *other = commutes ? one + *other : compose(one, *other);
    }
}

/* Elements from `start` of the reduction over the first `contributors` ranks. */
static Array expected(Variant v, int contributors, int start, int length) {
    Array array = new_array(v.from, length);
    for (int index = 0; index < length; index++) {
        unsigned result = pattern(v.seed, start + index);
        for (int peer = 1; peer < contributors; peer++) {
            unsigned other = pattern(v.seed + peer, start + index);
            result = commutes ? result + other : compose(result, other);
        }
        *cell(array, index) = result;
    }
    return array;
}

static void reduce_whole(Variant v, int kind, MPI_Op op) {
    int has_result = kind != REDUCE || v.rank == v.root, in_place = v.in_place && has_result;
    Array out = filled_array(v.from, v.length, v.seed + v.rank);
    Array in = filled_array(v.from, v.length, in_place ? v.seed + v.rank : 0);
    const void *from = in_place ? MPI_IN_PLACE : out.data;
    if (kind == REDUCE) {
        IN_FORM(v.form, Reduce, Ireduce, from, has_result ? in.data : NULL, in.count, in.type, op,
                v.root, v.comm);
    }
    if (kind == ALLREDUCE) {
        IN_FORM(v.form, Allreduce, Iallreduce, from, in.data, in.count, in.type, op, v.comm);
    }
    if (kind == SCAN) IN_FORM(v.form, Scan, Iscan, from, in.data, in.count, in.type, op, v.comm);
    if (kind == EXSCAN) {
        IN_FORM(v.form, Exscan, Iexscan, from, in.data, in.count, in.type, op, v.comm);
    }

    int contributors = kind == SCAN ? v.rank + 1 : kind == EXSCAN ? v.rank : v.ranks;
    if (has_result && contributors > 0) {
        CHECK_AND_FREE(in, expected(v, contributors, 0, v.length));
    } else {
        free_array(in);
    }
    CHECK_AND_FREE(out, filled_array(v.from, v.length, v.seed + v.rank));
}

static void reduce_and_scatter(Variant v, int kind, MPI_Op op) {
    /* Keeps the whole no longer than a few of the other reductions' arrays. */
    if (v.length > 10000) v.length = v.length / v.ranks * 2;
    Parts parts = parts_of(v, v.from, kind == SCATTER, 0);
    int start = 0, total = 0, length = parts.lengths[v.rank];
    for (int peer = 0; peer < v.ranks; peer++) {
        if (peer == v.rank) start = total;
        total += parts.lengths[peer];
    }
    Array out = filled_array(v.from, total, v.seed + v.rank), in = new_array(v.from, length);
    const void *from = v.in_place ? MPI_IN_PLACE : out.data;
    void *to = v.in_place ? out.data : in.data;
    if (kind == SCATTER) {
        IN_FORM(v.form, Reduce_scatter, Ireduce_scatter, from, to, parts.counts, in.type, op,
                v.comm);
    }
    if (kind == SCATTER_BLOCK) {
        IN_FORM(v.form, Reduce_scatter_block, Ireduce_scatter_block, from, to, in.count, in.type,
                op, v.comm);
    }
    for (int index = 0; v.in_place && index < length; index++) *cell(in, index) = *cell(out, index);
    CHECK_AND_FREE(in, expected(v, v.ranks, start, length));
    free_array(out);
}

static void with_each_operation(Variant v, int kind) {
    void (*reduce)(Variant, int, MPI_Op) = kind < SCATTER_BLOCK ? reduce_whole : reduce_and_scatter;
    current_shape = v.from;
    for (commutes = 0; commutes <= 1; commutes++) {
        MPI_Op op;
        MPI_Op_create(user_operation, commutes, &op);
        CHECK_EQUAL(ASK(MPI_Op_commutative, op), commutes);
        reduce(v, kind, commutes && v.from == shape(PLAIN) ? MPI_SUM : op);
        MPI_Op_free(&op);
        CHECK(op == MPI_OP_NULL);
    }
}

COLLECTIVE(reduce, EVERY_ROOT | IN_PLACE_TOO, with_each_operation(v, REDUCE))
COLLECTIVE(allreduce, IN_PLACE_TOO, with_each_operation(v, ALLREDUCE))
COLLECTIVE(scan, IN_PLACE_TOO, with_each_operation(v, SCAN))
COLLECTIVE(exscan, IN_PLACE_TOO, with_each_operation(v, EXSCAN))
COLLECTIVE(reduce_scatter_block, IN_PLACE_TOO, with_each_operation(v, SCATTER_BLOCK))
COLLECTIVE(reduce_scatter, IN_PLACE_TOO, with_each_operation(v, SCATTER))
/* The standard does not ask for this, but a type that holds only ints can be summed. */
COLLECTIVE(sum_of_a_derived_type, IN_PLACE_TOO, (commutes = 1, reduce_whole(v, ALLREDUCE, MPI_SUM)))

CASES(CASE(reduce), CASE(allreduce), CASE(scan), CASE(exscan), CASE(reduce_scatter_block),
      CASE(reduce_scatter), CASE(sum_of_a_derived_type))
