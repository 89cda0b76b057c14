/* A collective write of interleaved blocks: the ranks own a file's blocks in turn, and each writes 4 MiB
   with one call. A row's size is that of a block.

   The file is in the working folder, and has its full length before the clock starts. It is not synced, so
   the time is the library's and the page cache's, not the device's. Each library keeps its default hints. */
#include "measure.h"
#include <unistd.h>

enum { SHARE = 4 * MIB, WORDS = SHARE / sizeof(int) };
static const int block_sizes[] = {8, 256, 4 * KIB, 64 * KIB};
static char path[64];
static MPI_File file;

/* What the file's word at this place should hold. It differs from row to row. */
static int word_at(size_t place, int block) { return (int)place ^ block << 8; }

static void write_share(int block) {
  (void)block;
  MPI_File_write_at_all(file, 0, out, WORDS, MPI_INT, MPI_STATUS_IGNORE);
}

/* Without MPI, so that a library's reads cannot hide a fault of its writes. */
static void check_file(int block) {
  FILE *written = fopen(path, "rb");
  if (!written) fail("cannot read", path);
  for (size_t part = 0; part < (size_t)size; part++) {
    if (fread(in, SHARE, 1, written) != 1) fail("the file is too short", path);
    for (size_t i = 0; i < WORDS; i++)
      if (((int *)in)[i] != word_at(part * WORDS + i, block)) fail("the file's contents are wrong", path);
  }
  if (fgetc(written) != EOF) fail("the file is too long", path);
  fclose(written);
}

static void interleaved_row(int block) {
  size_t words = block / sizeof(int);
  for (size_t i = 0; i < WORDS; i++) ((int *)out)[i] = word_at((i / words * size + rank) * words + i % words, block);

  MPI_Datatype blocks;
  MPI_Type_vector(SHARE / block, words, size * words, MPI_INT, &blocks);
  MPI_Type_commit(&blocks);
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, (MPI_Offset)rank * block, MPI_INT, blocks, "native", MPI_INFO_NULL);
  write_share(block);
  row("interleaved-write", write_share, block, 1);
  MPI_File_close(&file);
  MPI_Type_free(&blocks);

  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) check_file(block), unlink(path);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  allocate(SHARE);
  snprintf(path, sizeof path, "interleaved-%d", (int)getpid());
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
  for (size_t i = 0; i < sizeof block_sizes / sizeof *block_sizes; i++) interleaved_row(block_sizes[i]);
  MPI_Finalize();
}
