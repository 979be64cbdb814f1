from collections.abc import Iterator

from zoodoctor.kit import Case, Evidence, Finding, Rule, Severity, Sign, Stage, Trouble, converting, need, needs, paths

_REGENERATED = "Convert with the JSON that zoodoctor regenerates from the model, or with ovc."
_SWAP = (
    "From 2022.1 on, Model Optimizer's search for the box head of an R-FCN runs on into the first stage, and swaps "
    "those weights too."
)


class ConversionDisagrees(Rule):
    """The conversion succeeds, and the converted model gives other results than the original.

    `zoodoctor verify` measures this. Some cases are known without a run: an R-FCN with the shipped JSON from 2022.1
    on, anchors that Model Optimizer regenerates otherwise than TensorFlow made them, and weights that overflow FP16.
    A model with `add_background_class: false`, as the zoo's EfficientDets are, detects rightly but numbers its classes
    from 0; that is a note.
    """

    id = "conversion-disagrees"
    stage = Stage.CONVERSION
    signs = (
        Sign(
            ("elements of ... were clipped to infinity",),
            "Some weights overflowed FP16 and became infinite",
            "Convert in FP32 too (--data_type FP32, or --compress_to_fp16=False), and compare the results; "
            "`zoodoctor verify` does that.",
            severity=Severity.WARNING,
            in_warnings=True,
            survives_success=True,
        ),
        Sign(
            ("SUCCESS ]",),
            "This R-FCN converted, but with the shipped JSON its detections are known to be wrong",
            _REGENERATED,
            when=lambda case, _: (
                case.run
                and "rfcn_support_api" in (case.run.invocation.json or "")
                and case.choice.earliest.is_pip_package
            ),
            detail=_SWAP,
            severity=Severity.WARNING,
            survives_success=True,
        ),
    )

    def in_model(self, case: Case) -> Iterator[Finding]:
        plan, trial = needs.plan(case), case.verification
        if plan.cure and plan.first_class_id == 0 and (pipeline := plan.export.pipeline):
            yield self.note(
                "Model Optimizer's IR will number the classes from 0, one below the label map",
                [pipeline.document.evidence(pipeline.model.find("add_background_class") or pipeline.model)],
                "Add 1 to each class id in the application; no JSON changes this. ovc keeps TensorFlow's ids.",
                fault="ids from 0",
            )
        if trial and trial.agree is False:
            cause = f"; they agree with {trial.restored_by}" if trial.restored_by else ""
            evidence = Evidence(plan.model.file.shown, None, trial.summary)
            title = f"The converted model gives other results than TensorFlow{cause}"
            yield self.error(
                title,
                [evidence],
                converting(case, trial.remedy),
                detail=trial.tolerances,
                fault=trial.restored_by or "",
            )
        if trial and trial.agree is not None:
            return
        prediction = need(plan.prediction, "no JSON to judge; `zoodoctor verify` compares real results")
        json = plan.given.json if plan.given else None
        for problem in prediction.problems if json and prediction.converts else ():
            if json and problem.trouble in (Trouble.SWAPPED, Trouble.INEXACT):
                is_swapped = problem.trouble is Trouble.SWAPPED
                result = "detects wrongly" if is_swapped else "probably shifts some boxes"
                yield self.finding(
                    Severity.ERROR if is_swapped else Severity.WARNING,
                    f"With {paths.base_name(json.name)} the model converts, and then {result}",
                    [Evidence(json.name, json.line_of(problem.entry), problem.text)],
                    converting(case, _REGENERATED),
                    detail=_SWAP if is_swapped and plan.release.is_pip_package else "",
                    fault=problem.trouble.name,
                )
