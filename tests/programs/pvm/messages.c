/* Every way to send and to receive, and the order of messages. */
#include "common.h"

enum { TAG_DATA = 10, TAG_REPLY, MANY = 3000, LARGE = 1 << 20 };

static int large[LARGE];

static void send_large(int tid, int encoding, int seed) {
    for (int i = 0; i < LARGE; i++) large[i] = seed + i;
    pvm_initsend(encoding);
    pvm_pkint(large, LARGE, 1);
    pvm_send(tid, TAG_DATA);
    memset(large, 0, sizeof large);
}

static int large_is_whole(int tid, int seed) {
    if (pvm_recv(tid, TAG_DATA) < 0 || pvm_upkint(large, LARGE, 1) < 0) return 0;
    for (int i = 0; i < LARGE; i++)
        if (large[i] != seed + i) return 0;
    return 1;
}

static void head_to_head(int tid) {
    for (int encoding = 0; encoding < 3; encoding++) send_large(tid, encoding, encoding);
    for (int encoding = 0; encoding < 3; encoding++) SHOW(large_is_whole(tid, encoding));
}

/* Messages of many lengths, sent in each way in turn. */
static void send_many(int tid) {
    for (int i = 0; i < MANY; i++) {
        int count = i % 100 == 7 ? 50000 : 1 + i % 37 * (i % 5 ? 1 : 40);
        large[0] = i;
        if (i % 4 == 3) {
            pvm_psend(tid, i % 5, large, count, PVM_INT);
            continue;
        }
        pvm_initsend(i % 3);
        pvm_pkint(large, count, 1);
        pvm_send(tid, i % 5);
    }
}

static void play(const char *part) {
    if (!strcmp(part, "many")) send_many(printer);
    if (!strcmp(part, "hasty")) send_large(printer, PvmDataRaw, 5);
    if (!strcmp(part, "rival")) head_to_head(printer), over();
    if (!strcmp(part, "late")) {
        SHOW(receive_int(printer, TAG_REPLY));
        SHOW(large_is_whole(printer, 6));
        over();
    }
    if (!strcmp(part, "echo"))
        for (int value = 0; value >= 0;) {
            value = receive_int(printer, TAG_DATA);
            send_int(printer, TAG_REPLY, value + 1);
        }
}

static void selecting(void) {
    int me = pvm_mytid(), tag = 0, source = 0;
    SHOW(pvm_nrecv(-1, -1));
    SHOW(pvm_probe(-1, -1));
    SHOW(pvm_trecv(-1, -1, &(struct timeval){0, 0}));
    SHOW(pvm_trecv(-1, -1, &(struct timeval){0, 10000}));
    for (int i = 0; i < 6; i++) send_int(me, i % 3, i);
    send_int(me, INT_MAX, 6);
    SHOW(receive_int(-1, INT_MAX));
    int active = pvm_getrbuf(), probed = SHOW_ID(pvm_probe(me, 2));
    SHOW(pvm_getrbuf() == active);
    SHOW(pvm_bufinfo(probed, NULL, &tag, &source));
    say("probed: tag %d, from here %d", tag, source == me);
    SHOW(pvm_probe(me, 2) == probed);
    SHOW(pvm_recv(me, 2) == probed);
    SHOW(unpacked_int());
    SHOW(pvm_nrecv(me + 1000, -1));
    SHOW_ID(pvm_getrbuf());
    SHOW_ID(pvm_nrecv(-1, 1));
    SHOW(unpacked_int());
    SHOW_ID(pvm_trecv(me, -1, NULL));
    SHOW(unpacked_int());
    SHOW_ID(pvm_trecv(-1, -1, &(struct timeval){0, 0}));
    SHOW(unpacked_int());
    say("freeing a probed message drops it:");
    SHOW(pvm_freebuf(pvm_probe(-1, -1)));
    SHOW(receive_int(-1, -1));
    SHOW(pvm_nrecv(-1, -1));
}

static void in_one_call(void) {
    int me = pvm_mytid(), values[] = {1, 2, 3}, source = 0, tag = 0, bytes = 0;
    pvm_packf("%+ %d", PvmDataDefault, 5);
    int received = loop_back(), sent = pvm_getsbuf();
    for (int room = 2; room <= 4; room++) {
        int got[4] = {0};
        pvm_psend(me, room, values, 3, PVM_INT);
        int code = pvm_precv(-1, -1, got, room, PVM_INT, &source, &tag, &bytes);
        say("3 ints into %d -> %d: %d %d %d %d, tag %d, length %d, from here %d", room, code, got[0], got[1],
            got[2], got[3], tag, bytes, source == me);
    }
    for (int type = PVM_BYTE; type <= PVM_ULONG; type++) {
        double data[6] = {1, 2, 3, 4, 5, 6}, got[6] = {0};
        if (type == PVM_LONG || type == PVM_ULONG) continue;
        pvm_psend(me, 1, data, 3, type);
        pvm_precv(me, 1, got, 3, type, NULL, NULL, &bytes);
        say("3 of type %d: length %d, equal %d", type, bytes, !memcmp(data, got, bytes));
    }
    SHOW(pvm_psend(me, 1, values, 0, PVM_INT));
    SHOW(pvm_precv(me, 1, values, 3, PVM_INT, NULL, NULL, &bytes));
    SHOW(bytes);
    say("the buffers are kept: %d", pvm_getsbuf() == sent && pvm_getrbuf() == received && unpacked_int() == 5);
    SHOW(pvm_psend(me, 1, values, 1, 99));
    SHOW(pvm_psend(me, -1, values, 1, PVM_INT));
    SHOW(pvm_precv(me, 1, values, 1, 99, NULL, NULL, NULL));
}

static int tag_of(int buffer) {
    int tag = 0;
    pvm_bufinfo(buffer, NULL, &tag, NULL);
    return tag;
}

static int at_least(int buffer, int tid, int tag) { return tid == -1 && tag_of(buffer) >= tag; }

static int highest(int buffer, int tid, int tag) { return tid == -1 && tag == -1 ? 2 + tag_of(buffer) : 0; }

static int refusing(int buffer, int tid, int tag) { return buffer > 0 && tid == -1 ? -tag : 0; }

static void own_matching(void) {
    int tags[] = {2, 7, 4, 9, 8, 1, 20};
    for (int i = 0; i < 7; i++) send_int(pvm_mytid(), tags[i], i);
    pvm_recv(-1, 20);
    pvm_recvf((void *)at_least);
    SHOW(receive_int(-1, 5));
    SHOW(tag_of(pvm_probe(-1, 3)));
    SHOW(pvm_nrecv(-1, 10));
    SHOW((void *)pvm_recvf((void *)highest) == (void *)at_least);
    SHOW(receive_int(-1, -1));
    SHOW(receive_int(-1, -1));
    pvm_recvf((void *)refusing);
    SHOW(pvm_recv(-1, 8));
    pvm_recvf(NULL);
    for (int i = 0; i < 3; i++) SHOW(receive_int(-1, -1));
}

static void multicast(void) {
    int tids[5];
    spawn_as("echo", PvmTaskDefault, NULL, 3, tids);
    tids[3] = pvm_mytid();
    tids[4] = tids[0];
    pvm_packf("%+ %d", PvmDataDefault, 30);
    SHOW(pvm_mcast(tids, 5, TAG_DATA));
    SHOW(pvm_mcast(tids, 0, TAG_DATA));
    SHOW(pvm_mcast(tids, -1, TAG_DATA));
    SHOW(pvm_mcast(tids, 3, -1));
    for (int i = 0; i < 3; i++) SHOW(receive_int(tids[i], TAG_REPLY));
    pvm_packf("%+ %d", PvmDataDefault, -50);
    pvm_mcast(tids, 3, TAG_DATA);
    for (int i = 0; i < 3; i++) SHOW(receive_int(tids[i], TAG_REPLY));
    SHOW(pvm_nrecv(-1, -1));
    for (int i = 0; i < 3; i++) await_end(tids[i]);
    say("to the dead:");
    SHOW(pvm_send(tids[0], TAG_DATA));
    SHOW(pvm_mcast(tids, 3, TAG_DATA));
    SHOW(pvm_send(tids[0] + 5000, TAG_DATA));
    send_large(tids[1], PvmDataRaw, 0);
}

static void between_tasks(void) {
    int child = spawn_one("many"), in_order = 0;
    for (int i = 0; i < MANY; i++) in_order += receive_int(child, -1) == i;
    SHOW(in_order);
    child = spawn_one("hasty");
    await_end(child);
    SHOW(large_is_whole(child, 5));
    child = spawn_one("rival");
    head_to_head(child);
    listen_to(child);
    child = spawn_one("late");
    send_large(child, PvmDataInPlace, 6);
    send_int(child, TAG_REPLY, 60);
    listen_to(child);
    say("to itself:");
    head_to_head(pvm_mytid());
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "late")) usleep(50000);
    const char *part = begin(argc, argv);
    if (*part) {
        play(part);
        return pvm_exit();
    }
    selecting();
    SHOW(pvm_send(pvm_mytid(), -1));
    SHOW(pvm_send(0, 1));
    SHOW(pvm_send(-1, 1));
    SHOW(pvm_send(pvm_tidtohost(pvm_mytid()), 1));
    in_one_call();
    own_matching();
    multicast();
    between_tasks();
    return pvm_exit();
}
