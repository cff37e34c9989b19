"""TensorFlow's recorded programs on lists. Its lists are values, so each change works on a copy."""

import numpy as np
import pytest

from gpuhal.ops import TensorArray, TensorList
from tests import vectors
from tests.support import assert_same_bits
from tests.vectors.differences import differs

ERRORS = {"index": IndexError, "empty": IndexError, "dtype": TypeError}


def pattern(shape):
    return None if np.ndim(shape) == 0 else shape.tolist()


def changed(method):
    def step(given, *arguments):
        twin = given.copy()
        value = method(twin, *arguments)
        return [twin] if value is None else [twin, value]

    return step


def declared(given, element_shape):
    """Declare up front what a graph would pass to the op that reads."""
    if pattern(element_shape) is None:
        return given
    own = given.element_shape or element_shape
    twin = TensorList(
        given.dtype, [max(a or -1, b) for a, b in zip(own, element_shape, strict=True)]
    )
    twin.extend(given)
    return twin


def list_step(op, given, attrs):
    handle = given.get("input_handle")
    if handle is not None and "element_shape" in given:
        handle = declared(handle, given["element_shape"])
    match op.removeprefix("TensorList"):
        case "EmptyTensorList":
            most = int(given["max_num_elements"])
            shape = pattern(given["element_shape"])
            return [TensorList(attrs["element_dtype"], shape, max_size=None if most < 0 else most)]
        case "Reserve":
            shape = pattern(given["element_shape"])
            return [TensorList(attrs["element_dtype"], shape, size=given["num_elements"])]
        case "FromTensor":
            return [TensorList.from_array(given["tensor"])]
        case "Split":
            return [TensorList.split(given["tensor"], given["lengths"])]
        case "ScatterV2":
            shape, size = pattern(given["element_shape"]), max(int(given["num_elements"]), 0)
            handle = TensorList(given["tensor"].dtype, shape, size=size)
            return changed(TensorList.scatter)(handle, given["indices"], given["tensor"])
        case "ScatterIntoExistingList":
            return changed(TensorList.scatter)(handle, given["indices"], given["tensor"])
        case "PushBack":
            return changed(TensorList.append)(handle, given["tensor"])
        case "PopBack":
            return changed(TensorList.pop)(handle)
        case "SetItem" if attrs["resize_if_index_out_of_bounds"]:
            return changed(TensorList.scatter)(handle, [given["index"]], given["item"][None])
        case "SetItem":
            return changed(TensorList.__setitem__)(handle, given["index"], given["item"])
        case "Resize":
            return changed(TensorList.resize)(handle, given["size"])
        case "ConcatLists":
            return changed(TensorList.extend)(given["input_a"], given["input_b"])
        case "GetItem":
            return [handle[given["index"]]]
        case "Gather":
            return [handle.gather(given["indices"])]
        case "Stack":
            return [handle.stack()]
        case "ConcatV2":
            for place, length in enumerate(given["leading_dims"]):
                if handle._store.slots[place] is None:
                    rest = handle.element_shape[1:]
                    handle = handle.copy()
                    handle[place] = np.zeros((length, *rest), handle.dtype)
            return handle.concat()
        case "Length":
            return [np.int32(len(handle))]
    assert op == "TensorListElementShape"
    shape = handle.element_shape
    return [np.int32(-1 if shape is None else [-1 if n is None else n for n in shape])]


def array_step(op, given, attrs):
    method = op.removeprefix("TensorArray").removesuffix("V3").lower()
    if not method:
        return [TensorArray(size=given["size"], **attrs)]
    handle, *arguments = given.values()
    if method == "size":
        return [np.int32(len(handle))]
    if "element_shape" in attrs:  # a graph's hint, which here is declared up front
        handle._pattern = handle._pattern or tuple(attrs["element_shape"])
    value = getattr(handle, method)(*arguments)
    return [] if value is None else value if isinstance(value, tuple) else [value]


@vectors.cases("tensor_list", "tensor_array")
def test_records(case, either_way):
    stored, handles = vectors.arrays(case.family), {}
    run = list_step if case.family == "tensor_list" else array_step
    for step in case.steps:
        given = {
            name: handles[key] if key[0] == "$" else stored[key]
            for name, key in step["args"].items()
        }
        if "error" not in step:
            for key, got in zip(
                step["results"].values(), run(step["op"], given, step["attrs"]), strict=True
            ):
                if key[0] == "$":
                    handles[key] = got
                else:
                    case.compare(got, stored[key])
        elif not differs(case):
            with pytest.raises(ERRORS.get(step["error"], ValueError), match="Tensor"):
                run(step["op"], given, step["attrs"])
        else:
            check_difference(case, run, step, given, stored)


def check_difference(case, run, step, given, stored):
    """TensorFlow refuses these. Here they act as on a Python list of the same items."""
    if case.family == "tensor_array":
        handle, first = given["handle"], stored[case.steps[1]["args"]["value"]]
        if "value" not in given:
            handle.write(2, 2 * first)
        got = run(step["op"], given, step["attrs"]) or [handle.read(2)]
        want = (
            given["value"]
            if "value" in given
            else np.stack([first, first, 2 * first])[given.get("index", given.get("indices"))]
        )
        assert_same_bits(got[0], want)
        return
    (got,) = run(step["op"], given, step["attrs"])
    if "ScatterV2" in step["op"]:
        want = np.zeros((max(2, given["indices"].max() + 1), 3), "float32")
        want[given["indices"]] = given["tensor"]
    else:
        want = stored[case.steps[0]["args"]["tensor"]].copy()
        if "item" in given:
            want[given["index"]] = given["item"]
        else:
            want = want[given.get("index", given.get("indices", ...))]
    assert_same_bits(got.stack() if isinstance(got, TensorList) else got, want)
