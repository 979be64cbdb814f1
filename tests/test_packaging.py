"""Installed as users install it: outside the checkout, in an environment of its own, with no TensorFlow."""

import shutil
import subprocess
import sys

import pytest

from helpers import RETRAINED, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, source], check=True, capture_output=True)
    return folder


def python_of(version):
    program = shutil.which(f"python{version}")
    if program is None or subprocess.run([program, "--version"], capture_output=True).returncode:
        pytest.skip(f"python{version} is not on the PATH")
    return program


@pytest.mark.parametrize(
    ("version", "source"), [("3.10", "wheel"), ("3.11", "git"), ("3.12", "wheel"), ("3.13", "sdist")]
)
def test_the_base_install_diagnoses_and_repairs(version, source, built, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    sources = {"wheel": next(built.glob("*.whl")), "sdist": next(built.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}
    subprocess.run([python_of(version), "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "-q", sources[source]], check=True, capture_output=True)

    def run(*arguments):
        return subprocess.run(
            [tmp_path / "env/bin/zoodoctor", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    result = run("log", RETRAINED / "mo.txt", "--model", RETRAINED, "--fix", "fixed", "--html", "a.html")
    assert (result.returncode, result.stderr) == (1, "")
    assert "Postprocessor/Cast_1" in (tmp_path / "fixed/custom_operations.json").read_text()
    assert "<svg" in (tmp_path / "a.html").read_text()
    assert 'pip install ".[all]"' in run("verify", RETRAINED).stderr
    assert not {"doctor", "rules", "tensorflow"} & {path.name for path in tmp_path.glob("env/lib/*/site-packages/*")}
    shutil.rmtree(tmp_path / "env")
