/* Joining and leaving, barriers, broadcasts, freezing, and the death of a member. */
#include "common.h"

enum { TAG_ORDER = 10, TAG_RESULT, TAG_NEWS };
enum order { JOIN, LEAVE, BARRIER, FREEZE, HEAR, SIZE, DIE, EXIT };

static void obey(void) {
    for (;;) {
        int order, count, result = 0;
        char group[32];
        pvm_recv(printer, TAG_ORDER);
        pvm_unpackf("%d %d %s", &order, &count, group);
        if (order == JOIN) result = pvm_joingroup(group);
        if (order == LEAVE) result = pvm_lvgroup(group);
        if (order == BARRIER) result = pvm_barrier(group, count);
        if (order == FREEZE) result = pvm_freezegroup(group, count);
        if (order == HEAR) result = receive_int(-1, TAG_NEWS);
        if (order == SIZE) result = pvm_gsize(group);
        if (order == DIE) raise(SIGKILL);
        if (order == EXIT) return;
        send_int(printer, TAG_RESULT, result);
    }
}

static void tell(int tid, enum order order, char *group, int count) {
    pvm_packf("%+ %d %d %s", PvmDataDefault, order, count, group);
    pvm_send(tid, TAG_ORDER);
}

static int result_of(int tid) { return receive_int(tid, TAG_RESULT); }

static int ask(int tid, enum order order, char *group) {
    tell(tid, order, group, 0);
    return result_of(tid);
}

static void without_a_group(void) {
    int me = pvm_mytid();
    SHOW(pvm_joingroup(NULL));
    SHOW(pvm_joingroup(""));
    SHOW(pvm_lvgroup(NULL));
    SHOW(pvm_gsize(NULL));
    SHOW(pvm_gsize("none"));
    SHOW(pvm_lvgroup("none"));
    SHOW(pvm_gettid("none", 0));
    SHOW(pvm_getinst("none", me));
    SHOW(pvm_barrier("none", 1));
    SHOW(pvm_freezegroup("none", 1));
    pvm_initsend(PvmDataDefault);
    SHOW(pvm_bcast("none", 1));
}

static void membership(int a, int b) {
    int me = pvm_mytid();
    SHOW(ask(a, JOIN, "g"));
    SHOW(pvm_getinst("g", me));
    SHOW(pvm_lvgroup("g"));
    SHOW(pvm_barrier("g", 1));
    SHOW(pvm_joingroup("g"));
    SHOW(pvm_joingroup("g"));
    SHOW(ask(b, JOIN, "g"));
    SHOW(pvm_gsize("g"));
    SHOW(pvm_getinst("g", b));
    SHOW(pvm_gettid("g", 2) == b);
    SHOW(pvm_gettid("g", 3));
    SHOW(pvm_gettid("g", -1));
    SHOW(ask(a, LEAVE, "g"));
    SHOW(pvm_gsize("g"));
    SHOW(pvm_gettid("g", 0));
    SHOW(pvm_getinst("g", b));
    SHOW(pvm_lvgroup("g"));
    SHOW(pvm_joingroup("g"));
    SHOW(ask(a, JOIN, "g"));
    SHOW(pvm_joingroup("brief"));
    SHOW(pvm_lvgroup("brief"));
    SHOW(pvm_gsize("brief"));
}

static void barriers(int a, int b) {
    SHOW(pvm_joingroup("one"));
    SHOW(pvm_barrier("one", 1));
    SHOW(pvm_barrier("one", -1));
    tell(a, BARRIER, "g", 2);
    SHOW(pvm_barrier("g", 2));
    SHOW(result_of(a));
    tell(a, BARRIER, "g", -1);
    tell(b, BARRIER, "g", -1);
    SHOW(pvm_trecv(-1, TAG_RESULT, &(struct timeval){0, 20000}));
    SHOW(pvm_barrier("g", -1));
    SHOW(result_of(a));
    SHOW(result_of(b));
}

static void broadcasts(int a, int b) {
    pvm_packf("%+ %d", PvmDataDefault, 41);
    SHOW(pvm_bcast("g", -1));
    SHOW(pvm_bcast("g", TAG_NEWS));
    SHOW(ask(a, HEAR, ""));
    SHOW(ask(b, HEAR, ""));
    SHOW(pvm_nrecv(-1, TAG_NEWS));
    SHOW(ask(a, JOIN, "theirs"));
    pvm_packf("%+ %d", PvmDataDefault, 42);
    SHOW(pvm_bcast("theirs", TAG_NEWS));
    SHOW(ask(a, HEAR, ""));
    pvm_freebuf(pvm_getsbuf());
    SHOW(pvm_bcast("g", TAG_NEWS));
}

static void freezing(int a, int b) {
    SHOW(ask(a, JOIN, "ice"));
    SHOW(pvm_freezegroup("ice", 1));
    SHOW(pvm_joingroup("ice"));
    tell(a, FREEZE, "ice", 2);
    SHOW(pvm_freezegroup("ice", 2));
    SHOW(result_of(a));
    SHOW(pvm_freezegroup("ice", 2));
    SHOW(ask(b, JOIN, "ice"));
    SHOW(ask(b, SIZE, "ice"));
    SHOW(pvm_gettid("ice", 0) == a);
    tell(a, BARRIER, "ice", 2);
    SHOW(pvm_barrier("ice", 2));
    SHOW(result_of(a));
    SHOW(ask(a, LEAVE, "ice"));
    SHOW(pvm_gsize("ice"));
    SHOW(pvm_barrier("ice", 2));
    SHOW(pvm_lvgroup("ice"));
    SHOW(pvm_gsize("ice"));
    SHOW(pvm_joingroup("alone"));
    SHOW(pvm_freezegroup("alone", -1));
}

static void deaths(int a, int b) {
    tell(a, DIE, "", 0);
    AWAIT(pvm_gsize("g") == 2);
    SHOW(pvm_getinst("g", a));
    SHOW(pvm_gettid("g", 1));
    AWAIT(pvm_gsize("theirs") < 0);
    SHOW(pvm_gsize("theirs"));
    tell(b, BARRIER, "g", -1);
    SHOW(pvm_barrier("g", -1));
    SHOW(result_of(b));
    tell(b, EXIT, "", 0);
    AWAIT(pvm_gsize("g") == 1);
    SHOW(pvm_getinst("g", b));
}

int main(int argc, char **argv) {
    if (*begin(argc, argv)) {
        obey();
        return pvm_exit();
    }
    int a = spawn_one("member"), b = spawn_one("member");
    without_a_group();
    membership(a, b);
    barriers(a, b);
    broadcasts(a, b);
    freezing(a, b);
    deaths(a, b);
    return pvm_exit();
}
