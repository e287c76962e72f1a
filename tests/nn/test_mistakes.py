"""A first mistake with layers, losses, optimisers or data gets a message that names the fix."""

import dataclasses
import warnings

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.utils.data import DataLoader, TensorDataset, random_split

x, rows, labels = mg.zeros(4, 5, 3), mg.ones(4, 3), mg.tensor([0, 1, 2, 0])


class Net(nn.Module):
    def __init__(self, *layers):
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return self.body(x)


class NoReturn(nn.Module):
    def forward(self, x):
        x.relu()


class Misspelt(nn.Module):
    def foward(self, x):
        return x


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: Net(nn.Linear(3, 4), nn.Linear(5, 1))(rows),
            r"^in layer 'body.1' \(Linear\) of Net: .*in_features=5, but got shape \(4, 4\)\. Each",
        ),
        (
            lambda: Net(nn.Linear(15, 1))(x),
            r"\(4, 5, 3\)\. Put nn.Flatten\(\) before this layer\.$",
        ),
        (lambda: Net(nn.Conv2d(1, 2, 1), nn.Linear(9, 1))(x[:, None]), "Flatten.*in_features=30"),
        (lambda: nn.Linear(1, 1)(mg.ones(4)), r"^in Linear: .*reshape\(-1, 1\)"),
        (lambda: Net(nn.LSTM(3, 2), nn.Linear(2, 1))(x), r"(?s)got a tuple.*'body.1' \(Linear\)"),
        (lambda: mg.no_grad()(Net(nn.GRU(3, 2), nn.Tanh()))(x[:1]), "got a tuple"),
        (lambda: Net(NoReturn(), nn.Linear(3, 1))(x), "got None.*return"),
        (lambda: nn.MSELoss()(NoReturn()(x), x), "got None.*return"),
        (lambda: F.cross_entropy(NoReturn()(x), labels), "got None.*return"),
        (lambda: Net(Misspelt())(x), "Misspelt has no method forward"),
        (lambda: nn.ModuleList([nn.ReLU()])(x), "loop over it"),
        (lambda: Net(nn.Embedding(2, 3))(labels), r"(?s)index 2 is out of range.*'body.0'"),
        (lambda: nn.ReLU(x), r"ReLU\(\)\(\.\.\.\)"),
        (lambda: nn.CrossEntropyLoss(rows, labels), "Build the module first"),
        (lambda: nn.MSELoss("sum"), "reduction="),
        (lambda: nn.LSTM(3, 2)(x, mg.zeros(1, 5, 2)), r"\(h, c\).*\(1, 5, 2\)"),
        (lambda: nn.GRU(3, 2, batch_first=True)(x, mg.zeros(1, 5, 2)), r"\(1, 4, 2\).*batch_first"),
        (lambda: nn.RNN(2, 2)(x), r"\(steps, batch, 2\), but got \(4, 5, 3\)"),
        (lambda: nn.MultiheadAttention(3, 1)(x, x, x, mg.zeros(4, 5).bool()), r"needs \(5, 4\)"),
        (lambda: nn.MultiheadAttention(3, 1)(x, x[:, :1], x[:, :1]), "batch_first"),
        (lambda: nn.MultiheadAttention(3, 1)(x, x, x, mg.zeros(5, 4).long()), r"\.bool\(\)"),
        (lambda: nn.utils.rnn.pack_padded_sequence(x, [1, 2, 3, 4, 4]), "enforce_sorted=False"),
        (lambda: nn.BatchNorm2d(5)(x), r"\(N, C, H, W\)"),
        (lambda: nn.Conv1d(3, 1, 1)(x), r"\(batch, 3, length\), but got \(4, 5, 3\).*movedim"),
        (lambda: nn.Conv2d(1, 1, 1)(x), r"\(batch, 1, height, width\).*unsqueeze"),
        (lambda: nn.BatchNorm1d(3)(x), r"\(batch, 3, \.\.\.\), but got \(4, 5, 3\)"),
        (lambda: nn.Linear(6 / 2, 1), "n // 2"),
        (lambda: nn.Linear(x.shape, 1), r"x\.shape\[1\]"),
        (lambda: F.cross_entropy(labels, rows), "float output.*then the labels"),
        (lambda: F.cross_entropy(rows.argmax(1), labels), "no argmax"),
        (lambda: Net().train(DataLoader(x)), "training loop"),
        (lambda: optim.SGD([rows], learning_rate=0.1), "takes lr, .* no learning_rate"),
        (lambda: DataLoader(rows, labels), r"TensorDataset\(x, y\)"),
        (lambda: DataLoader(rows, 4 / 2), "must be an integer"),
        (lambda: next(iter(DataLoader((rows, labels), 2))), r"TensorDataset\(x, y\)"),
        (lambda: next(iter(DataLoader([labels, labels[1:]], 2))), "collate_fn"),
        (lambda: random_split(TensorDataset(x), 0.8), r"\[0.8, 0.2\]"),
        (lambda: mg.utils.data.distributed.DistributedSampler([1]), "one process"),
        (lambda: nn.modules.batchnorm, "minigrad.nn itself"),
        (lambda: nn.parallel.DistributedDataParallel(Net()), "one process"),
        (lambda: nn.ConvTranspose2d(5, 1, 1, output_padding=1)(x[..., None]), "less than stride"),
        (lambda: nn.Upsample(2, mode="bicubic")(x), "'bilinear'"),
        (lambda: nn.Conv3d, "nn.Conv3d"),
        (lambda: nn.utils.weight_norm(nn.ReLU()), "no parameter 'weight'"),
        (lambda: nn.utils.vector_to_parameters(mg.ones(3), [rows]), r"shape \(12,\)"),
    ],
)
def test_the_error_names_the_fix(mistake, message):
    with pytest.raises(
        (ValueError, TypeError, LookupError, AttributeError, RuntimeError), match=message
    ):
        mistake()


def test_a_users_own_error_keeps_its_type_and_text_and_gains_one_note():
    @dataclasses.dataclass(frozen=True)
    class MyError(Exception):
        pass

    class Broken(nn.Module):
        def forward(self, x):
            raise MyError

    with pytest.raises(MyError) as caught:
        Net(nn.ReLU(), Net(Broken()))(x)
    assert caught.value.args == ()
    assert vars(caught.value) == {
        "__notes__": ["This was raised in layer 'body.1.body.0' (Broken) of Net."]
    }


class TestCrossEntropyOfASoftmax:
    @pytest.mark.parametrize("compiled", [False, True])
    def test_warns_once_per_model(self, compiled):
        model = Net(nn.Linear(3, 3), nn.Softmax(-1))
        optimizer = optim.SGD(model.parameters())

        def step():
            optimizer.zero_grad()
            nn.CrossEntropyLoss()(model(rows), labels).backward()
            optimizer.step()

        if compiled:
            pytest.importorskip("llvmlite")
            step = mg.compile(step, fullgraph=True)
        with warnings.catch_warnings(record=True, action="always") as caught:
            for _ in range(5):
                step()
        assert ["takes logits" in str(w.message) for w in caught] == [True]
        assert caught[0].filename == __file__

    def test_warns_of_a_sequence_that_is_flattened_first(self):
        probabilities = nn.Linear(3, 3)(rows[None]).softmax(-1)
        with pytest.warns(UserWarning, match="output of a softmax"):
            F.cross_entropy(probabilities.view(-1, 3), labels)

    @pytest.mark.parametrize(
        "logits",
        [
            lambda z: z * 0 + 1 / 3,
            lambda z: z.softmax(1).log(),
            lambda z: z.log_softmax(1),
            lambda z: z.softmax(0),
            lambda z: z.softmax(1) @ mg.eye(3),
        ],
    )
    def test_raises_no_false_alarm(self, logits):
        with warnings.catch_warnings(action="error"):
            assert F.cross_entropy(logits(nn.Linear(3, 3)(rows)), labels) > 0


def test_vector_to_parameters_does_not_drop_the_gradient_of_a_transform():
    layer = nn.Linear(2, 1)

    def loss(vector):
        nn.utils.vector_to_parameters(vector, layer.parameters())
        return layer(mg.ones(2)).sum()

    with pytest.raises(RuntimeError, match="vector_to_parameters would lose"):
        mg.grad(loss)(mg.ones(3))


def test_a_new_parameter_does_not_drop_the_gradient_of_a_transform():
    with pytest.raises(RuntimeError, match="Parameter would lose"):
        mg.grad(lambda w: nn.Parameter(w).sum())(mg.ones(3))
    assert mg.grad(lambda w: (w * nn.Parameter(mg.ones(2))).sum())(mg.ones(2)).tolist() == [1, 1]
