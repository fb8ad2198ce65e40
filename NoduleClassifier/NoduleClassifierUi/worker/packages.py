"""The Python packages that scoring and reports need."""

import subprocess
from pathlib import Path
from typing import Any

import slicer.packaging
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError

_GPU_BUILDS = ("onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-migraphx", "onnxruntime-rocm")
_REQUIREMENTS = Path(__file__).resolve().parents[2] / "Resources" / "requirements.txt"


def packages_present() -> bool:
    return slicer.packaging.pip_check(_requirements())


def ensure_packages() -> None:
    """Slicer asks once before it installs anything, and shows the progress."""
    try:
        slicer.packaging.pip_ensure(_requirements(), requester="Nodule Classifier")
    except RuntimeError as error:
        message = _(
            "ONNX Runtime and three small packages are needed. Press the button again, "
            "and accept the installation."
        )
        raise InputError(message) from error
    except subprocess.CalledProcessError as error:
        message = _(
            "The packages could not be installed. Go online and press the button again, or bring "
            "their wheels and run: PythonSlicer -m pip install --no-index -f FOLDER onnxruntime jinja2 "
            "msgspec filelock"
        )
        raise InputError(message) from error


def _requirements() -> list[Any]:
    """A GPU build of ONNX Runtime has another name, and installing the plain one would overwrite it."""
    has_gpu_build = any(slicer.packaging.pip_check([Requirement(name)]) for name in _GPU_BUILDS)
    wanted = slicer.packaging.load_requirements(_REQUIREMENTS)
    return [package for package in wanted if not (has_gpu_build and package.name == "onnxruntime")]
