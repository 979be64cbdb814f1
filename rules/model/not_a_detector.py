from collections.abc import Iterator

from zoodoctor.case import Case
from zoodoctor.detection.roles import RolesUnknown
from zoodoctor.finding import Evidence, Finding, Fix
from zoodoctor.rule import Rule, Stage
from zoodoctor.rules import needs


class NotADetector(Rule):
    """The graph is no detector of the Object Detection API, or its parts cannot be told.

    zoodoctor derives a replacement JSON only where it finds the preprocessing, the heads, the anchors and the box
    decoder by their structure. It never guesses one. Other models need no JSON, and ovc converts most detectors that
    Model Optimizer has no replacement for.
    """

    id = "not-a-detector"
    stage = Stage.CONVERSION

    def in_files(self, case: Case) -> Iterator[Finding]:
        model, _ = needs.served_model(case)
        unknown = model.recognition
        if (
            not isinstance(unknown, RolesUnknown)
            or model.is_for_tflite
            or (model.is_unfrozen and not model.can_be_frozen)
        ):
            return
        evidence = [Evidence(model.file.shown, None, str(unknown))]
        if unknown.is_detector:
            title = f"No JSON can be derived for {model.file.name}: the roles of its nodes cannot be established"
            yield self.note(
                title, evidence, Fix("Convert it with ovc, which needs no JSON.", converts=True), fault="roles"
            )
        else:
            title = f"{model.file.name} is not a detector of the Object Detection API"
            yield self.note(
                title,
                evidence,
                Fix("It needs no replacement JSON and no pipeline.config.", converts=True),
                fault="other",
            )
