"""Writes the sample models beside this file, with random weights. Needs torch, onnx and onnxscript."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, VOCABULARY = 48, 4, 2, 64
HEAD_WIDTH = WIDTH // HEADS


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x[..., : HEAD_WIDTH // 2], x[..., HEAD_WIDTH // 2 :]
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, angles: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        normed = self.attention_norm(x)
        query, key, value = (
            projection(normed).view(x.size(0), x.size(1), HEADS, HEAD_WIDTH).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        keys, values = torch.cat([keys, rotate(key, angles)], 2), torch.cat([values, value], 2)
        scores = rotate(query, angles) @ keys.transpose(2, 3) / HEAD_WIDTH**0.5 + mask
        x = x + self.out((scores.softmax(-1) @ values).transpose(1, 2).reshape(x.size(0), x.size(1), WIDTH))
        return x + self.mlp(self.mlp_norm(x)), keys, values


class Decoder(nn.Module):
    """A causal language model with rotary positions and a key/value cache."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY, bias=False))

    def forward(self, tokens: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        seen = torch.arange(past[0].size(2) + tokens.size(1))
        new = seen[past[0].size(2) :]
        angles = new[:, None] * 100 ** (-torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH).repeat(2)
        mask = torch.where(seen[None] <= new[:, None], 0.0, -1e9)
        x, present = self.embedding(tokens), []
        for layer, keys, values in zip(self.layers, past[::2], past[1::2], strict=True):
            x, *cache = layer(x, keys, values, angles, mask)
            present += cache
        return self.head(x), *present


class Upscaler(nn.Module):
    """Doubles the size of a channels-last image, with a channels-last block in the middle."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.ZeroPad2d(1), nn.Conv2d(3, 16, 3, bias=False), nn.BatchNorm2d(16), nn.Hardswish())
        self.spatial = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.BatchNorm2d(16))
        self.mix = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
        self.gain = nn.Parameter(torch.ones(16))
        self.tail = nn.Sequential(nn.Conv2d(16, 12, 3, padding=1), nn.BatchNorm2d(12), nn.PixelShuffle(2))

    def forward(self, image: Tensor) -> Tensor:
        image = image.permute(0, 3, 1, 2)
        x = self.stem(image)
        x = x + (self.mix(self.spatial(x).permute(0, 2, 3, 1)) * self.gain).permute(0, 3, 1, 2)
        return (self.tail(x) + functional.interpolate(image, scale_factor=2.0)).permute(0, 2, 3, 1)


class Tagger(nn.Module):
    """Labels each frame of a recording with a convolution and two recurrent layers."""

    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(20, 24, 3, padding=1), nn.BatchNorm1d(24), nn.ReLU())
        self.lstm = nn.LSTM(24, 16, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(32, 16, batch_first=True)
        self.head = nn.Linear(16, 10)

    def forward(self, frames: Tensor) -> Tensor:
        x = self.front(frames.transpose(1, 2)).transpose(1, 2)
        return self.head(self.gru(self.lstm(x)[0])[0]).log_softmax(-1)


Axes = dict[int, str]


def export(
    name: str, module: nn.Module, inputs: Mapping[str, tuple[Tensor, Axes]], outputs: Mapping[str, Axes], dynamo: bool
) -> None:
    # Fresh scales are all 1 and fresh biases all 0, unlike any trained model's.
    for tensor in module.state_dict().values():
        if tensor.dim() == 1:
            tensor += torch.empty_like(tensor).uniform_(-0.2, 0.2)

    path = Path(__file__).with_name(f"{name}.onnx")
    input_axes = {key: axes for key, (_, axes) in inputs.items()}
    newer = {"opset_version": 18, "dynamic_shapes": tuple(input_axes.values()), "optimize": False, "verbose": False}
    older = {"opset_version": 17, "dynamic_axes": {**input_axes, **outputs}}
    torch.onnx.export(
        module.eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        external_data=False,
        dynamo=dynamo,
        **(newer if dynamo else older),
    )

    # The exporter records stack traces, which hold the paths of the machine that ran it.
    model = onnx.load(path)
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(0)
    steps = {0: "batch", 1: "length"}
    caches = [f"{kind}_{layer}" for layer in range(LAYERS) for kind in ("keys", "values")]
    past = {f"past_{cache}": (torch.randn(2, HEADS, 5, HEAD_WIDTH), {0: "batch", 2: "past"}) for cache in caches}
    present = {f"present_{cache}": {0: "batch", 2: "total"} for cache in caches}
    tokens = torch.randint(VOCABULARY, (2, 3))
    export("decoder", Decoder(), {"tokens": (tokens, steps), **past}, {"logits": steps, **present}, dynamo=False)

    image = (torch.randn(2, 8, 12, 3), {0: "batch", 1: "height", 2: "width"})
    export("upscaler", Upscaler(), {"image": image}, {"upscaled": {}}, dynamo=True)
    export("tagger", Tagger(), {"frames": (torch.randn(2, 7, 20), steps)}, {"labels": steps}, dynamo=False)


if __name__ == "__main__":
    main()
