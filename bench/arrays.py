"""NumPy's side of arrays.c, with the same arguments, data and digest."""

import sys
import time

import numpy

COLUMNS = 5000


def scatter(array):
    sums = numpy.zeros(100, dtype=numpy.int64)
    numpy.add.at(sums, array, array)
    return sums


OPERATIONS = {
    "grade": lambda array: numpy.argsort(array, kind="stable"),
    "prefix": numpy.cumsum,
    "sum": numpy.sum,
    "sum-0": lambda array: array.sum(axis=0),
    "sum-1": lambda array: array.sum(axis=1),
    "maxval": numpy.max,
    "iparity": numpy.bitwise_xor.reduce,
    "count": numpy.count_nonzero,
    "shift": lambda array: numpy.roll(array, -1),
    "transpose": lambda array: numpy.ascontiguousarray(array.T),
    "scatter": scatter,
}

DATA = {
    "doubles": lambda bits: (bits >> 11) * 2.0**-53,
    "small": lambda bits: (bits >> 44) * 2.0**-10,
    "matrix": lambda bits: DATA["small"](bits[:len(bits) // COLUMNS * COLUMNS]).reshape(-1, COLUMNS),
    "integers": lambda bits: bits.view(numpy.int64),
    "repeated": lambda bits: (bits % 100).view(numpy.int64),
    "flags": lambda bits: (bits & 1).astype(bool),
}


def drawn(count):
    bits = numpy.arange(1, count + 1, dtype=numpy.uint64)
    for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31):
        bits *= numpy.uint64(factor)
        bits ^= bits >> shift
    return bits


def digest(result):
    bits = numpy.ravel(result).view(numpy.uint64)
    bits ^= bits >> 32
    bits *= numpy.arange(1, 2 * len(bits), 2, dtype=numpy.uint64)
    return bits.sum()


def main(operation, data, elements, repeats):
    array = DATA[data](drawn(int(elements)))
    times = []
    for _ in range(int(repeats)):
        result = None
        began = time.perf_counter()
        result = OPERATIONS[operation](array)
        times.append(time.perf_counter() - began)
    print(f"{min(times):.9f} {digest(result)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
