/* pvm_reduce, pvm_gather and pvm_scatter, on a whole group and on one with a hole among its instances. */
#include "common.h"

enum { MEMBERS = 4, ROOT = 1, TAG = 10 };

typedef void reducer(int *, void *, void *, int *, int *);

static reducer *const FUNCTIONS[] = {PvmMax, PvmMin, PvmSum, PvmProduct};

static const struct {
    const char *name;
    int type, parts;
} TYPES[] = {{"byte", PVM_BYTE, 1},
             {"short", PVM_SHORT, 1},
             {"int", PVM_INT, 1},
             {"long", PVM_LONG, 1},
             {"float", PVM_FLOAT, 1},
             {"double", PVM_DOUBLE, 1},
             {"complex", PVM_CPLX, 2},
             {"double complex", PVM_DCPLX, 2}};

typedef union {
    char bytes[16];
    short shorts[16];
    int ints[16];
    long longs[16];
    float floats[16];
    double doubles[16];
} numbers;

static void store(numbers *data, int type, int index, int value) {
    if (type == PVM_BYTE) data->bytes[index] = (char)abs(value);
    if (type == PVM_SHORT) data->shorts[index] = (short)value;
    if (type == PVM_INT) data->ints[index] = value;
    if (type == PVM_LONG) data->longs[index] = abs(value);
    if (type == PVM_FLOAT || type == PVM_CPLX) data->floats[index] = value / 2.0f;
    if (type == PVM_DOUBLE || type == PVM_DCPLX) data->doubles[index] = value / 2.0;
}

static const char *listed(const numbers *data, int type, int count) {
    static char text[512];
    int length = 0;
    for (int i = 0; i < count; i++) {
        double value = type == PVM_BYTE                        ? data->bytes[i]
                       : type == PVM_SHORT                     ? data->shorts[i]
                       : type == PVM_INT                       ? data->ints[i]
                       : type == PVM_LONG                      ? data->longs[i]
                       : type == PVM_FLOAT || type == PVM_CPLX ? (double)data->floats[i]
                                                               : data->doubles[i];
        length += sprintf(text + length, " %g", value);
    }
    return text;
}

/* PVM takes a reduction's parts from any sender, so two with one tag could mix. */
static int fresh_tag(void) {
    static int last = TAG;
    return ++last;
}

static void bits(int *type, void *x, void *y, int *count, int *code) {
    for (int i = 0; i < *count; i++) ((int *)x)[i] |= ((int *)y)[i];
    *code = *type == PVM_INT ? PvmOk : PvmBadParam;
}

static void of_type(int instance, int which) {
    int type = TYPES[which].type, count = 2 * TYPES[which].parts;
    const char *names[] = {"max", "min", "sum", "product"};
    numbers data = {{0}}, all = {{0}};
    for (int function = 0; function < (type == PVM_BYTE ? 2 : 4); function++) {
        for (int i = 0; i < count; i++) store(&data, type, i, (instance + 1 + i) * (i % 2 ? -1 : 1));
        int code = pvm_reduce(FUNCTIONS[function], &data, 2, type, fresh_tag(), "all", ROOT);
        if (instance == ROOT || code)
            say("%s %s -> %d:%s", TYPES[which].name, names[function], code, listed(&data, type, count));
    }
    for (int i = 0; i < count; i++) store(&data, type, i, 10 * instance + i);
    int code = pvm_gather(&all, &data, 2, type, fresh_tag(), "all", ROOT);
    if (instance == ROOT || code)
        say("%s gather -> %d:%s", TYPES[which].name, code, listed(&all, type, count * MEMBERS));
    memset(&data, 0, sizeof data);
    code = pvm_scatter(&data, &all, 2, type, fresh_tag(), "all", ROOT);
    if (instance >= ROOT || code) say("%s scatter -> %d:%s", TYPES[which].name, code, listed(&data, type, count));
}

static void beside_buffers(int instance) {
    int value = 1 << instance;
    pvm_packf("%+ %d", PvmDataDefault, 5);
    int received = loop_back(), sent = pvm_getsbuf();
    int code = pvm_reduce(bits, &value, 1, PVM_INT, fresh_tag(), "all", ROOT);
    if (instance == ROOT) say("a function of its own -> %d: %d", code, value);
    say("the buffers are kept: %d", pvm_getsbuf() == sent && pvm_getrbuf() == received && unpacked_int() == 5);
}

static void with_a_hole(int instance) {
    int value = 10 + instance, all[] = {-1, -1, -1, -1};
    pvm_barrier("all", MEMBERS);
    if (instance == 2) {
        pvm_lvgroup("all");
        SHOW(pvm_reduce(PvmSum, &value, 1, PVM_INT, TAG, "all", ROOT));
        SHOW(pvm_gather(all, &value, 1, PVM_INT, TAG, "all", ROOT));
        SHOW(pvm_scatter(&value, all, 1, PVM_INT, TAG, "all", ROOT));
        return;
    }
    AWAIT(pvm_gsize("all") == MEMBERS - 1);
    int code = pvm_reduce(PvmSum, &value, 1, PVM_INT, TAG, "all", ROOT);
    if (instance == ROOT) say("sum with a hole -> %d: %d", code, value);
}

static void mistakes(void) {
    int value = 1, other = 0, type = PVM_BYTE, count = 1, code = 0;
    SHOW(pvm_reduce(PvmSum, &value, 1, PVM_INT, TAG, "none", 0));
    pvm_joingroup("alone");
    SHOW(pvm_reduce(PvmSum, &value, 1, PVM_INT, TAG, "alone", 0));
    SHOW(pvm_reduce(PvmSum, &value, 1, PVM_INT, TAG, "alone", 3));
    SHOW(pvm_reduce(PvmSum, &value, 0, PVM_INT, TAG, "alone", 0));
    SHOW(pvm_reduce(PvmSum, NULL, 1, PVM_INT, TAG, "alone", 0));
    SHOW(pvm_reduce(PvmSum, &value, 1, 99, TAG, "alone", 0));
    SHOW(pvm_gather(&other, &value, 1, PVM_INT, TAG, "alone", 3));
    SHOW(pvm_gather(&other, &value, 0, PVM_INT, TAG, "alone", 0));
    SHOW(pvm_gather(&other, &value, 1, 99, TAG, "alone", 0));
    SHOW(pvm_scatter(&other, &value, 1, PVM_INT, TAG, "alone", 3));
    SHOW(pvm_scatter(&other, &value, 0, PVM_INT, TAG, "alone", 0));
    PvmSum(&type, &value, &other, &count, &code);
    say("PvmSum of bytes -> %d", code);
}

int main(int argc, char **argv) {
    int tids[MEMBERS];
    if (*begin(argc, argv)) {
        int instance = pvm_joingroup("all");
        pvm_barrier("all", MEMBERS);
        for (size_t which = 0; which < sizeof TYPES / sizeof *TYPES; which++) of_type(instance, which);
        beside_buffers(instance);
        with_a_hole(instance);
        over();
        await_go();
        return pvm_exit();
    }
    mistakes();
    for (int i = 0; i < MEMBERS; i++) {
        tids[i] = spawn_one("member");
        AWAIT(pvm_gsize("all") == i + 1);
    }
    for (int i = 0; i < MEMBERS; i++) {
        say("instance %d:", i);
        listen_to(tids[i]);
    }
    for (int i = 0; i < MEMBERS; i++) let_go(tids[i]);
    return pvm_exit();
}
