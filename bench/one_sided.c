/* One-sided calls from rank 0 to rank 1, each with its flush, under a lock that is held throughout.

     (no argument)  put and get at 8 B, 64 KiB and 1 MiB, and fetch-and-op, on a window from MPI_Win_allocate
     created        the same on windows from MPI_Win_create, of MPI_Alloc_mem's memory and of malloc's
     further        accumulate, compare-and-swap, a column, and whole epochs, on a window from MPI_Win_allocate

   All take two ranks. */
#include "measure.h"

static const int sizes[] = {8, 64 * KIB, MIB};
static MPI_Win window;
static MPI_Datatype column;
static MPI_Group other;

static void put(int bytes) {
  if (rank == 0) MPI_Put(out, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window), MPI_Win_flush(1, window);
}
static void get(int bytes) {
  if (rank == 0) MPI_Get(in, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window), MPI_Win_flush(1, window);
}
static void fetch_and_op(int bytes) {
  (void)bytes;
  if (rank == 0) MPI_Fetch_and_op(out, in, MPI_INT64_T, 1, 0, MPI_SUM, window), MPI_Win_flush(1, window);
}
static void compare_and_swap(int bytes) {
  if (rank == 0) MPI_Compare_and_swap(out, out + bytes, in, MPI_INT64_T, 1, 0, window), MPI_Win_flush(1, window);
}
static void accumulate(int bytes) {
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

static void lock_when_touched(char *memory) {
  memset(memory, 0, MIB);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
}

static void named_row(const char *prefix, const char *stem, void (*step)(int), int bytes) {
  char name[40];
  snprintf(name, sizeof name, "%s%s", prefix, stem);
  row(name, step, bytes, 1);
}

static void basic_rows(const char *prefix, char *memory) {
  lock_when_touched(memory);
  for (int i = 0; i < 3; i++) named_row(prefix, "put", put, sizes[i]);
  for (int i = 0; i < 3; i++) named_row(prefix, "get", get, sizes[i]);
  named_row(prefix, "fetch-and-op", fetch_and_op, 8);
  MPI_Win_unlock_all(window);
}

static void created_rows(const char *prefix, char *memory) {
  if (!memory) fail("cannot allocate", "the window");
  MPI_Win_create(memory, MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  basic_rows(prefix, memory);
  MPI_Win_free(&window);
}

static void further_rows(char *memory) {
  MPI_Group both;
  MPI_Comm_group(MPI_COMM_WORLD, &both);
  MPI_Group_excl(both, 1, &rank, &other);
  MPI_Type_vector(KIB, 1, 16, MPI_DOUBLE, &column), MPI_Type_commit(&column);
  lock_when_touched(memory);
  for (int i = 0; i < 3; i++) row("accumulate", accumulate, sizes[i], 1);
  row("compare-and-swap", compare_and_swap, 8, 1);
  row("put-column", put_column, 8 * KIB, 1);
  MPI_Win_unlock_all(window);
  row("lock-put-unlock", locked_put, 8, 1);
  row("post-put-wait", posted_put, 8, 1);
  MPI_Win_fence(0, window);
  row("put-fence", fenced_put, 8, 1);
  MPI_Type_free(&column), MPI_Group_free(&other), MPI_Group_free(&both);
}

int main(int argc, char **argv) {
  char *memory;
  start(&argc, &argv);
  if (size != 2) fail("these rows need exactly 2 ranks", "one_sided");
  batch_seconds = 0.003;
  allocate(MIB);
  if (argc == 1 || !strcmp(argv[1], "further")) {
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (argc == 1) basic_rows("", memory);
    else further_rows(memory);
    MPI_Win_free(&window);
  } else if (!strcmp(argv[1], "created")) {
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &memory), created_rows("alloc-mem-", memory), MPI_Free_mem(memory);
    memory = aligned_alloc(PAGE, MIB), created_rows("malloc-", memory), free(memory);
  } else fail("no such mode", argv[1]);
  MPI_Finalize();
}
