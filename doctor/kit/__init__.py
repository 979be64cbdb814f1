"""All that a rule imports. docs/adding-a-rule.md shows how it is used."""

from zoodoctor.base import paths
from zoodoctor.base.errors import Damaged
from zoodoctor.base.evidence import Edit, Evidence
from zoodoctor.base.limits import size_text
from zoodoctor.base.prose import clipped, counted, dotted, listed, nearest, sentences
from zoodoctor.commands.advice import Advice
from zoodoctor.commands.command_line import CommandLine
from zoodoctor.commands.environments import Job
from zoodoctor.commands.shell import Shell, Verbatim
from zoodoctor.converters import operations
from zoodoctor.converters.converter import Obstacle
from zoodoctor.converters.mo import entries
from zoodoctor.converters.mo.flags import JSON_FLAGS, PIPELINE_FLAG, SOURCE_FLAGS, UPDATE_FLAG, for_release
from zoodoctor.converters.mo.matching import Problem, Trouble
from zoodoctor.converters.mo.plan import Plan
from zoodoctor.converters.mo.shipped import shipped_json, shipped_names
from zoodoctor.converters.mo.validation import flaws_of
from zoodoctor.converters.ovc.command import ovc_command
from zoodoctor.converters.ovc.keras_export import export_code
from zoodoctor.converters.releases import (
    FLAGS,
    ID_PREFIX,
    LATEST,
    RELEASES,
    Release,
    first_reading,
    parse_release,
    tensorflow_pythons,
)
from zoodoctor.converters.request import Asked, shape_sizes
from zoodoctor.detection.detectors import detector_of, recognition_of
from zoodoctor.detection.heads import class_count
from zoodoctor.detection.roles import Family, RolesUnknown
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Finding, Fix, Focus, Severity, Weight
from zoodoctor.engine.rule import Rule, Skip, Stage, advising, converting, need
from zoodoctor.engine.sign import Sign
from zoodoctor.logs.dialect import Part, Tool
from zoodoctor.logs.failures import gist
from zoodoctor.logs.missing import Lack
from zoodoctor.logs.rerun import rerun
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome
from zoodoctor.logs.transcript import Hit
from zoodoctor.models.formats.ir import IrModel
from zoodoctor.models.formats.keras import KerasModel
from zoodoctor.models.graph_model import TFLITE_INPUT, TFLITE_OP, GraphModel
from zoodoctor.models.model import Model
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node, shape_text
from zoodoctor.readers.graph_files import GRAPH_KINDS
from zoodoctor.readers.installed import Package, parse_version
from zoodoctor.readers.replacement import ReplacementJson
from zoodoctor.readers.textproto import Field, whole_number
from zoodoctor.repairs.actions import NewFile
from zoodoctor.repairs.meta_graph import with_collections
from zoodoctor.training import schema
from zoodoctor.training.building import rejections, unsuitable_size
from zoodoctor.training.checkpoints import PART_SUFFIX, Checkpoint, newest
from zoodoctor.training.datasets import Dataset, Flaw
from zoodoctor.training.document import Document
from zoodoctor.training.label_map import LabelMap
from zoodoctor.training.mends import TextErrorKind, indentation, line_break, with_its_line
from zoodoctor.training.pipeline import PLACEHOLDER_WORD, Pipeline, Purpose
from zoodoctor.training.references import PathStatus, Reference
from zoodoctor.training.weights import BACKBONE_SCOPES, OPTIMIZER_SLOT, Weights
from zoodoctor.verification.result import Verification
from zoodoctor.workspace.export import Export
from zoodoctor.workspace.next_step import making_records
from zoodoctor.workspace.training_files import Training
from zoodoctor.workspace.workspace import Workspace

from . import clues, imports, needs, pip, shapes, stages
from .operation_causes import curing, operation_fix, operation_remedy
from .text_errors import config_errors, is_stray_word, text_error_finding

__all__ = [
    "BACKBONE_SCOPES", "FLAGS", "GRAPH_KINDS", "ID_PREFIX", "JSON_FLAGS", "LATEST", "OPTIMIZER_SLOT", "PART_SUFFIX",
    "PIPELINE_FLAG", "PLACEHOLDER_WORD", "RELEASES", "SOURCE_FLAGS", "TFLITE_INPUT", "TFLITE_OP", "UPDATE_FLAG",
    "Advice", "Alternative", "Asked", "Case", "Checkpoint", "CommandLine", "Damaged", "Dataset", "Document", "Edit",
    "Evidence", "Export", "Family", "Field", "File", "Finding", "Fix", "Flaw", "Focus", "GraphModel", "Hit",
    "IrModel", "Job", "KerasModel", "Kind", "LabelMap", "Lack", "Model", "NewFile", "Node", "Obstacle", "Outcome",
    "Package", "Part", "PathStatus", "Pipeline", "Plan", "Problem", "Purpose", "Reference", "Release",
    "ReplacementJson", "RolesUnknown", "Rule", "Run", "Severity", "Shell", "Sign", "Skip", "Stage", "TextErrorKind",
    "Tool", "Training", "Trouble", "Verbatim", "Verification", "Weight", "Weights", "Workspace", "advising",
    "class_count", "clipped", "clues", "config_errors", "converting", "counted", "curing", "detector_of", "dotted",
    "entries", "export_code", "first_reading", "flaws_of", "for_release", "gist", "imports", "indentation",
    "is_stray_word", "line_break", "listed", "making_records", "nearest", "need", "needs", "newest",
    "operation_fix", "operation_remedy", "operations", "ovc_command", "parse_release", "parse_version", "paths", "pip",
    "recognition_of", "rejections", "rerun", "schema", "sentences", "shape_sizes", "shape_text", "shapes",
    "shipped_json", "shipped_names", "size_text", "stages", "tensorflow_pythons", "text_error_finding",
    "unsuitable_size", "whole_number", "with_collections", "with_its_line",
]  # fmt: skip
