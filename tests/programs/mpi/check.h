/* What every self-checking program shares. A program lists its cases with CASES(...). It runs the
 * ones named on its command line, or else all, and rank 0 prints "passed" last. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* This rank, the job's size, and the neighbours in a ring. */
static int rank, ranks, next, previous;

static const char *current_case = "start-up";
static char current_variant[200];

/* Says which turn of a loop is running, for a failure's message. */
#define TRYING(...) snprintf(current_variant, sizeof current_variant, __VA_ARGS__)

#define FAIL(...) fail(__FILE__, __LINE__, __VA_ARGS__)

__attribute__((noreturn, format(printf, 3, 4))) static inline void
fail(const char *file, int line, const char *format, ...) {
    char problem[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d of %d in %s (%s): %s\n", file, line, rank, ranks, current_case,
            current_variant, problem);
    exit(1);
}

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

#define CHECK_EQUAL(found, expected)                                                               \
    do {                                                                                           \
        long long found_ = (found), expected_ = (expected);                                        \
        if (found_ != expected_) FAIL("%s is %lld, not %lld", #found, found_, expected_);          \
    } while (0)

#define CHECK_INTS(found, ...)                                                                     \
    do {                                                                                           \
        const int all_[] = {__VA_ARGS__};                                                          \
        for (int index_ = 0; index_ < COUNT(all_); index_++) {                                     \
            CHECK_EQUAL((found)[index_], all_[index_]);                                            \
        }                                                                                          \
    } while (0)

/* The `int` that an MPI function gives through its last argument. */
#define ASK(function, ...)                                                                         \
    __extension__({                                                                                \
        int answer_ = -12345;                                                                      \
        CHECK_EQUAL(function(__VA_ARGS__, &answer_), MPI_SUCCESS);                                 \
        answer_;                                                                                   \
    })

#define CHECK_CLASS(call, class)                                                                   \
    do {                                                                                           \
        int class_ = ASK(MPI_Error_class, call);                                                   \
        if (class_ != (class)) FAIL("%s gave error class %d, not %s", #call, class_, #class);      \
    } while (0)

#define CHECK_STATUS(status, source, tag, type, count)                                             \
    do {                                                                                           \
        CHECK_EQUAL((status).MPI_SOURCE, source);                                                  \
        CHECK_EQUAL((status).MPI_TAG, tag);                                                        \
        CHECK_EQUAL(ASK(MPI_Get_count, &(status), type), count);                                   \
    } while (0)

/* Zeroed memory. */
static inline void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (!memory) FAIL("no memory for %zu bytes", bytes);
    return memory;
}

/* A value that differs with both arguments, and has no short period. */
static inline unsigned pattern(unsigned seed, size_t index) {
    unsigned mixed = (unsigned)index * 2654435761u + seed * 2246822519u + 1;
    return mixed ^ mixed >> 15;
}

static inline void fill(unsigned char *bytes, size_t length, unsigned seed) {
    for (size_t index = 0; index < length; index++) bytes[index] = pattern(seed, index);
}

/* How many of the first bytes are as `fill` makes them. */
static inline size_t filled(const unsigned char *bytes, size_t length, unsigned seed) {
    size_t index = 0;
    while (index < length && bytes[index] == (unsigned char)pattern(seed, index)) index++;
    return index;
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

static inline int run_cases(int argc, char **argv, const Case *cases, int count) {
#ifdef THREAD_LEVEL
    CHECK_EQUAL(ASK(MPI_Init_thread, &argc, &argv, THREAD_LEVEL), THREAD_LEVEL);
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    int ran = 0;
    for (int index = 0; index < count; index++) {
        int wanted = argc == 1;
        for (int word = 1; word < argc; word++) wanted |= !strcmp(argv[word], cases[index].name);
        if (!wanted) continue;
        current_case = cases[index].name;
        current_variant[0] = '\0';
        cases[index].run();
        /* No message of the next case may meet a wildcard of this one. */
        MPI_Barrier(WORLD);
        ran++;
    }
    CHECK_EQUAL(ran, argc == 1 ? count : argc - 1);
    MPI_Finalize();
    if (rank == 0) puts("passed");
    return 0;
}

#define CASE(function) {#function, function}
#define CASES(...)                                                                                 \
    int main(int argc, char **argv) {                                                              \
        const Case cases[] = {__VA_ARGS__};                                                        \
        return run_cases(argc, argv, cases, COUNT(cases));                                         \
    }

#endif
