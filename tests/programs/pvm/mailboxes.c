/* The mailboxes, and the database of PVM 3.3 that is built on them. */
#include "common.h"

static int put(char *name, int value, int flags) {
    pvm_packf("%+ %d", PvmDataDefault, value);
    return pvm_putinfo(name, pvm_getsbuf(), flags);
}

static int get(char *name, int index, int flags) {
    int buffer = pvm_recvinfo(name, index, flags);
    return buffer < 0 ? buffer : buffer == pvm_getrbuf() ? unpacked_int() : -999;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct pvmmboxinfo *)a)->mi_name, ((const struct pvmmboxinfo *)b)->mi_name);
}

static void list(char *pattern) {
    int count = 0;
    struct pvmmboxinfo *classes, sorted[32];
    int code = pvm_getmboxinfo(pattern, &count, &classes);
    say("pattern %s -> %d, with %d classes", pattern, code, count);
    if (count == 0) return;
    memcpy(sorted, classes, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_name);
    for (const struct pvmmboxinfo *class = sorted; class < sorted + count; class++)
        for (int i = 0; i < class->mi_nentries; i++) {
            int owner = class->mi_owners[i];
            const char *whose = owner == pvm_mytid() ? "mine" : owner ? "another's" : "nobody's";
            say("  %s[%d] is %s, with flags %d", class->mi_name, class->mi_indices[i], whose, class->mi_flags[i]);
        }
}

static int matches(char *pattern) {
    int count = 0;
    struct pvmmboxinfo *classes;
    int code = pvm_getmboxinfo(pattern, &count, &classes);
    return code < 0 ? code : count;
}

static void stranger(void) {
    SHOW(get("single", 0, PvmMboxDefault));
    SHOW(put("single", 3, PvmMboxDefault));
    SHOW(put("single", 3, PvmMboxOverWritable));
    SHOW(get("single", 0, PvmMboxReadAndDelete));
    SHOW(pvm_delinfo("single", 0, 0));
    SHOW(put("open", 21, PvmMboxDefault));
    SHOW(put("open", 22, PvmMboxOverWritable));
    SHOW(get("open", 0, PvmMboxReadAndDelete));
    SHOW(put("many", 15, PvmMboxMultiInstance));
    SHOW(put("kept", 30, PvmMboxPersistent));
    SHOW(put("kept2", 31, PvmMboxPersistent));
    SHOW(put("fleeting", 40, PvmMboxDefault));
    SHOW(pvm_delete("old", 0));
    over();
    await_go();
    usleep(20000);
    put("awaited", 50, PvmMboxPersistent);
}

static void own_entries(void) {
    SHOW(get("single", 0, PvmMboxDefault));
    SHOW(pvm_delinfo("single", 0, 0));
    SHOW(put("single", 1, PvmMboxDefault));
    SHOW(length_of(pvm_getsbuf()));
    SHOW(put("single", 2, PvmMboxDefault));
    SHOW(get("single", 0, PvmMboxDefault));
    SHOW(get("single", 1, PvmMboxDefault));
    SHOW(get("single", -1, PvmMboxDefault));
    SHOW(put("", 1, PvmMboxDefault));
    SHOW(put(NULL, 1, PvmMboxDefault));
    SHOW(pvm_delinfo("single", -1, 0));
    SHOW(put("open", 19, PvmMboxOverWritable));
    SHOW(put("open", 20, PvmMboxOverWritable));
    SHOW(get("open", 0, PvmMboxDefault));
    for (int value = 10; value < 13; value++) SHOW(put("many", value, PvmMboxMultiInstance));
    SHOW(pvm_delinfo("many", 1, 0) >= 0);
    SHOW(get("many", 1, PvmMboxDefault));
    SHOW(get("many", 1, PvmMboxFirstAvail));
    SHOW(get("many", 3, PvmMboxFirstAvail));
    SHOW(put("many", 13, PvmMboxMultiInstance));
    SHOW(get("many", 0, PvmMboxReadAndDelete));
    SHOW(get("many", 0, PvmMboxFirstAvail));
    int both = PvmMboxMultiInstance | PvmMboxOverWritable;
    SHOW(put("direct", 60, both));
    SHOW(put("direct", 61, both));
    SHOW(put("direct", 64, both | 5 << PvmMboxDirectIndexShift));
    SHOW(get("direct", 0, PvmMboxDefault));
    SHOW(get("direct", 1, PvmMboxDefault));
}

static void old_database(void) {
    int data = 0;
    SHOW(pvm_lookup("old", -1, &data));
    SHOW(pvm_insert("old", -1, 70));
    SHOW(pvm_insert("old", -1, 71));
    SHOW(pvm_insert("old", 5, 75));
    SHOW(pvm_insert("old", 5, 76));
    SHOW(pvm_insert("old", -2, 77));
    SHOW(pvm_lookup("old", 5, &data));
    SHOW(data);
    SHOW(pvm_lookup("old", 3, &data));
    SHOW(pvm_lookup("old", -1, &data));
    SHOW(data);
    SHOW(pvm_delete("old", 1) >= 0);
    SHOW(pvm_delete("old", 1));
}

int main(int argc, char **argv) {
    if (*begin(argc, argv)) {
        stranger();
        return pvm_exit();
    }
    own_entries();
    old_database();
    int child = spawn_one("stranger");
    listen_to(child);
    list("*");
    let_go(child);
    SHOW(get("awaited", 0, PvmMboxWaitForInfo));
    AWAIT(matches("fleeting") == 0);
    list("kept");
    SHOW(get("kept", 0, PvmMboxDefault));
    SHOW(put("kept", 32, PvmMboxDefault));
    SHOW(pvm_delinfo("kept2", 0, 0));
    list("many");
    SHOW(matches("ingl"));
    SHOW(matches(""));
    SHOW(matches("absent"));
    return pvm_exit();
}
