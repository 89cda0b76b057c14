/* Every kind of window behind one shape, so that each case of one-sided calls runs on them all. */
#ifndef WINDOWS_H
#define WINDOWS_H

#include "check.h"
#include <time.h>

enum { CREATED, FROM_ALLOC_MEM, ALLOCATED, DYNAMIC, SHARED, KINDS };
static const char *const kind_names[] = {"created", "from MPI_Alloc_mem", "allocated", "dynamic",
                                         "shared"};

/* The window that is open, and this rank's part of it. */
static int kind;
static MPI_Win window;
static int *own;
static MPI_Aint *addresses;

/* The displacement of a rank's `index`th int. */
static inline MPI_Aint at(int target, MPI_Aint index) {
    return kind == DYNAMIC ? addresses[target] + index * (MPI_Aint)sizeof(int) : index;
}

static inline int all_share_a_host(void) {
    MPI_Comm host;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int neighbours = ASK(MPI_Comm_size, host);
    MPI_Comm_free(&host);
    return neighbours == ranks;
}

/* Every rank gets `count` ints, all zero. */
static inline void open_window(int count) {
    MPI_Aint bytes = count * (MPI_Aint)sizeof(int), address;
    if (kind == CREATED || kind == DYNAMIC) own = allocate(bytes);
    if (kind == FROM_ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &own);
    if (kind == ALLOCATED) MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &own, &window);
    else if (kind == SHARED) {
        MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &own, &window);
    } else if (kind == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
        MPI_Win_attach(window, own, bytes);
    } else MPI_Win_create(own, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    memset(own, 0, bytes);
    addresses = allocate(ranks * sizeof *addresses);
    MPI_Get_address(own, &address);
    MPI_Allgather(&address, 1, MPI_AINT, addresses, 1, MPI_AINT, WORLD);
}

static inline void close_window(void) {
    MPI_Win_free(&window);
    CHECK(window == MPI_WIN_NULL);
    if (kind == CREATED || kind == DYNAMIC) free(own);
    if (kind == FROM_ALLOC_MEM) MPI_Free_mem(own);
    free(addresses);
}

/* Runs the statement that follows once for each kind, with a fresh window of `count` ints. */
#define WITH_EACH_WINDOW(count)                                                                    \
    for (int kinds_ = (kind = 0, all_share_a_host() ? KINDS : SHARED);                             \
         kind < kinds_ && (TRYING("%s", kind_names[kind]), open_window(count), 1);                 \
         close_window(), kind++)

/* Every rank's finished operations become visible to every rank's loads. */
static inline void meet(void) {
    MPI_Barrier(WORLD);
    MPI_Win_sync(window);
}

/* Repeats the statement that follows, and fails if that takes a minute. It calls nothing of MPI's. */
#define UNTIL(condition)                                                                           \
    for (time_t deadline_ = time(NULL) + 60;                                                       \
         !(condition) && (time(NULL) < deadline_ || (FAIL("never: %s", #condition), 0));)

#endif
