/* Six tasks at once, on the processors that the argument allows. The last child is not recorded.
 * Messages that share a tag are taken in the opposite order to their sending, and each has a size of its own. */
#include "pvm3.h"
#include "pgpvm2.h"

enum { CHILDREN = 5, TAG = 1, TURN = 2 };

static void send_bytes(int tid, int tag, int count) {
  static char bytes[1000];
  pvm_initsend(PvmDataRaw);
  pvm_pkbyte(bytes, count, 1);
  pvm_send(tid, tag);
}

static void child(void) {
  int *tids, place = 0, parent = pvm_parent();
  pvm_siblings(&tids);
  while (tids[place] != pvm_mytid()) place++;
  pg_tids(place < CHILDREN - 1 ? "y" : "n");
  pvm_joingroup("crowd");
  pvm_barrier("crowd", CHILDREN);
  pg_beglab(7);
  if (place > 0) pvm_recv(tids[place - 1], TURN);
  send_bytes(parent, TAG, 100 + 16 * place);
  if (place < CHILDREN - 1) send_bytes(tids[place + 1], TURN, 300 + 16 * place);
  pvm_recv(parent, TAG);
  pg_endlab(7);
  pvm_barrier("crowd", CHILDREN);
}

int main(int argc, char **argv) {
  if (argc == 1) {
    child();
  } else {
    int tids[CHILDREN];
    pg_startadmin("crowd.trace", "", atoi(argv[1]));
    pg_tids("y");
    if (pvm_spawn(argv[0], NULL, PvmTaskDefault, "", CHILDREN, tids) != CHILDREN) return 1;
    for (int place = CHILDREN - 1; place >= 0; place--) pvm_recv(tids[place], TAG);
    for (int place = 0; place < CHILDREN; place++) send_bytes(tids[place], TAG, 500 + 16 * place);
  }
  pvm_exit();
}
