/* Counts the primes in the range that parent.c sends. */
#include "pvm3.h"
#include "pgpvm2.h"
#include "tags.h"

static int is_prime(int number)
{
    int divisor;

    for (divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return 0;
    return number > 1;
}

int main(void)
{
    int parent, range[2], count = 0, number;

    pg_tids("y");
    parent = pvm_parent();
    if (parent < 0) {
        fprintf(stderr, "child: run parent, which spawns this\n");
        return 1;
    }
    pvm_initsend(PvmDataDefault);
    pvm_send(parent, READY);
    pvm_recv(parent, WORK);
    pvm_upkint(range, 2, 1);

    pg_beglab(COUNTING);
    for (number = range[0]; number < range[1]; number++)
        count += is_prime(number);
    pg_endlab(COUNTING);

    pvm_initsend(PvmDataDefault);
    pvm_pkint(&count, 1, 1);
    pvm_send(parent, RESULT);
    pvm_exit();
    return 0;
}
