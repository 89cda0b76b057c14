/* Making a collective call in any of its three forms. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* Makes the call, and waits for its end. */
#define IN_FORM(form, Name, Iname, ...)                                                            \
    do {                                                                                           \
        MPI_Request request_ = MPI_REQUEST_NULL;                                                   \
        if ((form) == BLOCKING) MPI_##Name(__VA_ARGS__);                                           \
        if ((form) == NONBLOCKING) MPI_##Iname(__VA_ARGS__, &request_);                            \
        if ((form) == PERSISTENT) {                                                                \
            MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request_);                              \
            MPI_Start(&request_);                                                                  \
        }                                                                                          \
        MPI_Wait(&request_, MPI_STATUS_IGNORE);                                                    \
        if ((form) == PERSISTENT) MPI_Request_free(&request_);                                     \
    } while (0)

#endif
