"""One object of each kind that pickles. Run it to store a new version's; never replace a file.

For the kinds that gpuhal 0.3.0 has, the files of version 1 are byte for byte what it writes.
"""

import pickle
from pathlib import Path

import numpy as np

import gpuhal as gh
from gpuhal import ops
from gpuhal.numpy import random

FOLDER = Path(__file__).with_name("pickles")


def array():
    return gh.asarray(np.arange(6, dtype="int32").reshape(2, 3)).T


def tensor_list():
    made = ops.TensorList("int32", (None,), size=2, max_size=4)
    made[1] = [9, 9]
    made[1] = [1, 2]
    made.append([3, 4])
    return made


def tensor_array():
    made = ops.TensorArray("int32", 1, dynamic_size=True)
    made.write(0, [1])
    made.write(2, [2, 3])
    made.read(0)
    made.grad().write(2, [4, 5])
    return made


def generator():
    return gh.random.Generator.from_state(key=2**63 + 5, counter=2**100 + 7)


def numpy_generator():
    return random.default_rng(7)


def random_state():
    return random.RandomState(7)


def philox():
    return random.Philox(7)


def kernel():
    source = """HAL_KERNEL void other() {}
    HAL_KERNEL void put(HAL_GLOBAL T *x, U more) { *x = 2 * HALF - LESS + (T)more; }"""
    return gh.Kernel(source, name="put", defines={"T": np.float32, "HALF": 0.5, "LESS": -2})


def device():
    return gh.device("opencl:0")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    generators = generator, numpy_generator, random_state, philox
    for make in array, tensor_list, tensor_array, *generators, kernel, device:
        kind, version, _ = make().__reduce__()[1]
        if not (path := FOLDER / f"{kind}-{version}.pickle").exists():
            path.write_bytes(pickle.dumps(make(), 4))
