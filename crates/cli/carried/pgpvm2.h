/* PGPVM2's calls, which record a PVM program for PGSORT and PG.
 *
 * They do nothing unless USE_PGTRACE is defined. muster's library records PVM's own calls by itself,
 * so none is renamed here. */
#ifndef PGPVM2_H
#define PGPVM2_H

/* PGPVM2's programs call assert, exit and sleep without including these. */
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef USE_PGTRACE

#ifdef __cplusplus
extern "C" {
#endif

/* Starts the recording: its file or "", a host or "", and how many processors to show or 0. */
int pg_startadmin(const char *, const char *, int);
/* With "y", records this task from here on. */
int pg_tids(const char *);
/* Stops recording this task. */
int pg_close(void);
/* Begin and end the section with this label. */
int pg_beglab(int);
int pg_endlab(int);
/* Checks that every label that was begun has ended. */
int pg_veriflab(void);

#ifdef __cplusplus
}
#endif

#else

/* A function, so that no compiler warns of a statement with no effect. */
static __inline__ int pg_untraced(void)
{
    return 0;
}

#define pg_startadmin(file, host, limit) ((void)(file), (void)(host), (void)(limit), pg_untraced())
#define pg_tids(answer) ((void)(answer), pg_untraced())
#define pg_close() pg_untraced()
#define pg_beglab(label) ((void)(label), pg_untraced())
#define pg_endlab(label) ((void)(label), pg_untraced())
#define pg_veriflab() pg_untraced()

#endif

#endif
