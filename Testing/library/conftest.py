from types import SimpleNamespace

import pytest

from NoduleClassifierLib.cli.app import main
from NoduleClassifierLib.imaging.volume_files import write_volume


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def phantom_file(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom") / "phantom.nii"
    write_volume(phantom, path)
    return path
