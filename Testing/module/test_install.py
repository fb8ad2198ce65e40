import shutil
import subprocess
import sys

from support import ROOT, require


def test_the_tree_that_cmake_installs_passes_the_self_test(host, tmp_path):
    require(shutil.which("cmake"), "CMake is not installed.")
    stand_in, build = ROOT / "Testing" / "cmake", tmp_path / "build"
    subprocess.run(["cmake", "-S", ROOT, "-B", build, f"-DSlicer_DIR={stand_in}"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path], check=True)
    installed = tmp_path / "qt-scripted-modules"
    command = [sys.executable, "-m", "slicer_host", installed / "NoduleClassifier.py"]
    printed = subprocess.check_output(command, cwd=ROOT / "Testing", text=True)
    assert f"Passed with {installed / 'NoduleClassifierLib'}" in printed
