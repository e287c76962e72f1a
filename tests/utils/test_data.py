"""Data sets, samplers and the loader."""

import collections
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.trees import tree_map
from minigrad.utils import data

Pair = collections.namedtuple("Pair", "x label")


def batches(lib, recipe):
    x = lib.arange(14).view(7, 2)
    loader = recipe(lib.utils.data, lib.utils.data.TensorDataset(x, x[:, 0] > 5), x)

    def plain(x):
        return (str(x.dtype).removeprefix("torch."), x.tolist()) if isinstance(x, lib.Tensor) else x

    return repr(tree_map(plain, [*iter(loader)])), len(loader)


@pytest.mark.parametrize(
    "recipe",
    [
        lambda d, rows, x: d.DataLoader(rows, 3),
        lambda d, rows, x: d.DataLoader(rows, 3, False, None, None, 0, None, False, True),
        lambda d, rows, x: d.DataLoader(x, 4),
        lambda d, rows, x: d.DataLoader(rows, 2, sampler=[6, 0, 0]),
        lambda d, rows, x: d.DataLoader(rows, 2, sampler=x[:3, 0]),
        lambda d, rows, x: d.DataLoader(rows, batch_sampler=[[1], [5, 2]]),
        lambda d, rows, x: d.DataLoader(
            x, None, sampler=d.BatchSampler(d.SequentialSampler(rows), 4, False)
        ),
        lambda d, rows, x: d.DataLoader([np.ones(2)], None),
        lambda d, rows, x: d.DataLoader(rows, 3, collate_fn=len),
        lambda d, rows, x: d.DataLoader(d.Subset(d.Subset(rows, [6, 4, 2, 0]), range(1, 4)), 2),
        lambda d, rows, x: d.DataLoader(d.Subset(rows, x[:3, 1]), 2),
        lambda d, rows, x: d.DataLoader(
            [Pair(np.float32([i, 0]), {"a": i, "b": "s"}) for i in range(3)], 2
        ),
        lambda d, rows, x: d.DataLoader([(0.5, True, "text", [1, 2], np.int64(3))] * 2, 2),
    ],
)
def test_batches_are_pytorchs(recipe):
    assert batches(mg, recipe) == batches(pytest.importorskip("torch"), recipe)


def test_a_named_tuple_stays_one():
    (batch,) = data.DataLoader([Pair(1.0, 0), Pair(2.0, 1)], 2, num_workers=4, pin_memory=True)
    assert (batch.x.tolist(), batch.label.tolist()) == ([1, 2], [0, 1])


@pytest.mark.parametrize(
    ("lengths", "sizes"), [([3, 8], [3, 8]), ([0.3, 0.3, 0.4], [4, 3, 4]), ([1.0, 0], [11, 0])]
)
def test_random_split(lengths, sizes):
    parts = data.random_split(range(11), lengths)
    items = [item for part in parts for item in part]
    assert list(map(len, parts)) == sizes and items != sorted(items) == list(range(11))


def test_a_generator_alone_decides_the_order():
    def orders():
        g = mg.Generator().manual_seed(1)
        loader = data.DataLoader(range(20), 20, shuffle=True, generator=g)
        split = data.random_split(range(20), [10, 10], g)[0].indices
        return [split, *[batch.tolist() for _ in range(2) for batch in loader]]

    first, draw = orders(), mg.rand(1).item()
    assert first == orders() and first[1] != first[2]
    mg.manual_seed(0)
    assert mg.rand(1).item() == draw


def test_tensorboard_names_its_replacement():
    with pytest.raises(ImportError, match="tensorboardX"):
        from minigrad.utils.tensorboard import SummaryWriter  # noqa: F401


def test_random_samplers():
    drawn = list(data.RandomSampler(range(4), num_samples=10))
    assert sorted(drawn[:4]) == sorted(drawn[4:8]) == [0, 1, 2, 3] and len(set(drawn[8:])) == 2
    assert len(set(data.RandomSampler(range(100), replacement=True))) < 80
    assert next(iter(data.RandomSampler(range(3), True, 10**15))) in range(3)
    drawn = list(data.SubsetRandomSampler(range(10, 30)))
    assert drawn != sorted(drawn) == list(range(10, 30))
    fractions = np.bincount(list(data.WeightedRandomSampler([1, 0, 3], 4000))) / 4000
    np.testing.assert_allclose(fractions, [0.25, 0, 0.75], atol=0.03)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda: data.DataLoader([1], shuffle=True, sampler=[0]), "use one"),
        (lambda: data.DataLoader([1], 2, batch_sampler=[[0]]), "drop batch_size"),
        (lambda: setattr(data.DataLoader([1]), "batch_size", 2), "make a new one"),
        (lambda: data.DataLoader([1], 0), "at least 1"),
        (lambda: list(data.DataLoader([[1], [1, 2]], 2)), "collate_fn"),
        (lambda: data.random_split(range(5), [2, 2]), "add up to 5"),
    ],
)
def test_mistakes_are_named(code, message):
    with pytest.raises(ValueError, match=message):
        code()


@pytest.mark.parametrize(
    "wrap",
    [data.TensorDataset, lambda x: x, lambda x: data.Subset(data.TensorDataset(x), range(500))],
)
def test_a_batch_does_not_copy_the_data_set_while_numpy_holds_a_row(wrap):
    x = mg.zeros(500, 2000)
    held, loader = x[0].numpy(), data.DataLoader(wrap(x), 10, shuffle=True)
    tracemalloc.start()
    try:
        for _ in loader:
            held += 1
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.numel() * 8 / 4 and x[0, 0] == 50


@pytest.mark.parametrize("kind", [collections.OrderedDict, collections.UserDict])
def test_a_batch_of_mappings_keeps_their_class(kind):
    items = [kind(a=1), kind(a=2)]
    batch = data.default_collate(items)
    assert type(batch) is kind and batch["a"].tolist() == [1, 2] and items[0]["a"] == 1
