/* mpcc and its kin link this into a program, which then hands itself to poe before main runs.
 *
 * Programs keep this code for ever, so it only decides whether poe is wanted, and leaves the rest to
 * the installed one.
 */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The build appends these, from poe's table and PSE's signs. The lists end with a null pointer. */
extern const char *const muster_poe_flags[], *const muster_poe_variables[];
extern const char muster_poe_host_list[];

/* The library shows where the prefix is, so a program that calls none of it must load it too. */
extern int PMPI_Initialized(int *);
__attribute__((used)) static int (*const library)(int *) = PMPI_Initialized;

static int is_set(const char *name) {
    const char *value = getenv(name);
    return value && *value;
}

static int is_any_set(const char *const *names) {
    for (; *names; names++)
        if (is_set(*names)) return 1;
    return 0;
}

/* The shell of `srun --pty` is a task, but what is typed there is not. The tasks of a further srun
 * inherit the variable, but not the terminal. */
static int was_typed_under_srun(void) {
    if (!is_set("SLURM_PTY_PORT") || getsid(0) == getpid()) return 0;
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0) close(terminal);
    return terminal >= 0;
}

static int was_launched(void) {
    static const char *const never_sruns[] = {"MP_CHILD", "MUSTER_RANK", "MPI_LOCALRANKID", "PMI_PORT",
                                              "OMPI_COMM_WORLD_SIZE", 0};
    /* With --mpi, or a site's default for it, srun gives these to its shell too. */
    static const char *const others[] = {"PMI_RANK", "PMIX_RANK", 0};
    if (is_any_set(never_sruns)) return 1;
    if (was_typed_under_srun()) return 0;
    const char *step = getenv("SLURM_STEP_ID");
    /* Ten digits are the id of a batch script, or of salloc's shell. */
    return is_any_set(others) || (step && *step && strlen(step) < 10);
}

/* Where nothing asks for poe, a program stays one plain process, as a debugger needs it. */
static int wants_poe(int count, char **arguments) {
    for (int word = 1; word < count; word++)
        for (const char *const *flag = muster_poe_flags; *flag; flag++)
            if (strcmp(arguments[word], *flag) == 0) return 1;
    return is_any_set(muster_poe_variables) || is_set("SLURM_JOB_NODELIST") ||
           is_set("MUSTER_JOB_FOLDER") || access(muster_poe_host_list, F_OK) == 0;
}

static int find_poe(struct dl_phdr_info *loaded, size_t size, void *path) {
    (void)size;
    const char *name = strrchr(loaded->dlpi_name, '/');
    if (!name || strcmp(name, "/libmpi.so.12") != 0) return 0;
    snprintf(path, PATH_MAX, "%.*s/../bin/poe", (int)(name - loaded->dlpi_name), loaded->dlpi_name);
    return 1;
}

/* 101 is the first priority that is a program's own, so its static objects are not yet made. */
__attribute__((constructor(101))) static void start_in_parallel(int count, char **arguments) {
    int earlier_error = errno;
    int stays = count < 1 || getauxval(AT_SECURE) || was_launched() || !wants_poe(count, arguments);
    errno = earlier_error;
    if (stays) return;

    /* The path as it was typed means the same file on other hosts, where a resolved one may not. */
    const char *typed = (const char *)getauxval(AT_EXECFN);
    char program[PATH_MAX + 2], poe[PATH_MAX];
    if (!typed) typed = arguments[0];
    snprintf(program, sizeof program, "%s%s", strchr(typed, '/') ? "" : "./", typed);

    char **words = calloc((size_t)count + 2, sizeof *words);
    if (words) {
        words[0] = "poe";
        words[1] = program;
        memcpy(words + 2, arguments + 1, (size_t)(count - 1) * sizeof *words);
        if (dl_iterate_phdr(find_poe, poe)) execv(poe, words);
        execvp("poe", words);
    }
    fprintf(stderr,
            "error: %s cannot start poe: %s\n"
            "  put it on the PATH with: eval \"$(muster env)\"\n",
            program, strerror(errno));
    _exit(1);
}
