/* Deals numbers out to workers, and merges what they have sorted. In the viewer's Utilisation,
 * the count of task 5 says how many sort at once.
 *
 *     sort_master 2000000 4 sort.trace && PGSORT sort.trace && PG sort.trace.trf */
#include <stdio.h>
#include <stdlib.h>

#include "pvm3.h"
#include "pgpvm2.h"
#include "tags.h"

#define MOST_WORKERS 64
#define MOST_NUMBERS 100000000

/* What is left of one worker's numbers. */
struct part {
    int *next, *end;
};

static void fail(const char *reason)
{
    fprintf(stderr, "sort_master: %s\n", reason);
    exit(1);
}

/* Takes the least number that any part has left. One must have some. */
static int take_least(struct part *parts, int count)
{
    int least = 0, i;

    for (i = 1; i < count; i++) {
        int is_spent = parts[least].next == parts[least].end;

        if (parts[i].next < parts[i].end && (is_spent || *parts[i].next < *parts[least].next))
            least = i;
    }
    return *parts[least].next++;
}

int main(int argc, char **argv)
{
    int count = argc > 2 ? atoi(argv[1]) : 0, workers = argc > 2 ? atoi(argv[2]) : 0;
    int tids[MOST_WORKERS], *numbers, previous = 0, i;
    struct part parts[MOST_WORKERS];
    long long balance = 0;

    if (workers < 1 || workers > MOST_WORKERS || count < workers || count > MOST_NUMBERS)
        fail("give how many numbers, from 1 to 64 workers, and perhaps the trace's file");
    numbers = malloc(count * sizeof *numbers);
    if (!numbers)
        fail("out of memory");
    for (i = 0; i < count; i++)
        balance += numbers[i] = rand();

    pg_startadmin(argc > 3 ? argv[3] : "", "", workers + 1);
    pg_tids("y");
    if (pvm_spawn("sort_worker", NULL, PvmTaskDefault, "", workers, tids) != workers) {
        pvm_halt();
        fail("cannot spawn the workers");
    }

    pg_beglab(DEALING);
    for (i = 0; i < workers; i++) {
        int length;

        parts[i].next = numbers + (long long)count * i / workers;
        parts[i].end = numbers + (long long)count * (i + 1) / workers;
        length = parts[i].end - parts[i].next;
        pvm_initsend(PvmDataDefault);
        pvm_pkint(&length, 1, 1);
        pvm_pkint(parts[i].next, length, 1);
        pvm_send(tids[i], WORK);
    }
    pg_endlab(DEALING);

    pg_beglab(COLLECTING);
    for (i = 0; i < workers; i++) {
        pvm_recv(tids[i], RESULT);
        pvm_upkint(parts[i].next, parts[i].end - parts[i].next, 1);
    }
    pg_endlab(COLLECTING);

    pg_beglab(MERGING);
    for (i = 0; i < count; i++) {
        int number = take_least(parts, workers);

        if (number < previous)
            fail("the numbers are out of order");
        balance -= previous = number;
    }
    pg_endlab(MERGING);

    if (balance != 0)
        fail("these are not the numbers that were dealt");
    printf("%d numbers sorted by %d workers\n", count, workers);
    free(numbers);
    pvm_exit();
    return 0;
}
