/* What the library prints of errors, and what PvmAutoErr makes it do. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "common.h"

static FILE *complaints;

/* Prints what has gone to standard error since the last time, without the task's id. */
static void show_complaints(void) {
    static long read_so_far;
    char line[256];
    fseek(complaints, read_so_far, SEEK_SET);
    while (fgets(line, sizeof line, complaints)) {
        const char *rest = strchr(line, ']');
        printf("  %s%s", rest && !strncmp(line, "libpvm [t", 9) ? "libpvm [task" : "", rest ? rest : line);
    }
    read_so_far = ftell(complaints);
}

#define TRY(call) (say("%s -> %d", #call, call), show_complaints())

static void fatal(const char *program, const char *setting) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        execl(program, program, setting, (char *)NULL);
        _exit(99);
    }
    waitpid(child, &status, 0);
    say("with PvmAutoErr %s: failed %d, aborted %d", setting, status != 0,
        WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    show_complaints();
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        pvm_setopt(PvmAutoErr, atoi(part));
        pvm_freebuf(9999);
        return pvm_exit();
    }
    int value = 0;
    complaints = tmpfile();
    if (!complaints || dup2(fileno(complaints), STDERR_FILENO) < 0) return 2;
    TRY(pvm_freebuf(9999));
    TRY(pvm_perror("quiet"));
    SHOW(pvm_setopt(PvmAutoErr, 1));
    TRY(pvm_pkint(&value, 1, 1));
    TRY(pvm_mkbuf(77));
    TRY(pvm_setrbuf(9999));
    TRY(pvm_getrbuf());
    TRY(pvm_perror("after a success"));
    say("pvm_strerror: %s", pvm_strerror());
    pvm_initsend(PvmDataDefault);
    TRY(pvm_send(pvm_mytid(), -1));
    loop_back();
    TRY(pvm_upkint(&value, 1, 1));
    TRY(pvm_getopt(99));
    TRY(pvm_archcode("CRAY2"));
    say("these are answers, not errors:");
    TRY(pvm_parent());
    TRY(pvm_pstat(pvm_mytid() + 5000));
    TRY(pvm_mstat("absent"));
    TRY(pvm_recvinfo("absent", 0, PvmMboxDefault));
    TRY(pvm_gsize("absent"));
    TRY(pvm_spawn("no-such-pvm-program", NULL, PvmTaskDefault, NULL, 1, &value));
    fatal(own_path, "2");
    fatal(own_path, "3");
    return pvm_exit();
}
