/* Counts primes with two waves of eight children. Its 17 tasks show on nine processors.
 *
 *     parent primes.trace && PGSORT primes.trace && PG primes.trace.trf */
#include <stdio.h>
#include <stdlib.h>

#include "pvm3.h"
#include "pgpvm2.h"
#include "tags.h"

#define WAVES 2
#define CHILDREN 8
#define NUMBERS_EACH 62500

static int run_wave(int first)
{
    int tids[CHILDREN], total = 0, i;

    if (pvm_spawn("child", NULL, PvmTaskDefault, "", CHILDREN, tids) != CHILDREN) {
        fprintf(stderr, "parent: cannot spawn %d children\n", CHILDREN);
        pvm_halt();
        exit(1);
    }
    pvm_notify(PvmTaskExit, GONE, CHILDREN, tids);
    /* They start together, however long each takes to come up. */
    for (i = 0; i < CHILDREN; i++)
        pvm_recv(-1, READY);

    for (i = 0; i < CHILDREN; i++) {
        int range[2];

        range[0] = first + i * NUMBERS_EACH;
        range[1] = range[0] + NUMBERS_EACH;
        pvm_initsend(PvmDataDefault);
        pvm_pkint(range, 2, 1);
        pvm_send(tids[i], WORK);
    }
    for (i = 0; i < CHILDREN; i++) {
        int count;

        pvm_recv(-1, RESULT);
        pvm_upkint(&count, 1, 1);
        total += count;
    }
    /* The next wave needs their processors. */
    for (i = 0; i < CHILDREN; i++)
        pvm_recv(-1, GONE);
    return total;
}

int main(int argc, char **argv)
{
    int total = 0, wave;

    pg_startadmin(argc > 1 ? argv[1] : "", "", CHILDREN + 1);
    pg_tids("y");
    for (wave = 0; wave < WAVES; wave++) {
        pg_beglab(WAVE);
        total += run_wave(wave * CHILDREN * NUMBERS_EACH);
        pg_endlab(WAVE);
    }
    printf("%d primes below %d\n", total, WAVES * CHILDREN * NUMBERS_EACH);
    pvm_exit();
    return 0;
}
