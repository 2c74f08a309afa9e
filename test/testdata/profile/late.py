import time
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
x, y = array("d", [0]), array("d", [0])
for step in range(10):
    time.sleep(0.25 if world.rank == 1 else 0.01)
    world.Allreduce(x, y)  # @allreduce
