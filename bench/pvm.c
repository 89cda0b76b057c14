/* PVM's round trips, a barrier and a spawn, with direct routing. It prints "name microseconds" lines, and each
   figure is the median of 7 timed batches, after a warm-up. With a host's name, its partner is there. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <pvm3.h>

enum { TAG_ORDER = 1, TAG_DATA, LARGE = (1 << 20) / sizeof(double), MEMBERS = 4 };
/* The first two are the encodings' own numbers. */
enum work { DEFAULT, RAW, PSEND, BARRIER, SPAWN, END };

static const double BATCH_SECONDS = 0.02;
static char own_path[PATH_MAX];
static double out[LARGE], in[LARGE];
static int partners[MEMBERS - 1];

static void check(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "benchmark: %s failed\n", what);
  exit(2);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void put(int tid, enum work work, double *data, int count) {
  if (work == PSEND) {
    check(pvm_psend(tid, TAG_DATA, data, count, PVM_DOUBLE) >= 0, "pvm_psend");
    return;
  }
  pvm_initsend(work);
  pvm_pkdouble(data, count, 1);
  check(pvm_send(tid, TAG_DATA) >= 0, "pvm_send");
}

static void get(int tid, enum work work, int count) {
  int source, tag, length;
  if (work == PSEND) check(pvm_precv(tid, TAG_DATA, in, count, PVM_DOUBLE, &source, &tag, &length) >= 0, "pvm_precv");
  else check(pvm_recv(tid, TAG_DATA) > 0 && pvm_upkdouble(in, count, 1) >= 0, "pvm_recv");
}

static void spawn(char *part, char *host, int count, int *tids) {
  check(pvm_spawn(own_path, (char *[]){part, NULL}, PvmTaskHost, host, count, tids) == count, "pvm_spawn");
}

static void step(enum work work, int count) {
  if (work == BARRIER) {
    check(pvm_barrier("all", MEMBERS) >= 0, "pvm_barrier");
  } else if (work == SPAWN) {
    int child;
    spawn("brief", ".", 1, &child);
    get(child, RAW, 1);
  } else {
    put(partners[0], work, out, count);
    get(partners[0], work, count);
  }
}

static void order(int tasks, enum work work, int count, int repeats) {
  pvm_initsend(PvmDataDefault);
  pvm_pkint((int[]){work, count, repeats}, 3, 1);
  for (int i = 0; i < tasks; i++) pvm_send(partners[i], TAG_ORDER);
}

static void serve(int parent) {
  for (int words[3]; pvm_recv(parent, TAG_ORDER) > 0 && pvm_upkint(words, 3, 1) >= 0 && words[0] != END;) {
    if (words[0] == BARRIER && pvm_getinst("all", pvm_mytid()) < 0) pvm_joingroup("all");
    for (int i = 0; i < words[2]; i++) {
      if (words[0] == BARRIER) {
        step(BARRIER, 0);
      } else {
        get(parent, words[0], words[1]);
        put(parent, words[0], in, words[1]);
      }
    }
  }
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `tasks` of the partners take part. The batch grows until it lasts BATCH_SECONDS. */
static void row(const char *name, int tasks, enum work work, int count) {
  double times[7];
  int repeats = 1;
  memset(in, 0, sizeof in);
  for (int batch = -1; batch < 7;) {
    /* One step more, untimed, so that the partners are awake and have their route. */
    order(tasks, work, count, repeats + 1);
    step(work, count);
    double began = now();
    for (int i = 0; i < repeats; i++) step(work, count);
    double took = now() - began;
    if (batch >= 0) times[batch++] = took / repeats * 1e6;
    else if (took < BATCH_SECONDS) repeats *= 2;
    else batch = 0;
  }
  check(!memcmp(in, out, count * sizeof *in), name);
  qsort(times, 7, sizeof *times, ascending);
  printf("%s %.4f\n", name, times[3]);
}

static void lead(char *host) {
  for (int i = 0; i < LARGE; i++) out[i] = i + 0.5;
  spawn("partner", host ? host : ".", 1, partners);
  row("default-8B", 1, DEFAULT, 1);
  row("raw-8B", 1, RAW, 1);
  row("psend-8B", 1, PSEND, 1);
  row("default-1MiB", 1, DEFAULT, LARGE);
  row("raw-1MiB", 1, RAW, LARGE);
  row("psend-1MiB", 1, PSEND, LARGE);
  if (host) {
    order(1, END, 0, 0);
    return;
  }
  pvm_joingroup("all");
  spawn("partner", ".", MEMBERS - 2, partners + 1);
  row("barrier", MEMBERS - 1, BARRIER, 0);
  order(MEMBERS - 1, END, 0, 0);
  row("spawn", 0, SPAWN, 0);
}

int main(int argc, char **argv) {
  check(realpath(argv[0], own_path) && pvm_mytid() > 0, "enrolling");
  pvm_setopt(PvmRoute, PvmRouteDirect);
  int parent = pvm_parent();
  if (parent < 0) lead(argc > 1 ? argv[1] : NULL);
  else if (!strcmp(argv[1], "partner")) serve(parent);
  else pvm_setopt(PvmRoute, PvmAllowDirect), put(parent, RAW, out, 1);
  return pvm_exit();
}
