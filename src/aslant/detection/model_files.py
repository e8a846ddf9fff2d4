"""Finding a model's files, and the runtime that suits them."""

import ctypes
import hashlib
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from aslant.detection.runtime import Runtime, check_device_name
from aslant.errors import ModelError, cause_of
from aslant.files import PathLike

BUNDLED = Path(__file__).parents[1] / "bundled"


@dataclass(frozen=True)
class ModelFile:
    """The file that a runtime was loaded from, as it was then: training may replace it later."""

    digest: str
    device: str
    path: Path = field(compare=False)
    content: bytes = field(compare=False, repr=False)

    @staticmethod
    def of(runtime: Runtime) -> "ModelFile":
        try:
            content = runtime.path.read_bytes()
        except OSError as error:
            raise ModelError(f"{runtime.path}: {cause_of(error)}") from error
        return ModelFile(hashlib.sha256(content).hexdigest(), runtime.device, runtime.path, content)


def load_runtime(model: PathLike, device: str = "auto") -> Runtime:
    """`model` is a bundled name, a run folder, an .onnx file or a .safetensors file."""
    check_device_name(device)
    files = _model_files(model)
    if device == "auto":
        device = "cuda" if ".safetensors" in files and _cuda_present() else "cpu"
    if device == "cpu" and ".onnx" in files:
        from aslant.detection.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime(files[".onnx"])
    if ".safetensors" not in files:
        raise ModelError(
            f"{model}: an .onnx model runs on the CPU; CUDA takes the .safetensors file"
        )
    if not _torch_installed():
        raise ModelError(f"{files['.safetensors']}: needs torch; install Aslant's [train] extra")
    from aslant.detection.torch_runtime import TorchRuntime

    return TorchRuntime(files[".safetensors"], device)


def weights_file(model: PathLike) -> Path:
    if not (path := _model_files(model).get(".safetensors")):
        raise ModelError(f"{model}: training and export need a model's .safetensors file")
    return path


def _model_files(model: PathLike) -> dict[str, Path]:
    bundled = sorted(folder.name for folder in BUNDLED.iterdir())
    path = BUNDLED / str(model) if model in bundled else Path(model)
    suffixes = (".onnx", ".safetensors")
    if path.is_dir():
        files = {s: file for s in suffixes if (file := path / f"model{s}").is_file()}
        if not files:
            raise ModelError(f"{path}: holds neither model.onnx nor model.safetensors")
        return files
    if not path.exists():
        raise ModelError(f"{path}: no such file, and not a bundled model ({', '.join(bundled)})")
    if path.suffix.lower() not in suffixes:
        raise ModelError(f"{path}: a model is an .onnx or .safetensors file, or a folder with one")
    return {path.suffix.lower(): path}


def _torch_installed() -> bool:
    return all(map(find_spec, ("torch", "safetensors")))


def _cuda_present() -> bool:
    """Looks for the driver first, since importing torch takes seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not _torch_installed():
        return False
    import torch

    return torch.cuda.is_available()
