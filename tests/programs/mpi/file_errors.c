/* A collective call on a file fails on all ranks or on none, and the file stays usable. */
#include "files.h"
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define IS_LAST (rank == ranks - 1)

static int opening(const char *path, int mode) {
    MPI_File file;
    int code = MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static void check_mentions(int code, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    (void)ASK(MPI_Error_string, code, text);
    if (!strstr(text, phrase)) FAIL("\"%s\" lacks \"%s\"", text, phrase);
}

static void a_file_that_cannot_be_opened_is_named_with_the_cause(void) {
    int create = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    CHECK_CLASS(opening("absent", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    check_mentions(opening("absent", MPI_MODE_RDWR), "/absent: No such file");
    CHECK_CLASS(opening("absent/file", create), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(opening(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_CLASS(opening("", create), MPI_ERR_BAD_FILE);
    CHECK_CLASS(opening(PATH, IS_LAST ? MPI_MODE_CREATE | MPI_MODE_RDONLY : create), MPI_ERR_AMODE);
    if (ranks > 1) {
        CHECK_CLASS(opening(PATH, IS_LAST ? MPI_MODE_RDWR : create), MPI_ERR_NOT_SAME);
        CHECK_CLASS(opening(IS_LAST ? "other" : PATH, create), MPI_ERR_NO_SUCH_FILE);
    }
    /* The failures have left no file behind. */
    MPI_File file = fresh_file(MPI_INFO_NULL);
    CHECK_CLASS(opening(PATH, create | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    OK(MPI_File_close(&file));
}

static void the_mode_forbids_the_other_direction(void) {
    MPI_File reading, writing, file = fresh_file(MPI_INFO_NULL);
    int value = 0;
    OK(MPI_File_open(WORLD, PATH, MPI_MODE_RDONLY, MPI_INFO_NULL, &reading));
    OK(MPI_File_open(WORLD, PATH, MPI_MODE_WRONLY, MPI_INFO_NULL, &writing));
    CHECK_CLASS(MPI_File_write(reading, &value, 1, MPI_INT, NO_STATUS), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_write_all(reading, &value, 1, MPI_INT, NO_STATUS), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_set_size(reading, 9), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_read_ordered(writing, &value, 1, MPI_INT, NO_STATUS), MPI_ERR_ACCESS);
    check_contents("", 0);
    OK(MPI_File_close(&reading));
    OK(MPI_File_close(&writing));
    OK(MPI_File_close(&file));
}

/* The outcome of a nonblocking collective write, whichever call reports it. */
static int started_write(MPI_File file, const void *values, int count) {
    MPI_Request request;
    int code = MPI_File_iwrite_at_all(file, 0, values, count, MPI_INT, &request);
    return code == MPI_SUCCESS ? MPI_Wait(&request, NO_STATUS) : code;
}

static void one_ranks_wrong_argument_fails_the_call_on_all(void) {
    MPI_File file = fresh_file(MPI_INFO_NULL);
    MPI_Datatype backwards;
    int count = IS_LAST ? -1 : 1, offset = IS_LAST ? -1 : 0;
    for (int is_atomic = 0; is_atomic < 2; is_atomic++) {
        OK(MPI_File_set_atomicity(file, is_atomic));
        CHECK_CLASS(MPI_File_write_all(file, &rank, count, MPI_INT, NO_STATUS), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_File_write_ordered(file, &rank, count, MPI_INT, NO_STATUS), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_File_write_all_begin(file, &rank, count, MPI_INT), MPI_ERR_COUNT);
        CHECK_CLASS(started_write(file, &rank, count), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_File_write_at_all(file, offset, &rank, 1, MPI_INT, NO_STATUS), MPI_ERR_ARG);
    }
    CHECK_CLASS(MPI_File_write_all_end(file, &rank, NO_STATUS), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_set_size(file, offset), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_seek_shared(file, 0, IS_LAST ? -5 : MPI_SEEK_SET), MPI_ERR_ARG);
    if (ranks > 1) CHECK_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);

    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &backwards);
#define VIEW(start, type, name) MPI_File_set_view(file, start, MPI_INT, type, name, MPI_INFO_NULL)
    CHECK_CLASS(VIEW(0, IS_LAST ? backwards : MPI_INT, "native"), MPI_ERR_TYPE);
    MPI_Type_commit(&backwards);
    CHECK_CLASS(VIEW(0, IS_LAST ? backwards : MPI_INT, "native"), MPI_ERR_IO);
    CHECK_CLASS(VIEW(0, IS_LAST ? MPI_SHORT : MPI_INT, "native"), MPI_ERR_TYPE);
    CHECK_CLASS(VIEW(0, MPI_INT, IS_LAST ? "runes" : "native"), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_CLASS(VIEW(offset, MPI_INT, "native"), MPI_ERR_ARG);
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_at_all(file, 1, "x", IS_LAST, MPI_CHAR, NO_STATUS));
    check_contents("\0x", 2);
    OK(MPI_File_close(&file));
    MPI_Type_free(&backwards);
}

static void a_full_device_is_reported_even_to_ranks_that_write_nothing(void) {
    MPI_File file;
    OK(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK_CLASS(MPI_File_write(file, &rank, 1, MPI_INT, NO_STATUS), MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_write_all(file, &rank, IS_LAST, MPI_INT, NO_STATUS), MPI_ERR_NO_SPACE);
    CHECK_CLASS(started_write(file, &rank, IS_LAST), MPI_ERR_NO_SPACE);
    check_mentions(MPI_File_write_ordered(file, &rank, IS_LAST, MPI_INT, NO_STATUS), "/dev/full");
    OK(MPI_File_close(&file));
}

static void an_aggregator_that_fails_halfway_leaves_nobody_waiting(void) {
    enum { EACH = 300000 };
    int *values = allocate(4 * EACH);
    struct rlimit usual;
    MPI_Info info = hint("romio_cb_write", "enable");
    MPI_File file = fresh_file(info);
    view_in_turns(file, "native");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    if (rank == 0) setrlimit(RLIMIT_FSIZE, &(struct rlimit){EACH, usual.rlim_max});
    int code = MPI_File_write_at_all(file, 0, values, EACH, MPI_INT, NO_STATUS);
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK_CLASS(code, MPI_ERR_IO);
    check_mentions(code, "File too large");
    OK(MPI_File_write_at_all(file, 0, values, EACH, MPI_INT, NO_STATUS));
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 4 * EACH * ranks);
    OK(MPI_File_close(&file));
    MPI_Info_free(&info);
    free(values);
}

CASES(CASE(a_file_that_cannot_be_opened_is_named_with_the_cause),
      CASE(the_mode_forbids_the_other_direction), CASE(one_ranks_wrong_argument_fails_the_call_on_all),
      CASE(a_full_device_is_reported_even_to_ranks_that_write_nothing),
      CASE(an_aggregator_that_fails_halfway_leaves_nobody_waiting))
