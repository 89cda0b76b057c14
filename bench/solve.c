/* A whole application: ScaLAPACK's pdgesv solves a dense system of 1,000 equations, in blocks of 32, on one
   row of ranks and on one column. In a column every pivot is searched for and swapped through MPI.

   Each figure is the median of 7 solves, after one to warm up. Every solution's residual is checked. */
#include <float.h>
#include <math.h>
#include <stdint.h>

#include "measure.h"

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
void Cblacs_gridexit(int context);
int numroc_(const int *count, const int *block, const int *place, const int *first, const int *places);
void descinit_(int *descriptor, const int *rows, const int *columns, const int *row_block, const int *column_block,
               const int *first_row, const int *first_column, const int *context, const int *stride, int *info);
void pdgesv_(const int *order, const int *sides, double *a, const int *a_row, const int *a_column, const int *a_layout,
             int *pivots, double *b, const int *b_row, const int *b_column, const int *b_layout, int *info);

enum { ORDER = 1000, BLOCK = 32, SOLVES = 7 };
static const int order = ORDER, block = BLOCK, zero = 0, one = 1;

/* An element between -0.5 and 0.5 that depends only on its place. Column ORDER is the right-hand side. */
static double element(int row, int column) {
  uint64_t mixed = ((uint64_t)column * ORDER + row + 1) * 0x9e3779b97f4a7c15u;
  mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93u;
  return (double)((mixed ^ mixed >> 32) & 0xffffffffu) / 0x1p32 - 0.5;
}

static int global_index(int local, int place, int places) {
  return (local / BLOCK * places + place) * BLOCK + local % BLOCK;
}

/* |Ax - b| must be small beside the rounding that the norms of A and x allow. */
static void check_residual(const double *x, const char *name) {
  double residual = 0, a_norm = 0, x_norm = 0;
  for (int row = 0; row < ORDER; row++) {
    double sum = -element(row, ORDER), magnitude = 0;
    for (int column = 0; column < ORDER; column++) {
      double value = element(row, column);
      sum += value * x[column], magnitude += fabs(value);
    }
    if (!(fabs(sum) <= residual)) residual = isnan(sum) ? INFINITY : fabs(sum);
    if (magnitude > a_norm) a_norm = magnitude;
    if (fabs(x[row]) > x_norm) x_norm = fabs(x[row]);
  }
  if (!(residual < a_norm * x_norm * ORDER * DBL_EPSILON)) fail("the solution is wrong", name);
}

static void solve_on_grid(const char *name, int rows, int columns) {
  static double b[ORDER], own_part[ORDER], x[ORDER];
  static int pivots[ORDER + BLOCK];
  int context, row, column, a_layout[9], b_layout[9], info;
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", rows, columns);
  Cblacs_gridinfo(context, &rows, &columns, &row, &column);
  int height = numroc_(&order, &block, &row, &zero, &rows), width = numroc_(&order, &block, &column, &zero, &columns);
  descinit_(a_layout, &order, &order, &block, &block, &zero, &zero, &context, &height, &info);
  descinit_(b_layout, &order, &one, &block, &block, &zero, &zero, &context, &height, &info);
  double *a = (void *)in, times[1 + SOLVES];

  for (int solve = 0; solve <= SOLVES; solve++) {
    for (int j = 0; j < width; j++)
      for (int i = 0; i < height; i++)
        a[j * height + i] = element(global_index(i, row, rows), global_index(j, column, columns));
    for (int i = 0; i < height; i++) b[i] = element(global_index(i, row, rows), ORDER);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    pdgesv_(&order, &one, a, &one, &one, a_layout, pivots, b, &one, &one, b_layout, &info);
    MPI_Barrier(MPI_COMM_WORLD);
    times[solve] = (MPI_Wtime() - began) * 1e6;
    if (info != 0) fail("pdgesv failed", name);

    memset(own_part, 0, sizeof own_part);
    for (int i = 0; column == 0 && i < height; i++) own_part[global_index(i, row, rows)] = b[i];
    MPI_Reduce(own_part, x, ORDER, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) check_residual(x, name);
  }
  qsort(times + 1, SOLVES, sizeof *times, ascending);
  if (rank == 0) printf("%s %.1f\n", name, times[1 + SOLVES / 2]);
  Cblacs_gridexit(context);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  allocate(8 * MIB);
  solve_on_grid("scalapack-solve-row", 1, size);
  solve_on_grid("scalapack-solve-column", size, 1);
  MPI_Finalize();
}
