/* Buffers as objects: making, switching, describing, nesting and forwarding them. */
#include "common.h"

static void at_the_start(void) {
    int value = 0;
    SHOW(pvm_getsbuf());
    SHOW(pvm_getrbuf());
    SHOW(pvm_pkint(&value, 1, 1));
    SHOW(pvm_pkstr("text"));
    SHOW(pvm_upkint(&value, 1, 1));
    SHOW(pvm_send(pvm_mytid(), 1));
    SHOW(pvm_upkmesg());
    SHOW(pvm_initsend(77));
    SHOW(pvm_mkbuf(-1));
    SHOW(pvm_freebuf(0));
    SHOW(pvm_freebuf(-1));
    SHOW(pvm_freebuf(9999));
    SHOW(pvm_setsbuf(-1));
    SHOW(pvm_setsbuf(9999));
    SHOW(pvm_setrbuf(-1));
    SHOW(pvm_setrbuf(9999));
    SHOW(length_of(0));
    SHOW(length_of(-1));
    SHOW(length_of(9999));
}

static void switching(void) {
    int first = SHOW_ID(pvm_initsend(PvmDataDefault)), second = SHOW_ID(pvm_mkbuf(PvmDataRaw));
    SHOW(pvm_getsbuf() == first);
    pvm_packf("%d %d", 1, 2);
    SHOW(pvm_setsbuf(second) == first);
    pvm_packf("%d", 3);
    int third = loop_back();
    SHOW(pvm_getrbuf() == third);
    SHOW(pvm_setrbuf(0) == third);
    SHOW(pvm_setsbuf(first) == second);
    int fourth = loop_back();
    SHOW(unpacked_int());
    SHOW(pvm_setrbuf(third) == fourth);
    SHOW(unpacked_int());
    SHOW(unpacked_int());
    say("a buffer that becomes active again:");
    pvm_setrbuf(fourth);
    SHOW(unpacked_int());
    say("a buffer that was sent takes more:");
    pvm_packf("%d", 4);
    SHOW(length_of(loop_back()));
    say("the send buffer can be unpacked:");
    SHOW_ID(pvm_setrbuf(first));
    SHOW(pvm_getsbuf());
    SHOW(unpacked_int());
    SHOW(pvm_freebuf(first));
    SHOW(pvm_getrbuf());
    SHOW(pvm_freebuf(first));
    pvm_setsbuf(second);
    SHOW(pvm_freebuf(second));
    SHOW(pvm_getsbuf());
}

static void describe(const char *what, int buffer) {
    struct pvmminfo info;
    int code = pvm_getminfo(buffer, &info), me = pvm_mytid();
    say("%s -> %d: length %d, context %d, tag %d, wait %d, XDR %d, from here %d, to here %d", what, code,
        info.len, info.ctx, info.tag, info.wid, info.enc == 0x10000000, info.src == me, info.dst == me);
}

static void headers(void) {
    struct pvmminfo info;
    int buffer = pvm_initsend(PvmDataDefault);
    pvm_pkstr("hello");
    describe("fresh", buffer);
    pvm_getminfo(buffer, &info);
    info.ctx = 3, info.tag = 4, info.wid = 5, info.len = 99;
    SHOW(pvm_setminfo(buffer, &info));
    describe("changed", buffer);
    describe("received", loop_back());
    describe("sent", buffer);
    SHOW(pvm_getminfo(9999, &info));
    SHOW(pvm_getminfo(0, &info));
    SHOW(pvm_setminfo(9999, &info));
    pvm_initsend(PvmDataRaw);
    describe("raw", loop_back());
}

static void nesting(int outer_encoding, int inner_encoding) {
    char text[16] = "";
    say("encoding %d inside %d:", inner_encoding, outer_encoding);
    pvm_packf("%+ %s %d", inner_encoding, "inner", 8);
    loop_back();
    int inner = pvm_setrbuf(0);
    pvm_packf("%+ %d", outer_encoding, 7);
    SHOW(pvm_pkmesg(inner));
    pvm_packf("%d", 9);
    int spliced = SHOW_ID(pvm_pkmesgbody(inner));
    int outer = loop_back();
    SHOW(length_of(outer));
    SHOW(unpacked_int());
    int copy = SHOW_ID(pvm_upkmesg());
    SHOW(pvm_getrbuf() == outer);
    SHOW(unpacked_int());
    if (spliced == PvmOk) {
        pvm_upkstr(text);
        say("spliced: %s %d", text, unpacked_int());
    }
    SHOW(pvm_upkmesg());
    describe("the inner one", copy);
    pvm_setrbuf(copy);
    pvm_upkstr(text);
    say("it holds %s %d", text, unpacked_int());
}

/* Sends back a message that it has partly read. */
static void forwarder(void) {
    for (int round = 0; round < 2; round++) {
        int buffer = pvm_recv(printer, 2);
        SHOW(unpacked_int());
        pvm_freebuf(pvm_setsbuf(buffer));
        SHOW(pvm_getrbuf());
        SHOW(pvm_send(printer, 3));
        over();
    }
}

static void forwarding(void) {
    int child = spawn_one("forwarder"), values[2] = {0};
    for (int encoding = PvmDataDefault; encoding <= PvmDataRaw; encoding++) {
        pvm_packf("%+ %d %d", encoding, 1, 2);
        pvm_send(child, 2);
        listen_to(child);
        pvm_recv(child, 3);
        SHOW(pvm_upkint(values, 2, 1));
        say("forwarded: %d %d", values[0], values[1]);
    }
}

int main(int argc, char **argv) {
    if (*begin(argc, argv)) {
        forwarder();
        return pvm_exit();
    }
    at_the_start();
    switching();
    headers();
    for (int encodings = 0; encodings < 4; encodings++) nesting(encodings / 2, encodings % 2);
    SHOW(pvm_pkmesg(pvm_getsbuf()));
    SHOW(pvm_pkmesg(9999));
    SHOW(pvm_pkmesgbody(9999));
    forwarding();
    return pvm_exit();
}
