"""Passes an object around a ring and sums an array, then names the library that did it."""

import array

from mpi4py import MPI

world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
assert world.sendrecv({"from": world.rank}, dest=right, source=left) == {"from": left}

counts = array.array("i", [1] * 1000)
world.Allreduce(MPI.IN_PLACE, counts)
assert set(counts) == {world.size}

if world.rank == 0:
    print(world.size, "ranks agree on", MPI.Get_library_version())
