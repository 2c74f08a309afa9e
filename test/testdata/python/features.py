"""What Python programs lean on: NumPy's types, pickles, callbacks, errors as exceptions, and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
after, before = (rank + 1) % size, (rank - 1) % size
assert "muster" in MPI.Get_library_version()

# mpi4py 4 has float16 where the MPI that it was built for has.
has_half = getattr(MPI, "FLOAT16_T", MPI.DATATYPE_NULL) != MPI.DATATYPE_NULL
for code in "bhilBHILfdgFDG" + "e" * has_half:
    total = np.zeros(5, code)
    world.Allreduce(np.arange(5).astype(code), total)
    assert (total == size * np.arange(5)).all(), code

assert world.sendrecv({"long": [rank] * 100_000}, after) == {"long": [before] * 100_000}


def keep_left(left, right, _):
    right[:] = left


op = MPI.Op.Create(keep_left, commute=False)
first = np.array([rank + 7])
world.Iallreduce(MPI.IN_PLACE, first, op).Wait()
assert first[0] == 7

try:
    world.send(None, size)
    raise AssertionError("a send to no rank has succeeded")
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK


def ring(tag):
    got = np.empty(20_000, int)
    for turn in range(20):
        world.Sendrecv(np.full_like(got, rank + turn), after, tag, got, before, tag)
        assert (got == before + turn).all()
    return tag


assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
with ThreadPoolExecutor(4) as threads:
    assert list(threads.map(ring, range(4))) == [0, 1, 2, 3]

world.Barrier()
if rank == 0:
    print("ok")
