/* What the judge needs of PVM's console.
     console spawn COUNT PROGRAM   spawns it, and prints its output until it has ended
     console await NAME            returns once that mailbox has an entry */
#include "common.h"

int main(int argc, char **argv) {
    int tids[16];
    if (argc == 4 && !strcmp(argv[1], "spawn")) {
        int count = atoi(argv[2]);
        /* Real PVM starts a group server at the first call, and tasks that all do so at once complain. */
        pvm_gsize("any");
        pvm_setopt(PvmShowTids, 0);
        pvm_catchout(stdout);
        if (count > 16 || pvm_spawn(argv[3], NULL, PvmTaskDefault, NULL, count, tids) != count) return 1;
    } else if (argc != 3 || pvm_recvinfo(argv[2], 0, PvmMboxWaitForInfo) < 0) {
        return 1;
    }
    return pvm_exit();
}
