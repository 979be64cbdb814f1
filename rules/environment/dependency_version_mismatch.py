from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.commands.advice import Advice
from zoodoctor.commands.environments import Job
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding
from zoodoctor.engine.rule import Rule, Stage, advising
from zoodoctor.kit import needs, pip
from zoodoctor.readers.installed import Package

from .version_signs import BY_STRUCTURE, LIBRARIES, TENSORFLOW

_CLASHES = (
    ("tensorflow", "<2.11", "protobuf", ">=4", "protobuf<3.21", "its generated code cannot be imported"),
    ("tensorflow", "<2.5", "numpy", ">=1.20", "numpy<1.20", "symbolic tensors fail to convert"),
    ("tensorflow", ">=2.5,<2.7", "numpy", ">=1.24", "numpy<1.24", "it uses aliases that NumPy removed"),
    ("tensorflow", ">=2.7,<2.18", "numpy", ">=2", "numpy<2", "it was built for NumPy 1"),
    ("openvino-dev", "<2022.3", "numpy", ">=1.24", "numpy<1.24", "it uses aliases that NumPy removed"),
    ("openvino-dev", "<2024.4", "numpy", ">=2", "numpy<2", "it was built for NumPy 1"),
    ("object-detection", "", "tensorflow", ">=2.16", None, "Estimator and Keras 2 are gone"),
    ("tf-slim", "<1.1.1", "tensorflow", ">=2.14", None, "it calls a function that was moved"),
)
"""A package and its versions; the package and versions that it cannot work with; the cure, if it is one pin; why."""


class DependencyVersionMismatch(Rule):
    """Two installed packages, or a package and the model, do not fit each other.

    The Object Detection API and the older converters pin almost nothing, so a fresh install takes libraries that have
    dropped what they call. A name, a submodule or a keyword that is missing in a call from one package into another
    points to that pair. Use one virtual environment for each TensorFlow or converter release, and restart a
    notebook's runtime after changing a package.
    """

    id = "dependency-version-mismatch"
    stage = Stage.ENVIRONMENT
    signs = (*TENSORFLOW, *LIBRARIES, *BY_STRUCTURE)

    def in_files(self, case: Case) -> Iterator[Finding]:
        environment = needs.environment(case)
        for name, versions, other_name, too_new, cure, why in _CLASHES:
            package = environment.package(name)
            if (
                package
                and package.fits(versions)
                and (other := environment.package(other_name))
                and other.fits(too_new)
            ):
                advice = pip.install(case, cure) if cure else pip.set_up(case, Job.API_2)
                yield self._clash(case, package, other, advice, why)
        tools, runtime = environment.package("openvino-dev"), environment.package("openvino")
        if tools and runtime and tools.version.release[:2] != runtime.version.release[:2]:
            advice = pip.new_environment(case, Job.MODEL_OPTIMIZER)
            yield self._clash(case, tools, runtime, advice, "the two must be of one release")

    def _clash(self, case: Case, package: Package, other: Package, advice: Advice, why: str) -> Finding:
        return self.warning(
            f"The installed {package.name} {package.version} cannot work with {other.name} {other.version}: {why}",
            [Evidence(found.folder, None, f"{found.name} {found.version}") for found in (package, other)],
            advising(case, f"Change {other.name} in that environment, or use another.", advice),
            fault=f"{package.name} {other.name}",
        )
