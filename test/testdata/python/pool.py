"""Prints a sum that mpi4py.futures has shared out, and whether every worker had our library."""

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(n):
    return n * n, "muster" in MPI.Get_library_version()


if __name__ == "__main__":
    with MPIPoolExecutor(2) as pool:
        squares, ours = zip(*pool.map(square, range(100)))
    print(sum(squares), all(ours))
