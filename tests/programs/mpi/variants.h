/* The ways in which each collective is tried. */
#ifndef VARIANTS_H
#define VARIANTS_H

#include "forms.h"
#include "shapes.h"

typedef struct {
    MPI_Comm comm;
    int rank, ranks, root;
    /* How many ints each rank gives or gets. It is a multiple of both shapes' widths. */
    int length;
    const Shape *from, *to;
    int in_place, form;
    /* Differs from call to call, so that stale data shows. */
    unsigned seed;
} Variant;

enum { EVERY_ROOT = 1, IN_PLACE_TOO = 2 };

static inline void try_on(MPI_Comm comm, int length, int flags, void (*collective)(Variant)) {
    static const int layouts[][2] = {
        {PLAIN, PLAIN}, {SPACED, PLAIN}, {SHIFTED, REVERSED}, {REVERSED, SHIFTED}};
    Variant v = {.comm = comm, .length = length};
    MPI_Comm_rank(comm, &v.rank);
    MPI_Comm_size(comm, &v.ranks);
    for (int layout = 0; layout < (length % 2 ? 2 : COUNT(layouts)); layout++) {
        v.from = shape(layouts[layout][0]);
        v.to = shape(layouts[layout][1]);
        for (v.root = 0; v.root < (flags & EVERY_ROOT ? v.ranks : 1); v.root++) {
            /* With long arrays the derived layouts share out the roots, to keep the run short. */
            if (length > 2000 && layout > 0 && v.root % 3 != (layout - 1) % v.ranks &&
                flags & EVERY_ROOT) {
                continue;
            }
            for (v.in_place = 0; v.in_place < (flags & IN_PLACE_TOO ? 2 : 1); v.in_place++) {
                v.seed += 1000;
                v.form = pattern(v.seed, length) % FORMS;
                TRYING("rank %d of %d, root %d, %d ints, %s to %s, in place %d, form %d", v.rank,
                       v.ranks, v.root, length, v.from->name, v.to->name, v.in_place, v.form);
                collective(v);
            }
        }
    }
}

/* Tries the whole job, and at once its two interleaved halves with their ranks reversed. */
static inline void try_variants(int flags, void (*collective)(Variant)) {
    const int lengths[] = {0, 1, 2, 14, 61, 250, 1026, 9002, 300000 / ranks * 2};
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    for (int index = 0; index < COUNT(lengths); index++) {
        try_on(WORLD, lengths[index], flags, collective);
        if (index % 3 == 1) try_on(half, lengths[index], flags, collective);
    }
    MPI_Comm_free(&half);
}

/* Defines the case `name`, which makes `call` with each variant `v`. */
#define COLLECTIVE(name, flags, call)                                                              \
    static void name##_once(Variant v) { call; }                                                   \
    static void name(void) { try_variants(flags, name##_once); }

/* Where each rank's part lies in an array that holds them all. */
enum { MOST_RANKS = 64 };
typedef struct {
    /* In ints. */
    int lengths[MOST_RANKS], starts[MOST_RANKS], total;
    /* In elements, for MPI. */
    int counts[MOST_RANKS], displacements[MOST_RANKS];
} Parts;

/* Even parts are in order. Uneven ones are in reverse, with gaps, and every third is empty; the
 * length is the same for `owner`'s part of rank r as for r's part of `owner`. */
static inline Parts parts_of(Variant v, const Shape *layout, int uneven, int owner) {
    Parts parts = {.total = 0};
    CHECK(v.ranks <= MOST_RANKS);
    for (int turn = 0; turn < v.ranks; turn++) {
        int peer = uneven ? v.ranks - 1 - turn : turn;
        parts.lengths[peer] = uneven ? v.length * ((peer + owner + 1) % 3) : v.length;
        parts.starts[peer] = parts.total;
        parts.counts[peer] = parts.lengths[peer] / layout->width;
        parts.displacements[peer] = parts.total / layout->width;
        parts.total += parts.lengths[peer] + 2 * uneven;
    }
    return parts;
}

#endif
