from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.ops import TensorArray, TensorList
from gpuhal.runtime.device import context_of
from tests.support import WIDTHS, Guarded, assert_same_bits, random_bits


@pytest.fixture
def launches(device, monkeypatch):
    """The calls that put work on the device."""
    driver, calls = context_of(device).driver, []
    for name in "launch", "copy", "upload":
        original = getattr(driver, name)
        monkeypatch.setattr(driver, name, lambda *a, f=original: calls.append(f) or f(*a))
    return calls


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1), st.integers(0, 40)), max_size=25))
def test_programs_match_python_lists_of_ragged_items(steps):
    pairs = [(TensorList("float32", (None, 3)), []) for _ in range(2)]
    for seed, (action, which, size) in enumerate(steps):
        (mine, model), (other, other_model) = pairs[which], pairs[1 - which]
        value = random_bits((size, 3), "float32", seed)
        if action == 0 and model:
            assert_same_bits(mine.pop(), model.pop())
        elif action == 1 and model:
            mine[-size % len(model)] = model[-size % len(model)] = value
        elif action == 2:
            pairs[1 - which] = mine.copy(), model.copy()
        elif action == 3 and len(other_model) < 20:
            mine.extend(other)
            model.extend(other_model)
        else:
            mine.append(gh.asarray(value))
            model.append(value)
    for mine, model in pairs:
        joined, lengths = mine.concat()
        assert_same_bits(joined, np.concatenate([np.empty((0, 3), "float32"), *model]))
        assert lengths.tolist() == [len(item) for item in model]


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("width", [3, 16])
def test_gather_keeps_bits_in_bounds(dtype, width):
    rows, indices = random_bits((5, width), dtype), [4, 4, 0, 1, 6, 5, -5]
    items = TensorList.from_array(rows)
    items.resize(7)
    want = np.concatenate([rows, np.zeros((2, width), dtype)])[indices]
    out = Guarded(want[::-1])
    assert_same_bits(items.gather(gh.asarray(indices), out=out.array), want)
    assert_same_bits(items.gather(indices, out=out.array[::-1]), want)
    out.check()


def test_items_are_values(launches):
    x, items = gh.asarray([1, 2], "float32"), TensorList("float32")
    items.append(x)
    x[...] = 0
    first = items[0]
    launches.clear()
    twin = items.copy()
    assert not launches
    for _ in range(50):
        items[0] = x
    assert first.numpy().tolist() == twin[0].numpy().tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        first[0] = 5


@pytest.mark.large
def test_10000_items_append_cheaply_and_stack_in_a_handful_of_launches(launches):
    rows, items = gh.arange(30_000, dtype="float32").reshape(-1, 3), TensorList("float32")
    launches.clear()
    for row in rows:
        items.append(row)
    assert len(launches) < 10_000 + 40
    order = np.random.default_rng(0).permutation(10_000)
    launches.clear()
    stacked, shuffled = items.stack(), items.gather(order)
    assert len(launches) <= 5
    assert_same_bits(stacked, rows.numpy())
    assert_same_bits(shuffled, rows.numpy()[order])


def test_replaced_items_are_reclaimed(device):
    x, items = gh.zeros(1024, "float32"), TensorList("float32", size=2)
    before = device.memory.used
    for step in range(60):
        items[step % 2] = x
    assert device.memory.used - before <= 6 * x.nbytes


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda t: t.scatter([0, -9], np.ones((2, 2), "float32")), IndexError),
        (lambda t: t.scatter([0, 3], np.ones((2, 2), "float32")), ValueError),
        (lambda t: t.extend([[1, 2], [1, 2]]), ValueError),
        (lambda t: t.extend([[1, 2, 3]]), ValueError),
        (lambda t: t.extend(TensorList("int32")), TypeError),
        (lambda t: t.append(np.ones(2)), TypeError),
        (lambda t: t.resize(4), ValueError),
        (lambda t: t[0.0], TypeError),
    ],
)
def test_a_refused_call_leaves_the_list_as_it_was(call, error):
    items = TensorList("float32", [2], size=1, max_size=3)
    items.append([7, 8])
    with pytest.raises(error, match="TensorList"):
        call(items)
    assert [item.numpy().tolist() for item in items] == [[0, 0], [7, 8]]


def test_running_out_of_memory_leaves_the_list_as_it_was(device):
    items, x = TensorList.from_array(np.float32([[7, 8]])), gh.zeros(2, "float32")
    device.memory.limit = 0
    try:
        with pytest.raises(gh.OutOfMemoryError):
            items.append(x)
    finally:
        device.memory.limit = None
    assert items.stack().numpy().tolist() == [[7, 8]]


def test_a_refused_call_leaves_the_array_as_it_was():
    array = TensorArray("float32", 2, dynamic_size=True, identical_element_shapes=True)
    with pytest.raises(ValueError, match="slot 5 has already been written"):
        array.scatter([0, 5, 5], np.ones((3, 4), "float32"))
    array.write(0, [1, 2])
    with pytest.raises(ValueError, match="cleared"):
        array.gather([0, 0])
    assert array.stack().numpy().tolist() == [[1, 2], [0, 0]]


def test_the_gradient_array_sums_and_knows_cleared_shapes():
    array = TensorArray("float32", 3)
    array.split(np.ones(5, "float32"), [2, 2, 1])
    array.concat()
    array.grad().write(1, [1, 2])
    array.grad().scatter([1, 0, 1], np.float32([[10, 20], [3, 4], [100, 200]]))
    with pytest.raises(ValueError, match="shape"):
        array.grad().write(2, [1, 2])
    assert array.grad().concat()[0].numpy().tolist() == [3, 4, 111, 222, 0]


def test_copies_append_without_moving_what_they_share(device):
    base, row = TensorList.from_array(gh.zeros((400, 64), "float32")), gh.ones(64, "float32")
    before, copies = device.memory.used, [base.copy() for _ in range(20)]
    for each in copies:
        each.append(row)
    assert device.memory.used == before
    assert (len(base), copies[7][-1][0].item()) == (400, 1)


def _replace_first(items, row):
    items[0] = row


@pytest.mark.parametrize(
    "change", [TensorList.append, _replace_first, lambda items, _: items.resize(20)]
)
def test_changed_copies_keep_sharing_their_other_items(change, memory):
    rows, extra = random_bits((200, 256), "float32"), random_bits((200, 256), "float32", 1)
    base, before = TensorList.from_array(rows), memory.used
    copies = [base.copy() for _ in extra]
    for each, row in zip(copies, extra, strict=True):
        change(each, row)
    assert memory.used - before <= 3 * rows.nbytes
    assert_same_bits(base.stack(), rows)
    for k in 0, 99, 199:
        want = rows[:20] if len(copies[k]) == 20 else np.vstack([rows, extra[k]])
        want = np.vstack([extra[k], rows[1:]]) if change is _replace_first else want
        assert_same_bits(copies[k].stack(), want)


def test_the_items_of_dropped_copies_are_reclaimed(memory):
    rows = random_bits((8, 256), "float32")
    base, before = TensorList.from_array(rows), memory.used
    for _ in range(200):
        base.copy().append(rows[0])
    assert memory.used - before <= 2 * rows.nbytes
    assert_same_bits(base.stack(), rows)


def test_a_copy_grows_alone_if_there_is_no_room_for_the_other_copies(memory):
    small = TensorList("float32")
    small.append([1, 2])
    large, row = small.copy(), np.ones(1 << 17, "float32")
    large.append(np.zeros(1 << 20, "float32"))
    memory.trim()
    memory.limit = memory.used + 3 * row.nbytes
    small.append(row)
    assert_same_bits(small[1], row)
    assert small[0].tolist() == large[0].tolist() == [1, 2]


@pytest.mark.threads
def test_copies_grow_in_threads_of_their_own(device):
    base = TensorList.from_array(np.float32([[-1, -1]]))

    def grow(number):
        with device:
            own = base.copy()
            for step in range(100):
                own.append([number, step])
            return own.stack().tolist()

    with ThreadPoolExecutor(4) as pool:
        for number, got in enumerate(pool.map(grow, range(4))):
            assert got == [[-1, -1], *([number, step] for step in range(100))]


def test_a_list_that_shrinks_gives_memory_back(device):
    before = device.memory.used
    items = TensorList.from_array(np.arange(64_000, dtype="float32").reshape(-1, 64))
    items.resize(2)
    assert device.memory.used - before <= 2048
    assert items.stack().numpy().ravel().tolist() == list(range(128))


def test_an_unset_item_follows_the_others_shape():
    items = TensorList("float32", size=2)
    for width in 2, 3:
        items[0] = [1] * width
        assert items[1].numpy().tolist() == [0] * width


@pytest.mark.large
@pytest.mark.parametrize("length", [700_001, 700_004])
def test_large_items_out_of_order_and_unset(length):
    rows, positions = random_bits((9, length), "float32"), [3, 0, 1, 10, 8, 6, 5, 2, 9]
    items = TensorList("float32", element_shape=(length,))
    items.scatter(positions, rows)
    want = np.zeros((11, length), "float32")
    want[positions] = rows
    out = Guarded(np.ones_like(want))
    assert_same_bits(items.stack(out=out.array), want)
    out.check()


def test_insert_puts_an_item_before_any_position():
    items, model = TensorList("int32", max_size=6), []
    for value, position in enumerate([0, 1, 0, -1, -4, gh.asarray(2)]):
        before, old = items.copy(), list(model)
        items.insert(position, [value, -value])
        model.insert(int(position), [value, -value])
        assert items.stack().tolist() == model
        assert [item.tolist() for item in before] == old
    for position, error in (7, IndexError), (-7, IndexError), (0, ValueError):
        with pytest.raises(error, match=r"TensorList\.insert"):
            items.insert(position, [9, 9])
    assert items.stack().tolist() == model
