/* Options: their defaults, their limits, and what children inherit. */
#include "common.h"

static void show_option(const char *name, int option) {
    int value = pvm_getopt(option);
    if (value == pvm_mytid())
        say("%s is this task", name);
    else if (printer && value == printer)
        say("%s is the parent", name);
    else
        say("%s is %d", name, value);
}

#define OPTION(option) show_option(#option, option)

static void show_sinks(void) {
    OPTION(PvmOutputTid);
    OPTION(PvmOutputCode);
    OPTION(PvmOutputContext);
    OPTION(PvmSelfOutputTid);
    OPTION(PvmSelfOutputCode);
    OPTION(PvmSelfOutputContext);
}

int main(int argc, char **argv) {
    int reports_errors = pvm_getopt(PvmAutoErr);
    if (*begin(argc, argv)) {
        say("PvmAutoErr was %d", reports_errors);
        OPTION(PvmRoute);
        OPTION(PvmFragSize);
        show_sinks();
        over();
        return pvm_exit();
    }
    int me = pvm_mytid();
    say("PvmAutoErr was %d", reports_errors);
    OPTION(PvmRoute);
    OPTION(PvmDebugMask);
    show_sinks();
    OPTION(PvmTraceTid);
    OPTION(PvmTraceCode);
    OPTION(PvmTraceContext);
    OPTION(PvmTraceBuffer);
    OPTION(PvmTraceOptions);
    OPTION(PvmSelfTraceTid);
    OPTION(PvmSelfTraceCode);
    OPTION(PvmSelfTraceContext);
    OPTION(PvmSelfTraceBuffer);
    OPTION(PvmSelfTraceOptions);
    OPTION(PvmFragSize);
    OPTION(PvmResvTids);
    OPTION(PvmShowTids);
    OPTION(PvmPollType);
    OPTION(PvmPollTime);
    OPTION(PvmNoReset);

    SHOW(pvm_getopt(0));
    SHOW(pvm_getopt(26));
    SHOW(pvm_setopt(26, 1));
    SHOW(pvm_setopt(PvmRoute, 0));
    SHOW(pvm_setopt(PvmRoute, 4));
    SHOW(pvm_setopt(PvmRoute, PvmDontRoute));
    SHOW(pvm_setopt(PvmRoute, PvmRouteDirect));
    OPTION(PvmRoute);
    SHOW(pvm_setopt(PvmFragSize, 1));
    SHOW(pvm_setopt(PvmFragSize, 8192));
    OPTION(PvmFragSize);
    SHOW(pvm_setopt(PvmShowTids, 0));
    SHOW(pvm_setopt(PvmShowTids, 1));
    SHOW(pvm_setopt(PvmResvTids, 1));
    SHOW(pvm_setopt(PvmResvTids, 0));
    SHOW(pvm_setopt(PvmNoReset, 1));
    SHOW(pvm_setopt(PvmNoReset, 0));
    SHOW(pvm_setopt(PvmPollType, PvmPollSleep));
    SHOW(pvm_setopt(PvmTraceBuffer, 100));
    SHOW(pvm_setopt(PvmTraceBuffer, 0));
    SHOW(pvm_setopt(PvmTraceOptions, PvmTraceCount));
    SHOW(pvm_setopt(PvmTraceOptions, PvmTraceFull));

    SHOW(pvm_setopt(PvmOutputCode, 7));
    SHOW(pvm_setopt(PvmOutputTid, -5));
    SHOW(pvm_setopt(PvmOutputTid, me));
    SHOW(pvm_setopt(PvmOutputCode, 7));
    SHOW(pvm_setopt(PvmOutputContext, 5));
    show_sinks();
    listen_to(spawn_one("heir"));
    return pvm_exit();
}
