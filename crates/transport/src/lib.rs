//! Bytes between endpoints. Knows nothing of MPI.
