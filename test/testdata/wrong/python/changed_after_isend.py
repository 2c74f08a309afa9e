# The array is changed before the wait.
# Ranks: 1. Error: a buffer is changed while an operation owns it.
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
x = array("d", [1])
request = world.Isend(x, 0)  # here, on rank 0
x[0] = 2
world.Recv(array("d", [0]), 0)
request.Wait()  # here, on rank 0
