"""What the two runtimes do with a graph in memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import onnx

from aslant.arrays import Array
from aslant.cores import usable_cores
from aslant.export.scratch import scratch_folder
from aslant.telemetry import no_telemetry

with no_telemetry():
    import onnxruntime
    import openvino

Running = Callable[[Mapping[str, Array]], Sequence[Array]]
_FATAL_ONLY = 4


def in_onnx_runtime(model: onnx.ModelProto) -> Running:
    return partial(_session(model.SerializeToString(), onnxruntime.SessionOptions()).run, None)


def folded(content: bytes) -> onnx.ModelProto:
    """With constants worked out and repeats merged. This basic level adds no special operator."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_prepacking", "1")
    with scratch_folder() as folder:
        options.optimized_model_filepath = str(path := folder / "model.onnx")
        try:
            _session(content, options)
        except Exception as error:  # its errors share no other base
            if path.exists():
                raise OSError("its disk is full, or refuses so large a file") from None
            raise RuntimeError from error
        return onnx.load(path)


def _session(content: bytes, options: Any) -> Any:
    options.log_severity_level = _FATAL_ONLY  # errors are raised as well
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with no_telemetry():
        providers = ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)


def in_openvino(model: onnx.ModelProto, shape: Sequence[int] = (), exact: bool = True) -> Running:
    """One `shape` of pixels is faster, as are the 16 bits that it may use if not `exact`."""
    core = openvino.Core()
    read = core.read_model(model.SerializeToString())
    if shape:
        read.reshape({"pixels": list(shape)})
    compiled = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"} if exact else {})
    return lambda feed: compiled(feed).to_tuple()
