/* Where muster differs on purpose: what PVM's manual promises and its library gets wrong, and the daemon's hooks. */
#include "common.h"

enum { TAG_DATA = 10, TAG_HANDLED };

static int handled;

static int handler(int buffer) {
    handled = unpacked_int();
    return buffer < 0;
}

static void data(void) {
    int me = pvm_mytid(), values[100], got[100] = {0}, length = 0;
    long negative = -3;
    char text[16] = "";
    for (int i = 0; i < 100; i++) values[i] = i;
    pvm_packf("%+ %ld", PvmDataDefault, negative);
    loop_back();
    pvm_upklong(&negative, 1, 1);
    say("a long keeps its sign: %ld", negative);

    pvm_initsend(PvmDataInPlace);
    SHOW(pvm_pkstr("in place"));
    SHOW(pvm_pkint(values, 3, 10));
    for (int i = 3; i < 100; i++) pvm_pkint(values + i, 1, 1);
    loop_back();
    pvm_upkstr(text);
    pvm_upkint(got, 100, 1);
    say("%s: %d %d %d %d", text, got[1], got[2], got[3], got[99]);

    pvm_packf("%+ %3d", PvmDataDefault, values + 7);
    pvm_send(me, TAG_DATA);
    pvm_precv(me, TAG_DATA, got, 5, PVM_INT, NULL, NULL, &length);
    say("pvm_precv decodes: %d %d %d, length %d", got[0], got[1], got[2], length);
    SHOW(pvm_psend(me, TAG_DATA, "text", 5, PVM_STR));
    SHOW(pvm_precv(me, TAG_DATA, text, sizeof text, PVM_STR, NULL, NULL, NULL));
    say("%s", text);
}

static void late_handler(void) {
    send_int(pvm_mytid(), TAG_DATA, 1);
    send_int(pvm_mytid(), TAG_HANDLED, 2);
    send_int(pvm_mytid(), TAG_DATA, 3);
    pvm_addmhf(-1, TAG_HANDLED, PvmBaseContext, handler);
    for (int i = 0; i < 2; i++) {
        int value = receive_int(-1, -1);
        say("received %d, having handled %d", value, handled);
    }
}

static void gather(int value) {
    int all[3] = {0};
    int code = pvm_gather(all, &value, 1, PVM_INT, TAG_DATA, "g", 0);
    if (!printer) say("gather with a hole -> %d: %d %d", code, all[0], all[1]);
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        pvm_joingroup("g");
        await_go();
        if (!strcmp(part, "stayer")) gather(22), await_go();
        return pvm_exit();
    }
    data();
    late_handler();

    pvm_joingroup("g");
    int leaver = spawn_one("leaver");
    AWAIT(pvm_gsize("g") == 2);
    int stayer = spawn_one("stayer");
    AWAIT(pvm_gsize("g") == 3);
    let_go(leaver);
    AWAIT(pvm_gsize("g") == 2);
    let_go(stayer);
    gather(20);
    let_go(stayer);

    struct pvmhostinfo *host;
    SHOW(pvm_reg_hoster());
    SHOW(pvm_reg_tasker());
    SHOW(pvm_reg_rm(&host));
    SHOW(pvm_reg_tracer(0, 1, 0, 2, "", 0, PvmTraceFull));
    return pvm_exit();
}
