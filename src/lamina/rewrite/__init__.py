"""Changing IR: the rewriter, rules, the greedy and conversion drivers, and the pass manager."""

from lamina.rewrite.conversion import Converter, TypeConverter, convert
from lamina.rewrite.greedy import apply_greedily
from lamina.rewrite.passes import Inert, define_pass
from lamina.rewrite.pipeline import Pipeline, Step, parse_pipeline, run_pipeline
from lamina.rewrite.rewriter import Rewriter, replace
from lamina.rewrite.rules import CANONICAL, Outcome, RuleSet, canonical_rules

__all__ = [
    "CANONICAL",
    "Converter",
    "Inert",
    "Outcome",
    "Pipeline",
    "Rewriter",
    "RuleSet",
    "Step",
    "TypeConverter",
    "apply_greedily",
    "canonical_rules",
    "convert",
    "define_pass",
    "parse_pipeline",
    "replace",
    "run_pipeline",
]
