/* Where programs written for Open MPI look for its GPU queries. mpi.h declares the functions. */
#ifndef MUSTER_MPI_EXT_H
#define MUSTER_MPI_EXT_H

#include "mpi.h"

#define MPIX_CUDA_AWARE_SUPPORT 0
#define MPIX_ROCM_AWARE_SUPPORT 0

#endif
