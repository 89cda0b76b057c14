/* pvm_notify, signals, and the ends of tasks. */
#include "common.h"

enum { TAG_EXIT = 10, TAG_CANCELLED, TAG_HOST };

static volatile sig_atomic_t caught;

static void note(int signal) { caught = signal; }

static void catcher(void) {
    signal(SIGUSR1, note);
    signal(SIGTERM, note);
    for (int round = 0; round < 2; round++) {
        over();
        AWAIT(caught);
        say("caught %s", caught == SIGUSR1 ? "SIGUSR1" : caught == SIGTERM ? "SIGTERM" : "another");
        caught = 0;
    }
    over();
}

static void play(const char *part) {
    if (!strcmp(part, "catcher")) catcher();
    await_go();
    if (!strcmp(part, "crash")) raise(SIGKILL);
    if (!strcmp(part, "failure")) exit(1);
    if (!strcmp(part, "last words")) send_int(printer, 5, 55);
    pvm_exit();
}

static void ending(char *part) {
    int child = spawn_one(part), bytes, source;
    say("%s:", part);
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 1, &child));
    SHOW(pvm_pstat(child));
    if (!strcmp(part, "killed"))
        SHOW(pvm_kill(child));
    else
        let_go(child);
    if (!strcmp(part, "last words")) SHOW(receive_int(-1, -1));
    pvm_bufinfo(pvm_recv(-1, TAG_EXIT), &bytes, NULL, &source);
    SHOW(unpacked_int() == child);
    SHOW(bytes);
    SHOW(source < 0);
    SHOW(pvm_pstat(child));
}

static void of_the_dead(void) {
    int child = spawn_one("exit");
    let_go(child);
    await_end(child);
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 1, &child));
    SHOW(receive_int(-1, TAG_EXIT) == child);
    SHOW(pvm_kill(child));
    SHOW(pvm_sendsig(child, SIGUSR1));
}

static void twice_and_cancelled(void) {
    int child = spawn_one("exit"), twice[] = {child, child};
    SHOW(pvm_notify(PvmTaskExit, TAG_CANCELLED, 1, &child));
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 2, twice));
    SHOW(pvm_notify(PvmTaskExit | PvmNotifyCancel, TAG_CANCELLED, 1, &child));
    SHOW(pvm_pstat(child));
    SHOW_ID(pvm_nrecv(-1, TAG_CANCELLED));
    int context = pvm_newcontext();
    pvm_setcontext(context);
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 1, &child));
    let_go(child);
    SHOW(receive_int(-1, TAG_EXIT) == child);
    pvm_setcontext(PvmBaseContext);
    SHOW(receive_int(-1, TAG_EXIT) == child);
    SHOW(receive_int(-1, TAG_EXIT) == child);
    await_end(child);
    SHOW_ID(pvm_nrecv(-1, -1));
}

static void odd_requests(void) {
    int me = pvm_mytid(), host = pvm_tidtohost(me), absent_host = host + (100 << 18), nothing = 0;
    SHOW(pvm_notify(0, TAG_EXIT, 1, &me));
    SHOW(pvm_notify(9, TAG_EXIT, 1, &me));
    SHOW(pvm_notify(PvmTaskExit, -1, 1, &me));
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, -1, &me));
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 0, &me));
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 1, &nothing));
    SHOW(pvm_notify(PvmTaskExit, TAG_EXIT, 1, &host));
    SHOW(pvm_notify(PvmHostDelete, TAG_HOST, 1, &host));
    SHOW(pvm_notify(PvmHostDelete, TAG_HOST, 1, &absent_host));
    SHOW(receive_int(-1, TAG_HOST) == absent_host);
    SHOW(pvm_notify(PvmHostAdd, TAG_HOST, -1, NULL));
    SHOW(pvm_notify(PvmHostAdd, TAG_HOST, 0, NULL));
    SHOW(pvm_kill(0));
    SHOW(pvm_kill(-1));
    SHOW(pvm_kill(host));
    SHOW(pvm_sendsig(0, SIGUSR1));
    SHOW(pvm_pstat(me));
    SHOW(pvm_pstat(0));
    SHOW(pvm_pstat(host));
    SHOW(pvm_pstat(me + 5000));
    SHOW(pvm_pstat(absent_host + 1));
}

static void signals(void) {
    int child = spawn_one("catcher");
    listen_to(child);
    SHOW(pvm_sendsig(child, SIGUSR1));
    listen_to(child);
    SHOW(pvm_kill(child));
    listen_to(child);
    SHOW(pvm_pstat(child));
    SHOW(pvm_sendsig(child, SIGKILL));
    await_end(child);
    signal(SIGUSR2, note);
    SHOW(pvm_sendsig(pvm_mytid(), SIGUSR2));
    AWAIT(caught == SIGUSR2);
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        play(part);
        return 0;
    }
    char *endings[] = {"exit", "last words", "failure", "crash", "killed"};
    for (int i = 0; i < 5; i++) ending(endings[i]);
    of_the_dead();
    twice_and_cancelled();
    signals();
    odd_requests();
    return pvm_exit();
}
