/* A program lists its scenes with SCENES(...), and plays the one that its first argument names. */
#ifndef SCENES_H
#define SCENES_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, ranks, word;

struct scene {
    const char *name;
    void (*play)(void);
};

#define SCENE(name) {#name, name}

/* A scene whose name starts with "threads" may have several that call MPI. */
#define SCENES(...)                                                                                \
    int main(int count, char **words) {                                                            \
        static const struct scene scenes[] = {__VA_ARGS__};                                        \
        int level = count > 1 && strncmp(words[1], "threads", 7) == 0 ? MPI_THREAD_MULTIPLE : 0;   \
        MPI_Init_thread(&count, &words, level, &level);                                            \
        MPI_Comm_rank(WORLD, &rank);                                                               \
        MPI_Comm_size(WORLD, &ranks);                                                              \
        for (size_t index = 0; count > 1 && index < sizeof scenes / sizeof *scenes; index++) {     \
            if (strcmp(scenes[index].name, words[1]) != 0) continue;                               \
            MPI_Barrier(WORLD);                                                                    \
            scenes[index].play();                                                                  \
            return MPI_Finalize();                                                                 \
        }                                                                                          \
        return MPI_Abort(WORLD, 2);                                                                \
    }

#define SEND(to, tag) MPI_Send(&word, 1, MPI_INT, to, tag, WORLD)
#define RECEIVE(from, tag) MPI_Recv(&word, 1, MPI_INT, from, tag, WORLD, MPI_STATUS_IGNORE)

#endif
