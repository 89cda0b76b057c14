"""Rank 1 sleeps, and then sends to rank 0."""

import time

from mpi4py import MPI

import muster_trace

with muster_trace.region("whole"):
    if MPI.COMM_WORLD.rank == 1:
        time.sleep(0.6)
        MPI.COMM_WORLD.send("word", 0)
    else:
        MPI.COMM_WORLD.recv(source=1)
