"""A one-block transformer learns a text letter by letter, then writes on from a prompt."""

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F

TEXT = (
    "the forward pass records each op. the backward pass visits them in reverse. "
    "each rule turns one gradient into the next. the optimiser takes a small step. "
)
LETTERS = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS = 16, 32, 4


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = self.qkv(x).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.mix(attended.transpose(1, 2).reshape(x.shape))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.letters = nn.Embedding(len(LETTERS), WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.attention = nn.Sequential(nn.LayerNorm(WIDTH), Attention())
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, len(LETTERS)))

    def forward(self, ids):
        x = self.letters(ids) + self.positions(mg.arange(ids.size(1)))
        x = x + self.attention(x)
        return self.head(x + self.mlp(x))


def encode(text):
    return mg.tensor([LETTERS.index(letter) for letter in text])


@mg.no_grad()
def sample(text, count, temperature=0.5):
    for _ in range(count):
        logits = model(encode(text[-CONTEXT:])[None])[0, -1]
        text += LETTERS[mg.multinomial((logits / temperature).softmax(0), 1).item()]
    return text


mg.manual_seed(0)
data, model = encode(TEXT + TEXT[:CONTEXT]), Transformer()
optimizer = optim.AdamW(model.parameters(), lr=0.01)
scheduler = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.997)

for step in range(801):
    windows = data[mg.randint(len(TEXT), (16, 1)) + mg.arange(CONTEXT + 1)]
    loss = F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()
    if step % 200 == 0:
        print(f"step {step:3}  loss {loss:.3f}")

written = sample("the forward", 140)
print(written)
