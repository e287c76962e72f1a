"""Four models of the size that tutorials train, for the benchmark.

Each function takes `lib`, which is minigrad or torch, and `dtype`, which is "float32" or None for
the library's default. It returns a `step()` of AdamW, from the same weights and data in both.
"""

import math

import numpy as np


def training_step(lib, dtype, model, inputs, classes):
    rng = np.random.default_rng(0)
    dtype = getattr(lib, dtype) if dtype else lib.get_default_dtype()
    model.to(dtype)
    with lib.no_grad():
        for weight in model.parameters():
            if weight.ndim > 1:
                bound = math.prod(weight.shape[1:]) ** -0.5
                weight.copy_(lib.tensor(rng.uniform(-bound, bound, weight.shape)))
        for name, bias in model.named_parameters():
            if "bias" in name:
                bias.zero_()
        x = lib.tensor(inputs, dtype=dtype if inputs.dtype.kind == "f" else lib.int64)
        labels = lib.tensor(rng.integers(classes, size=len(model(x))))
    optimizer = lib.optim.AdamW(model.parameters(), lr=1e-3)

    def step():
        optimizer.zero_grad()
        loss = lib.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def mlp(lib, dtype):
    """256 rows of 16 letters, embedded in 64, then 1024-64-28."""
    nn = lib.nn
    model = nn.Sequential(
        nn.Embedding(28, 64), nn.Flatten(), nn.Linear(1024, 64), nn.Tanh(), nn.Linear(64, 28)
    )
    letters = np.random.default_rng(1).integers(28, size=(256, 16))
    return training_step(lib, dtype, model, letters, 28)


def gpt(lib, dtype):
    """Three blocks of width 64 with four heads, on 32 x 16 tokens. GELU is written out."""
    nn, width, heads, length = lib.nn, 64, 4, 16

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
            self.register_buffer("past", lib.ones(length, length).tril())

        def forward(self, x):
            parts = self.qkv(self.norm1(x)).split(width, dim=2)
            q, k, v = (part.view(len(x), length, heads, -1).transpose(1, 2) for part in parts)
            scores = q @ k.transpose(-2, -1) / math.sqrt(width / heads)
            shares = scores.masked_fill(self.past == 0, -math.inf).softmax(-1)
            x = x + self.mix((shares @ v).transpose(1, 2).contiguous().view(x.shape))
            h = self.up(self.norm2(x))
            gate = lib.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * lib.pow(h, 3.0)))
            return x + self.down(0.5 * h * (1.0 + gate))

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(28, width), nn.Embedding(length, width)
            self.blocks = nn.Sequential(*[Block() for _ in range(3)], nn.LayerNorm(width))
            self.head = nn.Linear(width, 28, bias=False)

        def forward(self, ids):
            x = self.tokens(ids) + self.places(lib.arange(length))
            return self.head(self.blocks(x)).view(-1, 28)

    tokens = np.random.default_rng(1).integers(28, size=(32, length))
    return training_step(lib, dtype, GPT(), tokens, 28)


def convnet(lib, dtype):
    """Two 5 x 5 convolutions (16, 32) with pooling, on 64 images of 28 x 28."""
    nn = lib.nn
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )
    images = np.random.default_rng(1).normal(size=(64, 1, 28, 28))
    return training_step(lib, dtype, model, images, 10)


def lstm(lib, dtype):
    """Two layers of width 64, on 32 sequences of 28 steps with 28 features."""
    nn = lib.nn

    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.head = nn.LSTM(28, 64, 2, batch_first=True), nn.Linear(64, 10)

        def forward(self, x):
            return self.head(self.lstm(x)[0][:, -1])

    rows = np.random.default_rng(1).normal(size=(32, 28, 28))
    return training_step(lib, dtype, Reader(), rows, 10)


MODELS = {"mlp": mlp, "gpt": gpt, "convnet": convnet, "lstm": lstm}
