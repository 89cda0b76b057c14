/* Contexts, message handlers, and waiting in select. */
#include <sys/select.h>

#include "common.h"

enum { TAG_DATA = 10, TAG_HANDLED, TAG_REPLY };

static int handled[4], handled_count, handler_saw_its_buffer = 1;

static int handler(int buffer) {
    int source;
    handler_saw_its_buffer &= buffer == pvm_getrbuf() && pvm_getsbuf() == 0;
    int value = unpacked_int();
    handled[handled_count++ % 4] = value;
    pvm_bufinfo(buffer, NULL, NULL, &source);
    pvm_packf("%+ %d", PvmDataDefault, value + 1);
    pvm_send(source, TAG_REPLY);
    pvm_freebuf(pvm_setsbuf(0));
    return 0;
}

static void play(const char *part) {
    if (!strcmp(part, "heir")) {
        send_int(printer, TAG_DATA, pvm_getcontext());
        send_int(printer, TAG_DATA, pvm_newcontext());
    }
    if (!strcmp(part, "caller")) {
        for (int value = 10; value <= 20; value += 10) {
            send_int(printer, TAG_HANDLED, value);
            SHOW(receive_int(printer, TAG_REPLY));
        }
        send_int(printer, TAG_DATA, 30);
        over();
    }
    if (!strcmp(part, "waker"))
        for (int round = 0; round < 3; round++) {
            await_go();
            usleep(10000);
            send_int(printer, TAG_DATA, round);
        }
}

static void contexts(void) {
    int me = pvm_mytid();
    struct pvmminfo info;
    SHOW(pvm_getcontext());
    int first = SHOW_ID(pvm_newcontext()), second = SHOW_ID(pvm_newcontext());
    SHOW(first != second);
    SHOW(pvm_getcontext());
    send_int(me, TAG_DATA, 1);
    SHOW(pvm_setcontext(first));
    send_int(me, TAG_DATA, 2);
    SHOW(pvm_setcontext(second) == first);
    send_int(me, TAG_DATA, 3);
    SHOW(receive_int(-1, -1));
    SHOW(pvm_nrecv(-1, -1));
    SHOW(pvm_probe(-1, -1));
    pvm_initsend(PvmDataDefault);
    pvm_setcontext(first);
    pvm_getminfo(pvm_recv(-1, -1), &info);
    SHOW(unpacked_int());
    SHOW(info.ctx == first);
    say("the context at the send counts:");
    pvm_send(me, TAG_DATA);
    SHOW(length_of(pvm_recv(me, TAG_DATA)));
    int child = spawn_one("heir");
    SHOW(receive_int(child, TAG_DATA) == first);
    int third = receive_int(child, TAG_DATA);
    SHOW(third > 0 && third != first && third != second);
    pvm_setcontext(PvmBaseContext);
    SHOW(receive_int(-1, -1));
    SHOW(pvm_freecontext(second));
    SHOW(pvm_freecontext(second));
}

static void handlers(void) {
    int me = pvm_mytid(), id = pvm_addmhf(-1, TAG_HANDLED, PvmBaseContext, handler);
    SHOW(id >= 0);
    SHOW(pvm_addmhf(-1, TAG_HANDLED, PvmBaseContext, handler));
    int sent = pvm_initsend(PvmDataDefault), child = spawn_one("caller");
    SHOW(receive_int(child, TAG_DATA));
    SHOW(pvm_getsbuf() == sent);
    listen_to(child);
    say("handled %d: %d %d, with the right buffers %d", handled_count, handled[0], handled[1], handler_saw_its_buffer);
    SHOW(pvm_nrecv(-1, TAG_HANDLED));
    say("in another context it is not called:");
    pvm_setcontext(pvm_newcontext());
    send_int(me, TAG_HANDLED, 40);
    SHOW(receive_int(me, TAG_HANDLED));
    say("but it is called from one, and answers in the message's:");
    int other = pvm_setcontext(PvmBaseContext);
    send_int(me, TAG_HANDLED, 50);
    pvm_setcontext(other);
    AWAIT(pvm_probe(-1, TAG_DATA) == 0 && handled_count == 3);
    SHOW(pvm_getcontext() == other);
    pvm_setcontext(PvmBaseContext);
    SHOW(receive_int(me, TAG_REPLY));
    SHOW(pvm_delmhf(id));
    SHOW(pvm_delmhf(id));
    SHOW(pvm_delmhf(-1));
    SHOW(pvm_delmhf(9999));
    send_int(me, TAG_HANDLED, 60);
    SHOW(receive_int(me, TAG_HANDLED));
}

static void selecting(void) {
    int child = spawn_one("waker");
    for (int round = 0; round < 3; round++) {
        let_go(child);
        while (pvm_nrecv(child, TAG_DATA) == 0) {
            int *descriptors, count = pvm_getfds(&descriptors);
            fd_set readable;
            FD_ZERO(&readable);
            for (int i = 0; i < count; i++) FD_SET(descriptors[i], &readable);
            select(FD_SETSIZE, &readable, NULL, NULL, NULL);
        }
        say("woken from select by %d", unpacked_int());
    }
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        play(part);
        return pvm_exit();
    }
    contexts();
    handlers();
    selecting();
    return pvm_exit();
}
