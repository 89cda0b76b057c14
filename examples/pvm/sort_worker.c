/* Sorts the numbers that sort_master.c sends. */
#include <stdlib.h>

#include "pvm3.h"
#include "pgpvm2.h"
#include "tags.h"

static int compare(const void *one, const void *other)
{
    int first = *(const int *)one, second = *(const int *)other;

    return (first > second) - (first < second);
}

int main(void)
{
    int master, count, *numbers;

    pg_tids("y");
    master = pvm_parent();
    if (master < 0) {
        fprintf(stderr, "sort_worker: run sort_master, which spawns this\n");
        return 1;
    }

    pg_beglab(RECEIVING);
    pvm_recv(master, WORK);
    pvm_upkint(&count, 1, 1);
    numbers = malloc(count * sizeof *numbers);
    if (!numbers) {
        fprintf(stderr, "sort_worker: out of memory\n");
        return 1;
    }
    pvm_upkint(numbers, count, 1);
    pg_endlab(RECEIVING);

    pg_beglab(SORTING);
    qsort(numbers, count, sizeof *numbers, compare);
    pg_endlab(SORTING);

    pvm_initsend(PvmDataDefault);
    pvm_pkint(numbers, count, 1);
    pvm_send(master, RESULT);
    free(numbers);
    pvm_exit();
    return 0;
}
