/* POE's markers: MP_PMLIGHTS lights for each rank, and a line of text. `muster watch` shows them. */
#ifndef MP_MARKER_H
#define MP_MARKER_H

#include <stdlib.h>

#include "muster_trace.h"

/* Colours go from 0 to 102. A negative light changes only the text. */
static __inline__ void mpc_marker(int light, int colour, const char *text)
{
    muster_trace_note(4, text, light, colour);
}

static __inline__ int mpc_nlights(void)
{
    const char *count = getenv("MP_PMLIGHTS");
    return count ? atoi(count) : 0;
}

#endif
