"""Each of two ranks waits for the other. With an argument, a thread sends after all."""
import sys
import threading

import numpy  # noqa: F401 (its BLAS may keep idle threads)
from mpi4py import MPI
from mpi4py.util import pkl5

world = MPI.COMM_WORLD
if sys.argv[1:]:
    threading.Timer(4, world.send, ("late", 1 - world.rank, 7)).start()
    world.recv(source=1 - world.rank, tag=7)
elif world.rank == 0:
    world.recv(source=1, tag=7)  # plain
else:
    pkl5.Intracomm(world).recv(source=0, tag=7)  # wrapped
