"""Loops whose time and memory must grow in step with their length, `count`."""

from typing import Any

import minigrad as mg
from minigrad import nn
from minigrad.utils.data import DataLoader, TensorDataset


def chain(count):
    y = mg.tensor(1.0, requires_grad=True)
    for _ in range(count):
        y = y + 1.0
    y.backward()


def read_rows(count):
    x = mg.ones(count, 16, requires_grad=True)
    sum((x[i].sum() for i in range(count)), mg.zeros(())).backward()


def write_rows(count):
    w, rows = mg.ones(16, requires_grad=True), mg.zeros(count, 16)
    for i in range(1, count):
        rows[i] = rows[i - 1] + w
    rows.sum().backward()


def add_to_rows(count):
    w, rows = mg.ones(1, 16, requires_grad=True), mg.zeros(count, 16)
    for i in mg.arange(count):
        rows.index_add_(0, i, w)
    rows.sum().backward()


def losses_of_rows(count):
    z, rows = mg.full((16,), -40.0, requires_grad=True), mg.zeros(count, 16)
    total, loss, target = mg.zeros(()), nn.BCELoss(), mg.ones(16)
    for i in range(count):
        rows[i] = z.sigmoid()
        total = total + loss(rows[i], target)
    total.backward()


def replay_buffer(count):
    buffer, row = mg.zeros(count, 16), mg.ones(16)
    for i in range(count):
        buffer[i] = row
        buffer[mg.randint(i + 1, (4,))]


def epoch_with_an_array_held(count):
    images = mg.zeros(count, 16)
    _held = images[0].numpy()
    for _ in DataLoader(TensorDataset(images), batch_size=1):
        pass


def log_on_a_module(count):
    model: Any = nn.Linear(1, 1)
    model.losses = []
    for _ in range(count):
        model.zero_grad()
        model.losses.append(0.5)


def running_total(count):
    w, total = mg.ones((), requires_grad=True), 0
    for _ in range(count):
        (loss := w * w).backward()
        total = total + loss
        float(total)


LOOPS = {
    "`y = y + 1.0`, then backward": chain,
    "`x[i].sum()` added up, then backward": read_rows,
    "`x[i] = x[i - 1] + w`, then backward": write_rows,
    "`x.index_add_(0, i, row)`, then backward": add_to_rows,
    "`BCELoss` of each row as it is written, all confidently wrong": losses_of_rows,
    "`buffer[i] = row` and `buffer[rows]` in turn": replay_buffer,
    "a `DataLoader` batch, while `X[0].numpy()` is held": epoch_with_an_array_held,
    "`zero_grad()` on a module with a growing list": log_on_a_module,
    "`float(total)` of a running sum of losses": running_total,
}
