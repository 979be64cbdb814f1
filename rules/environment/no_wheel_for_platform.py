from collections.abc import Iterator

from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues
from zoodoctor.logs.run import Run


def _is_add_on(refusal: clues.PipRefusal) -> bool:
    return refusal.package.replace("_", "-").startswith(("tensorflow-text", "tensorflow-io"))


class NoWheelForPlatform(Rule):
    """No wheel of the package fits this processor or system.

    OpenVINO up to 2022.3 was published for 64-bit x86 only, and TensorFlow has no 32-bit wheels. An unsupported Python
    prints the same lines. The IR does not depend on the machine that made it, so convert elsewhere and copy it.
    """

    id = "no-wheel-for-platform"
    stage = Stage.ENVIRONMENT

    def in_log(self, case: Case, run: Run) -> Iterator[Claim]:
        refusal = clues.read_pip_refusal(run)
        is_offline = run.mentions("Retrying (Retry(", "SSLError", "NewConnectionError", "ProxyError")
        hit = (
            refusal.hit
            if refusal
            and (not refusal.offered or _is_add_on(refusal))
            and refusal.package.startswith(("tensorflow", "openvino", "tf-", "tflite"))
            else None
        )
        hit = hit or (run.find("is not a supported wheel on this platform") if run.may_have_failed else None)
        if hit and not is_offline:
            step = (
                'run `python -c "import platform, sys; print(platform.machine(), sys.version)"`: on 64-bit x86, '
                "it is the Python"
            )
            yield self.claim(
                f"pip finds no wheel of {refusal.package if refusal else 'the package'} for this machine and Python",
                [run.quote(hit.line)],
                f"{refusal.package} has no wheels for Windows after 2.10, and none for some processors. Use Linux or "
                "WSL, or install the API with --no-deps and leave it out."
                if refusal and _is_add_on(refusal)
                else "Convert on a 64-bit x86 machine with a supported Python and copy the IR, "
                "or use an archive build for this platform.",
                Origin.USUAL,
                alternatives=(Alternative("python-version-mismatch", step),),
                dedup_key="no wheel",
            )
