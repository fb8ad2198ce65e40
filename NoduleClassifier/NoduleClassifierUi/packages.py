"""The Python packages that the worker needs."""

import subprocess
from pathlib import Path

import slicer.packaging
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError

_REQUIREMENTS = Path(__file__).resolve().parents[1] / "Resources" / "requirements.txt"


def packages_present() -> bool:
    return slicer.packaging.pip_check(slicer.packaging.load_requirements(_REQUIREMENTS))


def ensure_packages() -> None:
    """Slicer asks the user before it installs anything."""
    try:
        slicer.packaging.pip_ensure(
            slicer.packaging.load_requirements(_REQUIREMENTS), requester="Nodule Classifier"
        )
    except (RuntimeError, subprocess.CalledProcessError) as error:
        raise InputError(
            _("ONNX Runtime is missing. Go online, try again, and accept the installation.")
        ) from error
