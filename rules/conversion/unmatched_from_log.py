"""What a converter's log alone says about a JSON that does not fit, and as much of the fix as it supports."""

import re

from zoodoctor.base import paths
from zoodoctor.base.prose import format_list, join_sentences
from zoodoctor.commands.mo_flags import JSON_FLAGS
from zoodoctor.commands.releases import ID_PREFIX, Release
from zoodoctor.converters.mo import entries
from zoodoctor.converters.mo.shipped import find_shipped_json, list_shipped_names
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Fix
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, make_advice
from zoodoctor.kit import clues
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome
from zoodoctor.readers.replacement import ReplacementJson

_MODEL_ADDS = "With --model, zoodoctor derives the JSON from the graph and tests it."
_CAST = re.compile(r"Postprocessor/(ToFloat|Cast)(_\d+)?$")
_BY_EXPORTER = (
    "Choose the JSON by the TensorFlow that exported the model: {family}_support.json for the January 2018 downloads, "
    "{family}_support_api_v1.N.json for an export from 1.N, v2.0 for the July 2020 downloads, "
    "v2.4 for exports from 2.4 on."
)
_UNMATCHED = "Failed to match nodes from custom replacement description with id '{id}'"
_CONSEQUENCES = (
    "Found the following nodes '[]' with",
    "ub-graph contains network input node",
    "is not reachable from start nodes",
    "The amount of nodes matched pattern",
    "The amount of input nodes for port",
    "Failed to find start/end nodes of the pre-processing block",
    "output op of the Preprocessor sub-graph is not of type",
    "Graph contains ... node after executing ...ObjectDetectionAPIOutputReplacement",
    "There is no expected node",
)


def claim_unmatched_in_log(rule: Rule, case: Case, run: Run) -> Claim | None:
    unmatched = list(run.find_all(_UNMATCHED, "Failed to match nodes from custom replacement"))
    missing = list(run.find_all('Node "{node}" does not exist in the graph. Failed to match', anywhere=True))
    if not unmatched and not run.may_have_failed:
        return None
    node = clues.find_failing_node(run)
    asserted = run.find("assert len(start_nodes) >= 1", "assert len(end_nodes) >= 1", anywhere=True)
    second = next(
        (
            hit
            for hit in run.find_all("ObjectDetectionAPIPreprocessor2Replacement'>)\":")
            if asserted or hit.line.text.rstrip().endswith(":")
        ),
        None,
    )
    silent = node if node and clues.is_detector_node(node["node"]) and not run.says_no_json else None
    knows_json = run.invocation.json or run.mentions("block has been removed")
    if silent and not (
        knows_json or _CAST.match(silent["node"]) or re.match(r"Postprocessor/.*Select", silent["node"])
    ):
        silent = None
    lead = [*missing[:3], *list({hit.line.number: hit for hit in unmatched}.values())[:3]]
    lead = lead or list(filter(None, [second or asserted or run.find(*_CONSEQUENCES) or silent]))
    if not lead:
        return None
    ids = [hit["id"].removeprefix(ID_PREFIX) for hit in unmatched if hit["id"]]
    title, fix = _explain(
        case, run, ids, [hit["node"] for hit in missing], node["node"] if node else "", bool(second or asserted)
    )
    detail = (
        "SUCCESS is misleading here: the replacement was skipped, so the IR has no DetectionOutput."
        if run.outcome is Outcome.SUCCEEDED
        else ""
    )
    evidence = [run.quote(hit.line) for hit in sorted(lead, key=lambda hit: hit.line.number)]
    origin = Origin.USUAL if lead == [silent] else Origin.SOLE
    return rule.claim(
        title,
        evidence,
        fix,
        origin,
        "a replacement did not match" if unmatched else "",
        detail=detail,
        dedup_key=" ".join(ids) or title[-40:],
    )


def _explain(case: Case, run: Run, ids: list[str], missing: list[str], node: str, is_second: bool) -> tuple[str, Fix]:
    name = paths.get_base_name(run.invocation.json or "")
    shown = name or "The replacement JSON"
    if _CAST.match(node) and entries.PREPROCESSOR not in ids:
        return _explain_renamed_cast(case, name, missing, node)
    if is_second:
        other = name.replace("v2.0", "v2.4") if "v2.0" in name else name.replace("v2.4", "v2.0")
        summary = (
            "Use the ..._api_v2.4.json file for an export from TensorFlow 2.4 or later, "
            "and ..._api_v2.0.json for the July 2020 downloads."
        )
        summary += f" Here that is {other}." if other != name else ""
        title = f"{shown} is for another version of the TensorFlow 2 exporter"
        return title, _make_fix(case, summary, other if other != name else None)
    if entries.PREPROCESSOR in ids:
        second = (
            "A TensorFlow 2 SavedModel needs an ..._api_v2.4.json or v2.0 file instead, and OpenVINO 2021.3 or later."
        )
        is_first = (
            case.release < Release(2020, 4)
            or (node and not node.startswith("Stateful"))
            or run.mentions("frozen_inference", "'Postprocessor/")
        )
        if clues.shows_tf2_detector(run):
            return f"{shown} is for TensorFlow 1 exports, and this is a TensorFlow 2 model", _make_fix(
                case, second, None
            )
        summary = (
            "No shipped JSON fits an export with a fixed --input_shape. A regenerated one does; "
            "or export again without --input_shape."
        )
        title = f"{shown} does not match the graph's preprocessing" + (
            ", as after an export with a fixed --input_shape" if is_first else ""
        )
        return title, _make_fix(case, join_sentences(summary, None if is_first else second), None)
    is_two_stage = node.startswith("SecondStage") or run.mentions(
        "ProposalReplacement'", 'ProposalReplacement"', "ProposalReplacement ...didn't work"
    )
    family = next((prefix for prefix in ("mask_rcnn", "faster_rcnn", "rfcn") if name.startswith(prefix)), None)
    family = family or (
        "mask_rcnn" if run.mentions("mask_rcnn", "MaskRCNN") else "faster_rcnn" if is_two_stage else None
    )
    if family is None:
        summary = (
            "Choose the JSON by the TensorFlow that exported the model: ssd_v2_support.json up to 1.13, "
            "ssd_support_api_v1.15.json for 1.14 and 1.15 (its start point is Postprocessor/Cast_1), "
            "ssd_support_api_v2.4.json from 2.4 on."
        )
        lacks = (
            f"starts at {format_list(missing)}, which this graph lacks"
            if missing
            else "names nodes that this export lacks"
        )
        return f"{shown} {lacks}", _make_fix(case, summary, None)
    title = (
        f"{shown} is for an SSD, and this is a two-stage detector"
        if name.startswith("ssd")
        else f"{shown} was written for another version of the exporter"
    )
    is_download = "_2018_01_28" in (run.invocation.source or "") + run.text[:3000] and name != f"{family}_support.json"
    summary = _BY_EXPORTER.format(family=family)
    if is_download:
        summary += f" Here that is {family}_support.json."
    return title, _make_fix(case, summary, f"{family}_support.json" if is_download else None)


def _explain_renamed_cast(case: Case, name: str, missing: list[str], node: str) -> tuple[str, Fix]:
    """The converter stumbles over the very node that the JSON should have named, as it is left without its input."""
    known = find_shipped_json(name, case.release)
    old = (
        missing[0]
        if missing
        else next((point for point in _read_points(known) if _CAST.match(point) and point != node), None)
    )
    fitting = [
        other
        for other in list_shipped_names(case.release, "ssd_")
        if node in _read_points(find_shipped_json(other, case.release))
    ]
    title = (
        f"{name or 'The JSON'} starts at {old or 'a node that this export lacks'}, "
        f"and this export calls that node {node}"
    )
    summary = (
        "In a copy of the JSON named custom_operations.json, replace the start point "
        f"{old or 'that casts the image shape'} by {node}."
    )
    if fitting and not case.target.is_default:
        return title, _make_fix(case, f"Use {fitting[-1]}, which starts at {node}.", fitting[-1])
    later = " From 2020.2 on, ssd_support_api_v1.15.json has that change." if node.endswith("Cast_1") else ""
    return title, _make_fix(case, summary + later, None, own="custom_operations.json")


def _read_points(json: ReplacementJson | None) -> list[str]:
    return [
        name
        for entry in (json.entries if json else [])
        if entry["match_kind"] == "points"
        for name in entry["instances"]["start_points"]
    ]


def _make_fix(case: Case, summary: str, shipped: str | None, own: str | None = None) -> Fix:
    command, given = case.logged_command, case.run.invocation.json if case.run else None
    path = own or (shipped and given and paths.join(paths.get_parent(given), shipped))
    flag = next((flag for flag in JSON_FLAGS if command and command.has(flag)), None)
    corrected = command.set(flag, path) if command and flag and path else None
    return make_advice(case, join_sentences(summary, None if case.workspace else _MODEL_ADDS), corrected)
