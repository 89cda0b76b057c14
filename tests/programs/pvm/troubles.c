/* Tasks that hang, crash or only seem to. The first argument names the scene. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pvm3.h>

static char **arguments;
static int parent, children[2];
static sigjmp_buf way_out;

static void spawn(int count) {
    if (parent < 0 && pvm_spawn(arguments[0], arguments + 1, PvmTaskDefault, "", count, children) != count) exit(3);
}

static void tell(int tid, int tag) {
    pvm_initsend(PvmDataDefault);
    pvm_send(tid, tag);
}

/* Longer than it takes to find a deadlock. */
static void linger(void) { usleep(1500000); }

static void wrong_tag(void) {
    spawn(1);
    if (parent < 0) pvm_recv(children[0], 7); /* for seven */
    tell(parent, 8);
    exit(pvm_recv(-1, -1)); /* for anything */
}

static void wrong_context(void) {
    spawn(1);
    if (parent < 0) pvm_recv(-1, 7);
    pvm_setcontext(pvm_newcontext());
    tell(parent, 7);
    pvm_recv(-1, -1);
}

static void absentee(void) {
    pvm_joingroup("all");
    spawn(2);
    if (pvm_getinst("all", pvm_mytid()) < 2) pvm_barrier("all", 3); /* the barrier */
    pvm_recv(parent, 5);
}

static void crash(void) {
    spawn(1);
    if (parent > 0) raise(SIGSEGV); /* the crash */
    pvm_recv(children[0], 1);
}

static void left_behind(void) {
    spawn(2);
    if (parent > 0) exit(pvm_recv(parent, 5)); /* for orders */
}

static void survivor(void) {
    spawn(2);
    if (parent > 0) abort();
    pvm_notify(PvmTaskExit, 1, 2, children);
    pvm_recv(-1, 1), pvm_recv(-1, 1);
}

static void late_killer(void) {
    spawn(2);
    int *siblings;
    if (parent > 0 && pvm_siblings(&siblings) == 2) pvm_recv(siblings[siblings[0] == pvm_mytid()], 1);
    linger();
    pvm_kill(children[0]), pvm_kill(children[1]);
}

static void give_up(int signal_number) { siglongjmp(way_out, signal_number); }

static void timer(void) {
    signal(SIGALRM, give_up);
    alarm(2);
    if (!sigsetjmp(way_out, 1)) pvm_recv(-1, -1);
}

static void forked(void) {
    int first = pvm_mytid();
    if (fork() > 0) {
        pvm_recv(-1, 1);
        return;
    }
    linger();
    if (pvm_mytid() != first) tell(first, 1);
    exit(0);
}

static void server(void) {
    pvm_joingroup("server");
    pvm_recv(-1, 1);
}

static void client(void) {
    while (pvm_gettid("server", 0) < 0) usleep(1000);
    tell(pvm_gettid("server", 0), 1);
}

static void answer(int signal_number) {
    tell(parent, signal_number);
    exit(pvm_exit());
}

static void handler(void) {
    spawn(1);
    if (parent > 0) {
        signal(SIGUSR1, answer);
        tell(parent, 0);
        pvm_recv(-1, -1);
    }
    pvm_recv(-1, 0);
    linger();
    pvm_sendsig(children[0], SIGUSR1);
    pvm_recv(-1, SIGUSR1);
}

static void reader(void) {
    spawn(2);
    if (parent > 0) exit(pvm_recv(parent, 2) < 0); /* for the line */
    puts("reading"), fflush(stdout);
    if (getchar() == EOF) exit(4); /* the read */
    pvm_initsend(PvmDataRaw);
    pvm_mcast(children, 2, 2);
}

static void slow_child(void) {
    double values[100] = {0};
    pvm_joingroup("both");
    spawn(1);
    pvm_barrier("both", 2);
    if (parent > 0) usleep(300000);
    if (parent > 0) pvm_psend(parent, 3, values, 100, PVM_DOUBLE); /* the late send */
    if (parent < 0 && pvm_recv(-1, 3) < 0) exit(3);                /* the long wait */
}

static void orphan(void) {
    int count = 0;
    struct pvmtaskinfo *tasks;
    int first = pvm_mytid();
    if (fork() == 0) {
        if (fork() > 0) _exit(0);
        pvm_mytid();
        linger();
        tell(first, 1);
        exit(0);
    }
    wait(NULL);
    while (count < 2) pvm_tasks(0, &count, &tasks);
    pvm_recv(-1, 1);
}

static void ask_status(int signal_number) {
    int status = pvm_pstat(pvm_mytid());
    if (status != PvmOk && status != PvmAlready) _exit(signal_number);
}

static void ticking(void) {
    if (parent > 0) return;
    pvm_setopt(PvmAutoErr, 0);
    signal(SIGALRM, ask_status);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
    for (int round = 0; round < 10; round++) spawn(1);
    signal(SIGALRM, SIG_IGN);
}

static void kill_child(int signal_number) {
    if (pvm_sendsig(children[0], signal_number) != PvmOk) _exit(5);
}

static void polling(void) {
    spawn(1);
    if (parent > 0) pause();
    pvm_notify(PvmTaskExit, 1, 1, children);
    signal(SIGALRM, kill_child);
    ualarm(20000, 0);
    while (pvm_nrecv(-1, 1) == 0) {}
}

static void chatter(void) {
    if (parent < 0) pvm_catchout(stdout);
    spawn(1);
    for (int line = 0; parent > 0 && line < 100000; line++) printf("line %d\n", line);
    if (parent < 0) linger();
    exit(0);
}

static volatile sig_atomic_t is_interrupted;

static void take_note(int signal_number) { is_interrupted = signal_number; }

static void checkpoint(void) {
    spawn(1);
    if (parent > 0) {
        pvm_recv(parent, 1);
        tell(parent, 2);
        return;
    }
    signal(SIGINT, take_note);
    puts("working"), fflush(stdout);
    while (!is_interrupted) usleep(1000);
    usleep(300000);
    tell(children[0], 1);
    pvm_recv(children[0], 2);
}

int main(int count, char **words) {
#define SCENE(name) {#name, name}
    const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(wrong_tag), SCENE(wrong_context), SCENE(absentee), SCENE(crash),  SCENE(left_behind),
                  SCENE(survivor),  SCENE(late_killer),   SCENE(timer),    SCENE(forked), SCENE(server),
                  SCENE(client),    SCENE(handler),       SCENE(reader),   SCENE(slow_child), SCENE(orphan),
                  SCENE(ticking),   SCENE(polling),       SCENE(chatter),  SCENE(checkpoint)};
    arguments = words, parent = pvm_parent();
    for (size_t at = 0; count == 2 && at < sizeof scenes / sizeof *scenes; at++) {
        if (strcmp(words[1], scenes[at].name)) continue;
        scenes[at].play();
        if (parent < 0) puts("over");
        return pvm_exit();
    }
    return 2;
}
