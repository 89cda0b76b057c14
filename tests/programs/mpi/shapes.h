/* Arrays of ints in several layouts, with gaps that show any stray write. */
#ifndef SHAPES_H
#define SHAPES_H

#include "check.h"

/* An element holds `width` ints at `offsets`, and the next element is `extent` ints further on. */
typedef struct {
    const char *name;
    int width, offsets[2], extent;
    MPI_Datatype type;
} Shape;

enum { PLAIN, SHIFTED, SPACED, REVERSED, SHAPES };
enum { MARGIN = 4, GAP = 0x55555555 };

static inline const Shape *shape(int which) {
    static Shape shapes[] = {
        {"plain", 1, {0}, 1, MPI_INT},
        {"shifted", 2, {2, 3}, 2, MPI_DATATYPE_NULL},
        {"spaced", 1, {1}, 3, MPI_DATATYPE_NULL},
        {"reversed", 2, {1, -1}, 3, MPI_DATATYPE_NULL},
    };
    Shape *chosen = &shapes[which];
    if (chosen->type == MPI_DATATYPE_NULL) {
        MPI_Datatype element;
        MPI_Type_create_indexed_block(chosen->width, 1, chosen->offsets, MPI_INT, &element);
        MPI_Type_create_resized(element, 0, chosen->extent * sizeof(int), &chosen->type);
        MPI_Type_commit(&chosen->type);
        MPI_Type_free(&element);
    }
    return chosen;
}

/* `data`, `count` and `type` are what MPI is given. */
typedef struct {
    unsigned *data;
    int count;
    MPI_Datatype type;
    const Shape *shape;
} Array;

static inline int footprint(Array array) {
    return array.count * array.shape->extent + 2 * MARGIN;
}

/* Room for `length` ints, all of them still GAP. */
static inline Array new_array(const Shape *layout, int length) {
    Array array = {NULL, length / layout->width, layout->type, layout};
    size_t bytes = footprint(array) * sizeof(int);
    array.data = (unsigned *)memset(allocate(bytes), GAP & 0xff, bytes) + MARGIN;
    return array;
}

static inline void free_array(Array array) {
    free(array.data - MARGIN);
}

static inline unsigned *cell(Array array, int index) {
    int element = array.shape->width == 1 ? index : index / 2;
    int within = index - element * array.shape->width;
    return array.data + (element * array.shape->extent + array.shape->offsets[within]);
}

static inline void put(Array array, int start, int length, unsigned seed) {
    for (int index = 0; index < length; index++) *cell(array, start + index) = pattern(seed, index);
}

static inline Array filled_array(const Shape *layout, int length, unsigned seed) {
    Array array = new_array(layout, length);
    put(array, 0, length, seed);
    return array;
}

/* Compares two arrays of one shape, gaps and margins too, and frees both. */
#define CHECK_AND_FREE(found, expected) check_and_free(__FILE__, __LINE__, found, expected)

static inline void check_and_free(const char *file, int line, Array found, Array expected) {
    for (int index = -MARGIN; index < footprint(found) - MARGIN; index++) {
        if (found.data[index] != expected.data[index]) {
            fail(file, line, "the int at %d is %#x, not %#x", index, found.data[index],
                 expected.data[index]);
        }
    }
    free_array(found);
    free_array(expected);
}

#endif
