/* Every packing call in the three encodings, with strides, and the formats of pvm_packf. */
#include "common.h"

enum { TAG_DATA = 10 };

/* Each array is packed whole, and then every other item of it, except in place, where PVM has no strides. An item of a
   complex array is two numbers. No long is negative, since PVM's XDR loses the sign. */
#define EACH_TYPE(DO)                                                  \
    DO(byte, char, 1, "%d", 1, 2, 127, 0, 5)                           \
    DO(short, short, 1, "%d", -32768, 2, 32767, -1, 5)                 \
    DO(ushort, unsigned short, 1, "%d", 65535, 2, 32768, 0, 5)         \
    DO(int, int, 1, "%d", INT_MIN, 2, INT_MAX, -1, 0x01020304)         \
    DO(uint, unsigned, 1, "%u", UINT_MAX, 2, 1u << 31, 0, 5)           \
    DO(long, long, 1, "%ld", 0x01020304, 2, INT_MAX, 0, 5)             \
    DO(ulong, unsigned long, 1, "%lu", INT_MAX, 2, 0x01020304, 0, 5)   \
    DO(float, float, 1, "%g", -1.5f, 1e-30f, 3e38f, -0.0f, 0.25f)      \
    DO(double, double, 1, "%.17g", -1.5, 1e-300, 1e308, -0.0, 0.1)     \
    DO(cplx, float, 2, "%g", 1, -2, 3, -4, 5, -6, 7, -8, 9.5f, -10.5f) \
    DO(dcplx, double, 2, "%g", 1, -2, 3, -4, 5, -6, 7, -8, 9.5, -10.5)

#define DEFINE(name, type, parts, format, ...)                                                        \
    static void pack_##name(int encoding) {                                                           \
        static type values[] = {__VA_ARGS__};                                                         \
        int code = pvm_pk##name(values, 5, 1);                                                        \
        code |= pvm_pk##name(values, 3, encoding == PvmDataInPlace ? 1 : 2);                          \
        if (code) say("packing " #name " -> %d", code);                                               \
    }                                                                                                 \
    static void unpack_##name(void) {                                                                 \
        type values[12 * parts] = {0};                                                                \
        char text[600];                                                                               \
        int length = 0, code = pvm_upk##name(values, 5, 1);                                           \
        code |= pvm_upk##name(values + 5 * parts, 3, 3);                                              \
        for (int i = 0; i < 12 * parts; i++) length += sprintf(text + length, " " format, values[i]); \
        say(#name " -> %d:%s", code, text);                                                           \
    }
EACH_TYPE(DEFINE)

#define PACK(name, ...) pack_##name(encoding);
#define UNPACK(name, ...) unpack_##name();

static void send_all(int tid) {
    for (int encoding = PvmDataDefault; encoding <= PvmDataInPlace; encoding++) {
        pvm_initsend(encoding);
        EACH_TYPE(PACK)
        if (encoding != PvmDataInPlace) pvm_pkstr("a string"), pvm_pkstr("");
        pvm_send(tid, TAG_DATA);
    }
    short shorts[] = {-2, 3, 0x0102};
    double doubles[] = {0.1, -1e300};
    pvm_psend(tid, TAG_DATA, shorts, 3, PVM_SHORT);
    pvm_psend(tid, TAG_DATA, doubles, 2, PVM_DOUBLE);
}

static void receive_all(int tid) {
    for (int encoding = PvmDataDefault; encoding <= PvmDataInPlace; encoding++) {
        char text[16] = "", empty[4] = "x";
        say("encoding %d:", encoding);
        pvm_recv(tid, TAG_DATA);
        EACH_TYPE(UNPACK)
        if (encoding != PvmDataInPlace) {
            int code = pvm_upkstr(text);
            code |= pvm_upkstr(empty);
            say("strings -> %d: '%s' '%s'", code, text, empty);
        }
        SHOW(pvm_upkbyte(text, 1, 1));
    }
    short shorts[3];
    double doubles[2];
    int source, tag, bytes;
    pvm_precv(tid, TAG_DATA, shorts, 3, PVM_SHORT, &source, &tag, &bytes);
    pvm_recv(tid, TAG_DATA);
    pvm_upkdouble(doubles, 2, 1);
    say("from pvm_psend: %d %d %d, %g %g", shorts[0], shorts[1], shorts[2], doubles[0], doubles[1]);
}

#define LENGTH(calls)                                                        \
    do {                                                                     \
        int lengths[2];                                                      \
        for (int raw = 0; raw < 2; raw++) {                                  \
            pvm_initsend(raw);                                               \
            calls;                                                           \
            lengths[raw] = length_of(loop_back());                           \
        }                                                                    \
        say("%s takes %d bytes, or %d raw", #calls, lengths[0], lengths[1]); \
    } while (0)

static void lengths(void) {
    static double zeros[16];
    void *data = zeros;
    LENGTH(pvm_pkint(data, 0, 1));
    LENGTH(pvm_pkbyte(data, 5, 1));
    LENGTH(pvm_pkbyte(data, 1, 1); pvm_pkbyte(data, 1, 1); pvm_pkdouble(data, 1, 1));
    LENGTH(pvm_pkshort(data, 3, 1));
    LENGTH(pvm_pkushort(data, 3, 1));
    LENGTH(pvm_pkint(data, 3, 2));
    LENGTH(pvm_pkfloat(data, 3, 1));
    LENGTH(pvm_pkcplx(data, 3, 1));
    LENGTH(pvm_pkdcplx(data, 3, 1));
    LENGTH(pvm_pkstr("hello"));
    LENGTH(pvm_pkstr(""));
}

static void odd_counts(void) {
    int values[] = {1, 2, 3}, got[4] = {0};
    pvm_initsend(PvmDataDefault);
    SHOW(pvm_pkint(values, -1, 1));
    SHOW(pvm_pkint(values, 2, 0));
    SHOW(pvm_pkint(values + 2, 2, -1));
    loop_back();
    SHOW(pvm_upkint(got, -1, 1));
    SHOW(pvm_upkint(got, 4, 1));
    say("strides of 0 and -1: %d %d %d %d", got[0], got[1], got[2], got[3]);
    SHOW(pvm_upkint(got, 0, 1));
    SHOW(pvm_upkstr((char *)got));
    loop_back();
    SHOW(pvm_upkint(got, 5, 1));
    pvm_initsend(PvmDataInPlace);
    pvm_pkint(values, 1, 1);
    for (values[0] = 10; values[0] < 12; values[0]++) {
        loop_back();
        say("in place, the value at the send counts: %d", unpacked_int());
    }
}

static void formats(int encoding) {
    int ints[6] = {1, 2, 3, 4, 5, 6}, one = 0, some[7] = {0};
    float floats[4] = {1.5f, 2.5f, 3.5f, 4.5f}, single = 0, pair[2] = {0}, complex[2] = {0};
    double doubles[2] = {6.5, 7.5}, wide = 0, wide_complex[2] = {0};
    char letter = 0, letters[4] = "", text[8] = "";
    short narrow = 0;
    long longer = 0;
    unsigned natural = 0;
    SHOW(pvm_packf("%+ %d %3.2d %*.*d %c %3c %s", encoding, -7, ints, 2, 3, ints + 1, 'q', "abc", "text"));
    SHOW(pvm_packf("%hd %ld %ud %f %lf %2.2f %1x %1lx", -8, 9L, 10u, 0.5, 0.1, floats, floats + 2, doubles));
    loop_back();
    SHOW(pvm_unpackf("%d %3d %*.*d %c %3c %s", &one, some, 2, 2, some + 4, &letter, letters, text));
    say("%d, %d %d %d %d %d %d %d, %c %s %s", one, some[0], some[1], some[2], some[3], some[4], some[5], some[6],
        letter, letters, text);
    SHOW(pvm_unpackf("%hd %ld %ud %f %lf %2f %x %lx", &narrow, &longer, &natural, &single, &wide, pair, complex,
                     wide_complex));
    say("%d %ld %u %g %g, %g %g, %g %g, %g %g", narrow, longer, natural, single, wide, pair[0], pair[1],
        complex[0], complex[1], wide_complex[0], wide_complex[1]);
    SHOW(pvm_unpackf("%d", &one));
}

/* `packing to ARCHITECTURE PROGRAM` exchanges with a build for another kind of host. */
int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (!strcmp(part, "partner")) {
        receive_all(printer);
        over();
        send_all(printer);
        return pvm_exit();
    }
    int child = 0, started;
    if (argc == 4)
        started = pvm_spawn(argv[3], (char *[]){"partner", NULL}, PvmTaskArch, argv[2], 1, &child);
    else
        started = spawn_as("partner", PvmTaskDefault, NULL, 1, &child);
    if (started != 1) {
        say("no partner: %d", child);
        return 1;
    }
    send_all(child);
    listen_to(child);
    receive_all(child);
    lengths();
    odd_counts();
    formats(PvmDataDefault);
    formats(PvmDataRaw);
    return pvm_exit();
}
