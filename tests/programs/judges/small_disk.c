/* Writes in a folder that is too small, or read-only. The argument names the case. */
#include "../mpi/files.h"

static void full(void) {
    enum { EACH = 1 << 18 };
    void *values = allocate(4 * EACH);
    MPI_File file = fresh_file(MPI_INFO_NULL);
    view_in_turns(file, "native");
    CHECK_CLASS(MPI_File_write_at_all(file, 0, values, EACH, MPI_INT, NO_STATUS), MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_preallocate(file, 4 * EACH), MPI_ERR_NO_SPACE);
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_at_all(file, 0, values, 100, MPI_INT, NO_STATUS));
    OK(MPI_File_close(&file));
    free(values);
}

static void read_only(void) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    CHECK_CLASS(MPI_File_open(WORLD, PATH, mode, MPI_INFO_NULL, &file), MPI_ERR_READ_ONLY);
}

CASES(CASE(full), CASE(read_only))
