/* Operations that reach one MPI call at different depths, on a stack that ends just above the program's frame. */
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 64 << 10 };

static hpf_array numbers;

static void work(void) {
    static int32_t sum;
    for (int turn = 0; turn < 2; turn++) {
        hpf_free(hpf_like(numbers, HPF_INT8));
        hpf_free(hpf_sort_up(numbers, 0));
        hpf_reduce(HPF_SUM, numbers, NULL, &sum);
        hpf_free(hpf_cshift(numbers, 1, 0));
        hpf_assign(numbers, numbers);
    }
}

int main(void) {
    static ucontext_t outside, inside;
    numbers = vector(MPI_COMM_WORLD, HPF_INT32, HPF_BLOCK, 6, NULL);
    char *stack = mmap(NULL, STACK_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(stack + STACK_BYTES, GUARD_BYTES, PROT_NONE) && !getcontext(&inside));
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    inside.uc_link = &outside;
    makecontext(&inside, work, 0);
    CHECK(!swapcontext(&outside, &inside));
    puts("passed");
    return 0;
}
