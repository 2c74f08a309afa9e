# Both ranks send before they receive.
# Ranks: 2. Deadlock: the program works only because a send is buffered.
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
world.send(array("i", [1]), 1 - world.rank)  # here
world.recv(source=1 - world.rank)
