/* Files under MPI_THREAD_MULTIPLE. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "files.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum { THREADS = 3, EACH = 200000, LONG = 8 << 20 };
static MPI_File file;

static void in_threads(void *(*work)(void *), int count) {
    pthread_t threads[THREADS];
    for (intptr_t index = 0; index < count; index++) {
        CHECK_EQUAL(pthread_create(&threads[index], NULL, work, (void *)index), 0);
    }
    for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

static void *write_a_record(void *number) {
    unsigned char *record = allocate(EACH);
    memset(record, 1 + rank * THREADS + (intptr_t)number, EACH);
    OK(MPI_File_write_shared(file, record, EACH, MPI_BYTE, NO_STATUS));
    free(record);
    return NULL;
}

static void threads_share_a_file_and_its_pointer(void) {
    unsigned char *record = allocate(EACH);
    for (int is_atomic = 0; is_atomic < 2; is_atomic++) {
        int times_seen[256] = {0};
        file = fresh_file(MPI_INFO_NULL);
        OK(MPI_File_set_atomicity(file, is_atomic));
        in_threads(write_a_record, THREADS);
        MPI_Barrier(WORLD);
        for (int index = 0; index < ranks * THREADS; index++) {
            OK(MPI_File_read(file, record, EACH, MPI_BYTE, NO_STATUS));
            CHECK(record[0] && !times_seen[record[0]]++ && !memcmp(record, record + 1, EACH - 1));
        }
        OK(MPI_File_close(&file));
    }
    free(record);
}

static int is_half_written(void) {
    struct stat facts;
    CHECK_EQUAL(stat(PATH, &facts), 0);
    return 0 < facts.st_size && facts.st_size < LONG;
}

/* One thread writes the file afresh until the other has been in and out of MPI within one write. */
static void *write_or_watch(void *is_watcher) {
    static atomic_int turn, was_seen;
    void *bytes = allocate(LONG);
    while (!was_seen) {
        if (is_watcher) {
            int before = turn;
            if (!is_half_written()) continue;
            (void)ASK(MPI_File_get_amode, file);
            was_seen = is_half_written() && turn == before;
        } else {
            OK(MPI_File_write_at(file, 0, bytes, LONG, MPI_BYTE, NO_STATUS));
            turn++;
            OK(MPI_File_set_size(file, 0));
        }
    }
    free(bytes);
    return NULL;
}

static void a_long_write_lets_other_threads_call_mpi(void) {
    if (rank > 0) return;
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(MPI_COMM_SELF, PATH, mode, MPI_INFO_NULL, &file));
    in_threads(write_or_watch, 2);
    OK(MPI_File_close(&file));
}

static MPI_File handles[2];

static int copy_ints(void *memory, MPI_Datatype type, int count, void *bytes, MPI_Offset at, void *state) {
    (void)type, (void)state;
    memcpy(bytes, (int *)memory + at, count * sizeof(int));
    return MPI_SUCCESS;
}

static int int_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)type, (void)state;
    *extent = sizeof(int);
    return MPI_SUCCESS;
}

static void *overwrite(void *number) {
    int *values = allocate(EACH * sizeof(int));
    for (int round = 0; round < 30; round++) {
        OK(MPI_File_write_at(handles[(intptr_t)number % 2], 0, values, EACH, MPI_INT, NO_STATUS));
    }
    free(values);
    return NULL;
}

/* The callback lets the other threads into MPI while its own holds the file's lock. */
static void threads_that_convert_under_a_lock_do_not_deadlock(void) {
    if (rank > 0) return;
    OK(MPI_Register_datarep("copied", MPI_CONVERSION_FN_NULL, copy_ints, int_extent, NULL));
    for (int at = 0; at < 2; at++) {
        OK(MPI_File_open(MPI_COMM_SELF, PATH, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &handles[at]));
        OK(MPI_File_set_view(handles[at], 0, MPI_INT, MPI_INT, "copied", MPI_INFO_NULL));
        OK(MPI_File_set_atomicity(handles[at], 1));
    }
    in_threads(overwrite, THREADS);
    CHECK_EQUAL(offset_from(MPI_File_get_size, handles[0]), EACH * sizeof(int));
    for (int at = 0; at < 2; at++) OK(MPI_File_close(&handles[at]));
    OK(MPI_File_delete(PATH, MPI_INFO_NULL));
}

CASES(CASE(threads_that_convert_under_a_lock_do_not_deadlock),
      CASE(threads_share_a_file_and_its_pointer), CASE(a_long_write_lets_other_threads_call_mpi))
