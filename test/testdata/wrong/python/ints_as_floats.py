# The two arrays have different types.
# Ranks: 2. Error: the type signatures of the two ends differ.
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    world.Send(array("i", [1, 2]), 1)  # here, on rank 0
else:
    world.Recv(array("f", [0, 0]), 0)  # here, on rank 1
