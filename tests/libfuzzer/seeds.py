"""Writes the first inputs of each harness into FOLDER/HARNESS/."""

import io
import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import unusual_models

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


SEEDS = {
    "model": [make().SerializeToString() for make in unusual_models.ALL]
    + [path.read_bytes() for path in sorted(NODE_TESTS.glob("*/model.onnx"))[::8]],
    "external_data": [
        f"{scale}location\n{location}\noffset\n16\nlength\n{ord(scale) ** 2}".encode()
        for scale in "\x02P"
        for location in ("data", "./sub/data", "link", "out", "up/secret", "up/model/data", "../secret", "loop", "pipe")
    ],
    "npy": [
        npy(np.ones(shape, dtype, order))
        for dtype in ("<f4", ">i8", "<f2", "?", "<c8")
        for shape, order in (((), "C"), ((0, 2), "C"), ((2, 3, 2), "F"))
    ],
    "flag_values": [
        b"d[1, N, -1, ?]",
        b"d1x3x224",
        b"sx:1,3\nin:0:[2,\n4] y=3x4",
        b"fx:a.npy\nb.npy",
        b"tFP16",
        b"b1.5 MiB",
        b"b1e6",
        b"l[a, b]\n'c',d",
    ],
}

for harness, seeds in SEEDS.items():
    folder = Path(sys.argv[1], harness)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / f"seed-{index}").write_bytes(seed)
