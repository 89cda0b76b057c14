/* What a window tells of itself, its memory, and the calls that it refuses. */
#include "windows.h"

static void *attribute(int key) {
    void *value;
    CHECK(ASK(MPI_Win_get_attr, window, key, &value));
    return value;
}

static void attributes_describe_the_own_part(void) {
    const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                           MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
    WITH_EACH_WINDOW(rank + 1) {
        int is_dynamic = kind == DYNAMIC;
        CHECK(attribute(MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : own));
        CHECK_EQUAL(*(MPI_Aint *)attribute(MPI_WIN_SIZE), is_dynamic ? 0 : 4 * (rank + 1));
        CHECK_EQUAL(*(int *)attribute(MPI_WIN_DISP_UNIT), is_dynamic ? 1 : 4);
        CHECK_EQUAL(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), flavors[kind]);
        CHECK_EQUAL(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    }
}

static void the_parts_of_a_shared_window_lie_in_one_row(void) {
    int *first, *theirs, unit;
    MPI_Aint bytes;
    kind = SHARED, open_window(rank + 1);
    own[rank] = 100 + rank;
    meet();
    MPI_Win_shared_query(window, MPI_PROC_NULL, &bytes, &unit, &first);
    MPI_Win_shared_query(window, next, &bytes, &unit, &theirs);
    CHECK(theirs == first + next * (next + 1) / 2 && bytes == 4 * (next + 1) && unit == 4);
    CHECK_EQUAL(theirs[next], 100 + next);
    close_window();
}

static void hints_align_each_part_and_are_reported(void) {
    MPI_Info hints;
    char value[16];
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "alloc_shared_noncontig", "true");
    MPI_Info_set(hints, "mpi_minimum_memory_alignment", "1048576");
    MPI_Info_set(hints, "no_locks", "perhaps");
    MPI_Win_allocate_shared(3, 1, hints, WORLD, &own, &window);
    MPI_Info_free(&hints);
    CHECK_EQUAL((uintptr_t)own % 1048576, 0);
    MPI_Win_get_info(window, &hints);
    CHECK(ASK(MPI_Info_get, hints, "alloc_shared_noncontig", 15, value) && !strcmp(value, "true"));
    CHECK(ASK(MPI_Info_get, hints, "no_locks", 15, value) && !strcmp(value, "false"));
    MPI_Info_free(&hints), MPI_Win_free(&window);
}

/* A dynamic window's far target finds the fault, so the flush may be what reports it. */
static int put_and_flush(MPI_Aint displacement, int count) {
    static const int values[] = {5, 6};
    int outcome = MPI_Put(values, count, MPI_INT, next, displacement, count, MPI_INT, window);
    return outcome != MPI_SUCCESS ? outcome : MPI_Win_flush(next, window);
}

static void access_outside_a_window_is_refused_and_changes_nothing(void) {
    WITH_EACH_WINDOW(4) {
        int value;
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        MPI_Win_lock_all(0, window);
        CHECK_CLASS(put_and_flush(at(next, 3), 2), MPI_ERR_RMA_RANGE);
        CHECK_CLASS(put_and_flush(at(next, -1), 2), MPI_ERR_RMA_RANGE);
        CHECK_CLASS(put_and_flush(INTPTR_MAX, 1), MPI_ERR_RMA_RANGE);
        int outcome = MPI_Fetch_and_op(NULL, &value, MPI_INT, next, at(next, 4), MPI_NO_OP, window);
        CHECK_CLASS(outcome ? outcome : MPI_Win_flush(next, window), MPI_ERR_RMA_RANGE);
        CHECK_CLASS(MPI_Get(&value, 1, MPI_INT, ranks, 0, 1, MPI_INT, window), MPI_ERR_RANK);
        outcome = MPI_Accumulate(&(float){1}, 1, MPI_FLOAT, next, at(next, 0), 1, MPI_INT, MPI_SUM, window);
        CHECK_CLASS(outcome, MPI_ERR_TYPE);
        CHECK_CLASS(put_and_flush(at(next, 1), 2), MPI_SUCCESS);
        MPI_Win_unlock_all(window);
        meet();
        CHECK_INTS(own, 0, 5, 6, 0);
    }
}

static void calls_outside_their_epoch_are_refused(void) {
    WITH_EACH_WINDOW(2) {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        CHECK_CLASS(put_and_flush(at(next, 0), 1), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_flush_all(window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_unlock(next, window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_complete(window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_wait(window), MPI_ERR_RMA_SYNC);
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
        CHECK_CLASS(put_and_flush(at(next, 0), 1), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_lock_all(0, window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_free(&window), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_unlock(rank, window), MPI_SUCCESS);
        MPI_Win_fence(0, window), MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        CHECK_CLASS(put_and_flush(at(next, 0), 1), MPI_ERR_RMA_SYNC);
        meet();
        CHECK_INTS(own, 0, 0);
    }
}

static void memory_is_reachable_only_while_it_is_attached(void) {
    enum { BLOCKS = 200 };
    kind = DYNAMIC, open_window(2 * BLOCKS);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_attach(window, own + 1, 4), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_detach(window, own + 1), MPI_ERR_BASE);
    MPI_Win_detach(window, own);
    for (int block = BLOCKS - 1; block >= 0; block--) MPI_Win_attach(window, own + 2 * block, 4);
    meet();
    MPI_Win_lock_all(0, window);
    for (int index = 0; index < 2 * BLOCKS; index++) {
        CHECK_CLASS(put_and_flush(at(next, index), 1), index % 2 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
    }
    MPI_Win_unlock_all(window);
    meet();
    for (int index = 0; index < 2 * BLOCKS; index++) CHECK_EQUAL(own[index], index % 2 ? 0 : 5);
    close_window();
}

static void all_ranks_learn_that_one_asked_for_too_much(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Aint bytes = rank == 1 ? INTPTR_MAX : 8;
    CHECK_CLASS(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &own, &window), MPI_ERR_NO_MEM);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

CASES(CASE(attributes_describe_the_own_part), CASE(the_parts_of_a_shared_window_lie_in_one_row),
      CASE(hints_align_each_part_and_are_reported),
      CASE(access_outside_a_window_is_refused_and_changes_nothing),
      CASE(calls_outside_their_epoch_are_refused),
      CASE(memory_is_reachable_only_while_it_is_attached),
      CASE(all_ranks_learn_that_one_asked_for_too_much))
