"""Sums squares in two pools in turn, and says what the workers ran on."""

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(number):
    return number * number


if __name__ == "__main__":
    for _ in range(2):
        with MPIPoolExecutor(3) as pool:
            library = pool.submit(MPI.Get_library_version).result().split()[0]
            print(sum(pool.map(square, range(100))), pool.num_workers, library)
