/* What the programs that check files share. Their file is in the working folder. */
#ifndef FILES_H
#define FILES_H

#include "check.h"

#define PATH "data"
#define NO_STATUS MPI_STATUS_IGNORE
#define OK(call) check_success(call, __FILE__, __LINE__)

/* A file's errors are returned unless the program asks otherwise. */
static inline void check_success(int code, const char *source, int line) {
    char text[MPI_MAX_ERROR_STRING];
    if (code == MPI_SUCCESS) return;
    (void)ASK(MPI_Error_string, code, text);
    fail(source, line, "%s", text);
}

/* A new file, which goes when it is closed. */
static inline MPI_File fresh_file(MPI_Info info) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(WORLD, PATH, mode, info, &file));
    return file;
}

static inline MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static inline MPI_Offset offset_from(int (*ask)(MPI_File, MPI_Offset *), MPI_File file) {
    MPI_Offset offset = -1;
    OK(ask(file, &offset));
    return offset;
}

/* Checks all of the file without MPI, while no rank writes. Collective. */
static inline void check_contents(const void *expected, size_t length) {
    MPI_Barrier(WORLD);
    unsigned char *found = allocate(length + 1);
    FILE *stream = fopen(PATH, "rb");
    CHECK(stream);
    CHECK_EQUAL(fread(found, 1, length + 1, stream), length);
    for (size_t at = 0; at < length; at++) {
        unsigned char wanted = ((const unsigned char *)expected)[at];
        if (found[at] != wanted) FAIL("byte %zu is %#x, not %#x", at, found[at], wanted);
    }
    fclose(stream);
    free(found);
    MPI_Barrier(WORLD);
}

/* Gives this rank every `ranks`th int of the file. */
static inline void view_in_turns(MPI_File file, const char *representation) {
    MPI_Datatype turn;
    MPI_Type_create_resized(MPI_INT, 0, 4 * ranks, &turn);
    MPI_Type_commit(&turn);
    OK(MPI_File_set_view(file, 4 * rank, MPI_INT, turn, representation, MPI_INFO_NULL));
    MPI_Type_free(&turn);
}

#endif
