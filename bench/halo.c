/* A strided halo exchange round a ring of ranks. Each holds a square or a cube of doubles with a layer of ghost
   cells, and swaps two opposite sides with its neighbours as vector datatypes. A size is that of one side. */
#include "measure.h"

static double *cells;
static MPI_Datatype side;
/* How far apart the layers are, in cells, and how many lie between the ghosts. */
static size_t spacing, layers;

static void exchange(int bytes) {
  (void)bytes;
  int below = (rank + size - 1) % size, above = (rank + 1) % size;
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(cells, 1, side, below, 0, MPI_COMM_WORLD, requests);
  MPI_Irecv(cells + (layers + 1) * spacing, 1, side, above, 1, MPI_COMM_WORLD, requests + 1);
  MPI_Isend(cells + layers * spacing, 1, side, above, 0, MPI_COMM_WORLD, requests + 2);
  MPI_Isend(cells + spacing, 1, side, below, 1, MPI_COMM_WORLD, requests + 3);
  MPI_Waitall(4, requests, statuses);
}

static double first_value(int owner, size_t cell) { return owner * 1e9 + cell; }

/* A side is `runs` runs of `length` cells each. */
static void halo_row(const char *stem, int width, int runs, int length) {
  layers = width, spacing = length;
  size_t stride = (layers + 2) * spacing, count = runs * stride;
  cells = malloc(count * sizeof *cells);
  if (!cells) fail("cannot allocate", stem);
  for (size_t cell = 0; cell < count; cell++) cells[cell] = first_value(rank, cell);
  MPI_Type_vector(runs, length, stride, MPI_DOUBLE, &side);
  MPI_Type_commit(&side);

  row(stem, exchange, runs * length * sizeof *cells, 1);

  for (size_t cell = 0; cell < count; cell++) {
    size_t layer = cell % stride / spacing;
    double expected = layer == 0       ? first_value((rank + size - 1) % size, cell + layers * spacing)
                      : layer > layers ? first_value((rank + 1) % size, cell - layers * spacing)
                                       : first_value(rank, cell);
    if (cells[cell] != expected) fail("a cell is wrong", stem);
  }
  MPI_Type_free(&side);
  free(cells);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  halo_row("halo-column", 128, 128, 1);
  halo_row("halo-column", 1024, 1024, 1);
  halo_row("halo-face-of-cells", 128, 128 * 128, 1);
  halo_row("halo-face-of-rows", 128, 128, 128);
  MPI_Finalize();
}
