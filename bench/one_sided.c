/* One-sided calls from rank 0 to rank 1, each with its flush, under a lock that is held throughout.

     (no argument)  put and get at 8 B, 64 KiB and 1 MiB, and fetch-and-op, on a window from MPI_Win_allocate
     created        the same on windows from MPI_Win_create, of MPI_Alloc_mem's memory and of malloc's
     further        accumulate, compare-and-swap, a column, and whole epochs, on a window from MPI_Win_allocate

   All take two ranks. Rank 1 waits inside MPI, so a library that needs its help gets it. Every row checks its data. */
#include "measure.h"
#include <stdint.h>

enum { COLUMN_STRIDE = 16 };
static const int sizes[] = {8, 64 * KIB, MIB};
static MPI_Win window;
static MPI_Datatype column;
static MPI_Group other;
static char *exposed;
/* Of the steps that add or swap, since the row began. */
static int64_t steps;

static void put(int bytes) {
  if (rank == 0) MPI_Put(out, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window), MPI_Win_flush(1, window);
}
static void get(int bytes) {
  if (rank == 0) MPI_Get(in, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window), MPI_Win_flush(1, window);
}
static void fetch_and_op(int bytes) {
  static const int64_t one = 1;
  (void)bytes, steps++;
  if (rank == 0) MPI_Fetch_and_op(&one, in, MPI_INT64_T, 1, 0, MPI_SUM, window), MPI_Win_flush(1, window);
}
static void compare_and_swap(int bytes) {
  int64_t expected = steps++;
  (void)bytes;
  if (rank == 0) MPI_Compare_and_swap(&steps, &expected, in, MPI_INT64_T, 1, 0, window), MPI_Win_flush(1, window);
}
static void accumulate(int bytes) {
  steps++;
  if (rank != 0) return;
  MPI_Accumulate(out, bytes / 8, MPI_DOUBLE, 1, 0, bytes / 8, MPI_DOUBLE, MPI_SUM, window);
  MPI_Win_flush(1, window);
}
static void put_column(int bytes) {
  if (rank == 0) MPI_Put(out, bytes / 8, MPI_DOUBLE, 1, 0, 1, column, window), MPI_Win_flush(1, window);
}
static void put_to_other(int bytes) { MPI_Put(out, bytes, MPI_BYTE, 1 - rank, 0, bytes, MPI_BYTE, window); }
static void locked_put(int bytes) {
  if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), put_to_other(bytes), MPI_Win_unlock(1, window);
}
static void fenced_put(int bytes) { put_to_other(bytes), MPI_Win_fence(0, window); }
static void posted_put(int bytes) {
  MPI_Win_post(other, 0, window), MPI_Win_start(other, 0, window);
  put_to_other(bytes);
  MPI_Win_complete(window), MPI_Win_wait(window);
}

/* Whether the data is as it should be after a row. Both ranks have the same in `out`. */
static int was_put(int bytes) { return rank == 0 || !memcmp(exposed, out, bytes); }
static int was_got(int bytes) { return rank == 1 || !memcmp(in, out, bytes); }
static int was_counted(int bytes) {
  (void)bytes;
  return rank == 0 ? *(int64_t *)in == steps - 1 : *(int64_t *)exposed == steps;
}
static int was_summed(int bytes) {
  for (int i = 0; rank == 1 && i < bytes / 8; i++)
    if (((double *)(void *)exposed)[i] != (double)steps * (i + 1)) return 0;
  return 1;
}
static int was_spread(int bytes) {
  for (int i = 0; rank == 1 && i < bytes / 8; i++)
    if (((double *)(void *)exposed)[i * COLUMN_STRIDE] != i + 1) return 0;
  return 1;
}

static void lock_own(void) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window); }

static void checked_row(const char *prefix, const char *stem, void (*step)(int), int bytes, int (*is_right)(int)) {
  char name[40];
  snprintf(name, sizeof name, "%s%s", prefix, stem);
  steps = 0, memset(in, 0, MIB);
  lock_own();
  if (step == get) memcpy(exposed, out, MIB);
  else memset(exposed, 0, MIB);
  MPI_Win_unlock(rank, window);
  MPI_Barrier(MPI_COMM_WORLD);

  int holds_lock = step != locked_put && step != posted_put && step != fenced_put;
  if (holds_lock) MPI_Win_lock_all(0, window);
  if (step == fenced_put) MPI_Win_fence(0, window);
  row(name, step, bytes, 1);
  if (step == fenced_put) MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  if (holds_lock) MPI_Win_unlock_all(window);

  MPI_Barrier(MPI_COMM_WORLD);
  lock_own();
  if (!is_right(bytes)) fail("the data is wrong", name);
  MPI_Win_unlock(rank, window);
}

static void basic_rows(const char *prefix) {
  for (int i = 0; i < 3; i++) checked_row(prefix, "put", put, sizes[i], was_put);
  for (int i = 0; i < 3; i++) checked_row(prefix, "get", get, sizes[i], was_got);
  checked_row(prefix, "fetch-and-op", fetch_and_op, 8, was_counted);
}

static void created_rows(const char *prefix) {
  if (!exposed) fail("cannot allocate", "the window");
  MPI_Win_create(exposed, MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  basic_rows(prefix);
  MPI_Win_free(&window);
}

static void further_rows(void) {
  MPI_Group both;
  MPI_Comm_group(MPI_COMM_WORLD, &both);
  MPI_Group_excl(both, 1, &rank, &other);
  MPI_Type_vector(KIB, 1, COLUMN_STRIDE, MPI_DOUBLE, &column), MPI_Type_commit(&column);
  for (int i = 0; i < 3; i++) checked_row("", "accumulate", accumulate, sizes[i], was_summed);
  checked_row("", "compare-and-swap", compare_and_swap, 8, was_counted);
  checked_row("", "put-column", put_column, 8 * KIB, was_spread);
  checked_row("", "lock-put-unlock", locked_put, 8, was_put);
  checked_row("", "post-put-wait", posted_put, 8, was_put);
  checked_row("", "put-fence", fenced_put, 8, was_put);
  MPI_Type_free(&column), MPI_Group_free(&other), MPI_Group_free(&both);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  if (size != 2) fail("these rows need exactly 2 ranks", "one_sided");
  batch_seconds = 0.003;
  allocate(MIB);
  for (int i = 0; i < MIB / 8; i++) ((double *)(void *)out)[i] = i + 1;
  if (argc == 1 || !strcmp(argv[1], "further")) {
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    if (argc == 1) basic_rows("");
    else further_rows();
    MPI_Win_free(&window);
  } else if (!strcmp(argv[1], "created")) {
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &exposed), created_rows("alloc-mem-"), MPI_Free_mem(exposed);
    exposed = aligned_alloc(PAGE, MIB), created_rows("malloc-"), free(exposed);
  } else fail("no such mode", argv[1]);
  MPI_Finalize();
}
