# The program catches the error, and goes on.
# Ranks: 2. Error: a rank is invalid.
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
try:
    world.Send(array("i", [1]), world.size)  # here
except MPI.Exception:
    pass
