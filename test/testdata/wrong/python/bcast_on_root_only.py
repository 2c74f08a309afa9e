# The other rank goes on to the barrier.
# Ranks: 2. Error: the ranks of a collective do not agree.
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    world.Bcast(array("d", [1]))  # here, on rank 0
world.Barrier()  # here
