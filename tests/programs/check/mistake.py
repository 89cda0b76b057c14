"""Integers are received as floats, and both ranks send before they receive."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
assert world.sendrecv(world.rank, other) == other and world.allreduce(1) == 2
world.Send(array("i", [0] * 4), other)
world.Recv(array("f", [0] * 4), other)
