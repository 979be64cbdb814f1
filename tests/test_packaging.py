"""Installed as users install it: outside the checkout, in an environment of its own, with no TensorFlow."""

import re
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


def test_the_lowest_version_of_every_dependency_works(built, tmp_path):
    needs = (ROOT / "pyproject.toml").read_text().partition("dependencies = [")[2].partition("]")[0]
    (lowest := tmp_path / "lowest.txt").write_text("\n".join(re.findall(r'"(.+)"', needs)))
    subprocess.run([python_of("3.10"), "-m", "venv", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    install = [sys.executable, "-m", "uv", "pip", "install", "--system-certs", "--python", python]
    subprocess.run([*install, "--resolution=lowest-direct", "--only-binary=:all:", "-r", lowest], check=True)
    subprocess.run([*install, "pytest", "markdown-it-py", next(built.glob("*.whl"))], check=True)
    tests = ["rules/test_project_faults.py", "logs/test_log_reader.py", "reports/test_markdown.py"]
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not slow"]
    run = subprocess.run([*command, *tests], cwd=ROOT / "tests", capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]
    for command in (["check", ROOT / "fixtures/small/model.tflite"], ["check", RETRAINED, "--fix", "fixed"]):
        outputs = ["--html", "a.html"]
        subprocess.run([python, "-m", "zoodoctor", *command, *outputs], cwd=tmp_path, check=True, capture_output=True)
