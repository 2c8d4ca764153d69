"""The command line of each tool that is compared."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("ONNXSLIM_CPP_BINARY", str(ROOT / "build/bin/onnxslim-cpp"))
OURS = "onnxslim-cpp"
PEERS = ("onnxslim", "onnxsim", "onnxscript", "onnxruntime")
TOOLS = (OURS, "cp", *PEERS)

ONNXSCRIPT = """import sys, onnx_ir, onnxscript.optimizer
onnx_ir.save(onnxscript.optimizer.optimize(onnx_ir.load(sys.argv[1])), sys.argv[2])"""

ONNXRUNTIME = """import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = sys.argv[2]
ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])"""

PYTHON_CALL = """import sys, time, onnx
from {module} import slim
model = onnx.load(sys.argv[1])
started = time.perf_counter()
model = slim(model)
print("seconds in the call:", time.perf_counter() - started)
onnx.save(model, sys.argv[2])"""


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    tools: tuple[str, ...] = TOOLS
    flags: tuple[str, ...] = ()
    is_checked: bool = True
    is_python_call: bool = False


def command(tool: str, case: Case, target: Path) -> list[str]:
    paths = [str(case.source)] if "--inspect" in case.flags else [str(case.source), str(target)]
    if tool == "cp":
        data = case.source.parent.glob(f"{case.source.name}?data")
        return ["cp", "-rL", str(case.source), *map(str, data), str(target.parent)]
    if case.is_python_call:
        return [sys.executable, "-c", PYTHON_CALL.format(module=tool.replace("-", "_")), *paths]
    if program := {"onnxscript": ONNXSCRIPT, "onnxruntime": ONNXRUNTIME}.get(tool):
        return [sys.executable, "-c", program, *paths]
    return [BINARY if tool == OURS else str(Path(sys.executable).with_name(tool)), *paths, *case.flags]
