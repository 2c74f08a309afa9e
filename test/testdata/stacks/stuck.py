"""As stuck.c, in Python."""
import os
import time

from mpi4py import MPI


class Lösung:
    def converge(self):
        while os.path.exists("hold"):
            time.sleep(0.2)


def exchange():
    MPI.COMM_WORLD.Barrier()


print(os.getpid(), flush=True)
if MPI.COMM_WORLD.rank == 1:
    Lösung().converge()
exchange()
print("done")
