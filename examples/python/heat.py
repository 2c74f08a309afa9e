"""Solves the heat equation on a square plate whose edges are held at zero.

    muster run --libmpi muster -n 4 python3 examples/python/heat.py

Each rank owns a band of rows, and swaps its outermost ones with its neighbours at every step. The plate starts as
one sine wave, which the scheme shrinks by a known factor a step, so the result can be checked at every point.
"""

import sys

import numpy as np
from mpi4py import MPI

N, STEPS = 256, 500
ANGLE = np.pi / (N + 1)
# The diffusivity times the time step over the square of the spacing. The scheme is stable up to 0.25.
RATE = 0.2


def main():
    if MPI.COMM_WORLD.size > N:
        sys.exit("heat: there are more ranks than rows")
    line = MPI.COMM_WORLD.Create_cart([MPI.COMM_WORLD.size])
    up, down = line.Shift(0, 1)
    sines = np.sin(ANGLE * np.arange(1, N + 1))
    wave = np.outer(np.array_split(sines, line.size)[line.rank], sines)

    plate = np.pad(wave, 1)  # framed by the neighbours' rows and the cold edge
    own = plate[1:-1, 1:-1]
    for _ in range(STEPS):
        line.Sendrecv(plate[1], up, recvbuf=plate[-1], source=down)
        line.Sendrecv(plate[-2], down, recvbuf=plate[0], source=up)
        own += RATE * (plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:] - 4 * own)

    expected = wave * (1 - 8 * RATE * np.sin(ANGLE / 2) ** 2) ** STEPS
    greatest = np.array([own.max(), abs(own - expected).max()])
    line.Allreduce(MPI.IN_PLACE, greatest, MPI.MAX)
    peak, error = greatest
    if not error < 1e-12:
        sys.exit("heat: the result is wrong")
    if line.rank == 0:
        print(f"heat: {N}x{N} points, {STEPS} steps, peak {peak:.9f}: ok")
    line.Free()


if __name__ == "__main__":
    main()
