"""All that the plugin needs of pytest's private parts, since no public hook gives it.

A recording starts before a test's fixtures are set up, so their definitions are needed at
collection, and pytest's hooks show a definition only as it is set up. Nor can a hook parametrize
the methods of a TestCase. CI runs the plugin's tests on the oldest pytest and on the newest.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pytest
from _pytest.unittest import TestCaseFunction

#: A name's definitions, of which the last overrides the others.
Definitions = Sequence["pytest.FixtureDef[Any]"]


def visible_definitions(test: pytest.Item, name: str) -> Definitions:
    return test.session._fixturemanager.getfixturedefs(name, test) or ()


def used_definitions(test: pytest.Function) -> Mapping[str, Definitions]:
    return test._fixtureinfo.name2fixturedefs


def autouse_names(test: pytest.Item) -> list[str]:
    return list(test.session._fixturemanager._getautousenames(test))


def make_parametrizable(metafunc: pytest.Metafunc, name: str) -> None:
    """Tell pytest of a fixture that the test does not name."""
    metafunc._arg2fixturedefs[name] = visible_definitions(metafunc.definition, name)


class MethodOnDevice(TestCaseFunction):
    """A TestCase's method, with a device in its name."""

    def _getinstance(self) -> Any:
        return self.parent.obj(self.name.partition("[")[0])  # type: ignore[union-attr]

    def _getobj(self) -> Any:
        return getattr(self.instance, self.name.partition("[")[0])
