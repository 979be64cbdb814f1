from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import probe_tests


class CpuLacksAvx(Rule):
    """The processor lacks the AVX instructions that TensorFlow's wheels need from 1.6 on.

    Many Atom, Celeron and Pentium boards and some virtual machines lack them. Importing TensorFlow alone crashes the
    same way.
    """

    id = "cpu-lacks-avx"
    stage = Stage.ENVIRONMENT
    hypotheses = (
        Hypothesis(
            (
                "Illegal instruction",
                "Illegal hardware instruction",
                "signal 4: SIGILL",
                "signal 4 (SIGILL)",
                "exited with code 132",
                "0xC000001D",
                "exit code 132",
                "Signals.SIGILL",
                "compiled to use AVX instructions, but these aren't available",
            ),
            "The program used an instruction that this processor lacks, most likely TensorFlow's AVX",
            'Confirm with `python -c "import tensorflow"`. Then convert on another machine and copy the IR, or install '
            "a TensorFlow that was built without AVX.",
            Origin.USUAL,
            tests=(probe_tests.LACKS_AVX,),
        ),
    )
