"""Each rank waits for the other, beside an idle pool of threads."""
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI


def exchange(world):
    world.recv(source=1 - world.rank, tag=7)  # the receive


with ThreadPoolExecutor() as pool:
    pool.submit(print, "working").result()
    exchange(MPI.COMM_WORLD)
