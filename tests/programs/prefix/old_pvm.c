/* Written as PGPVM2's programs were: with no prototypes, and no header for assert, sleep or exit. */
#include "pvm3.h"
#include "pgpvm2.h"

extern int pvm_mytid();

int main(argc, argv)
int argc;
char *argv[];
{
  assert(argc == 2);
  pg_startadmin(argv[1], "", 0);
  pg_tids("y");
  pg_beglab(1);
  sleep(0);
  printf("%s\n", pvm_mytid() > 0 ? "enrolled" : "refused");
  pg_endlab(1);
  pvm_exit();
  exit(0);
}
