"""No option of a pass, and no attribute of a transform op, is accepted and silently ignored."""

import ast
import inspect
import textwrap
from pathlib import Path

import pytest

import lamina.schedule.scripts.steps
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite.passes import Pass, find_pass, pass_names
from lamina.spec import registry

announce_builtin_passes()
SOURCE = Path(lamina.__file__).parent


def unread_options(definition):
    tree = ast.parse(textwrap.dedent(inspect.getsource(definition.function)))
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return {name for name in definition.option_types if name.replace("-", "_") not in read}


@pytest.mark.parametrize("name", pass_names())
def test_each_option_is_read_or_marked(name):
    definition = find_pass(name)
    assert unread_options(definition) == set(definition.inert_options)


def test_an_ignored_option_is_noticed():
    def careless(root, *, used: bool = False, never_used: bool = False):
        return used

    assert unread_options(Pass("careless", careless, None)) == {"never-used"}


def test_each_attribute_of_a_step_is_read_or_marked():
    from lamina.schedule.scripts.runner import is_implemented
    from lamina.schedule.scripts.steps.patterns import has_rules

    files = [*SOURCE.glob("schedule/scripts/**/*.py"), *SOURCE.glob("dialects/transform/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    registry.load_dialect("transform")
    unread = {
        f"{name} {prop.name}"
        for name in registry.loaded_ops()
        if is_implemented(cls := registry.op_class(name)) or has_rules(cls)
        for key, prop in cls.schema.props.items()
        if prop.name not in read and key not in cls.inert
    }
    assert unread == set()
