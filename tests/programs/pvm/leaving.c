/* Leaving the machine and enrolling again, outliving a parent, and pvm_halt. */
#include "common.h"

enum { TAG_DATA = 10 };

static volatile sig_atomic_t is_told_to_end;

static void note(int signal) { is_told_to_end = signal == SIGTERM; }

static void returner(void) {
    int old = pvm_mytid();
    pvm_joingroup("g");
    pvm_putinfo("mine", pvm_initsend(PvmDataDefault), PvmMboxDefault);
    send_int(old, TAG_DATA, 1);
    pvm_setcontext(pvm_newcontext());
    over();
    await_go();
    int code = pvm_exit(), again = pvm_exit(), fresh = pvm_mytid();
    send_int(printer, TAG_DATA, fresh);
    say("pvm_exit -> %d, and again -> %d", code, again);
    SHOW(fresh > 0 && fresh != old);
    SHOW(pvm_parent());
    over();
}

static void play(const char *part) {
    if (!strcmp(part, "returner")) returner();
    if (!strcmp(part, "middle")) {
        int grandchild = spawn_one("survivor");
        send_int(grandchild, TAG_DATA, printer);
    }
    if (!strcmp(part, "survivor")) {
        int parent = printer, first = receive_int(parent, TAG_DATA);
        await_end(parent);
        send_int(first, TAG_DATA, pvm_parent() == parent);
    }
    if (!strcmp(part, "idle")) {
        send_int(printer, TAG_DATA, getpid());
        for (;;) pause();
    }
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        play(part);
        return pvm_exit();
    }
    int child = spawn_one("returner");
    listen_to(child);
    let_go(child);
    await_end(child);
    AWAIT(pvm_gsize("g") == PvmNoGroup && pvm_recvinfo("mine", 0, PvmMboxDefault) == PvmNotFound);
    listen_to(receive_int(-1, TAG_DATA));

    int old = pvm_mytid();
    SHOW(pvm_exit());
    SHOW(pvm_mytid() != old);
    SHOW(pvm_pstat(old));
    spawn_one("middle");
    say("a task outlives its parent, and still knows it: %d", receive_int(-1, TAG_DATA));

    pid_t idler = receive_int(spawn_one("idle"), TAG_DATA);
    signal(SIGTERM, note);
    signal(SIGPIPE, SIG_IGN);
    SHOW(pvm_halt());
    AWAIT(is_told_to_end);
    say("pvm_halt signalled this task");
    AWAIT(kill(idler, 0) != 0);
    say("and ended the other");
    return 0;
}
