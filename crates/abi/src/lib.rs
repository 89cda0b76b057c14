//! The MPI library's C functions, with the binary interface of MPICH.
