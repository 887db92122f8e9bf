"""The pytest plugin's entry point. It imports the simulator only once a run asks for it."""

import inspect
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import pytest

from simamp.errors import InputError

if TYPE_CHECKING:
    from simamp.testing.devices import DeviceName
    from simamp.testing.golden import Golden
    from simamp.testing.run import Run

_FIXTURES = {"simamp_device", "simamp_golden"}
_RUN = pytest.StashKey["Run"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("simamp", "simulated devices for Paddle's AMP").addoption
    add(
        "--simamp-device",
        action="append",
        default=[],
        metavar="D",
        help="names, descriptor paths or 'all'",
    )
    add(
        "--simamp-set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a descriptor field",
    )
    add(
        "--simamp-golden", metavar="DIR", help="the golden folder (default: golden, in the rootdir)"
    )
    add("--simamp-update", action="store_true", help="write the golden files that are out of date")
    add(
        "--simamp-prune",
        action="store_true",
        help="after a full, passing run, delete unused golden files",
    )
    add("--simamp-paddle", action="store_true", help="make `import paddle` mean simamp's")
    add("--simamp-paddle-source", metavar="DIR", help="borrow from this python/paddle folder")
    add(
        "--simamp-prefer-source",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="take this package from Paddle's source; implies --simamp-paddle",
    )
    add("--simamp-amp-source", metavar="DIR", help="use this copy of Paddle's python/paddle/amp")
    add(
        "--simamp-strict", action="store_true", help="fail where Paddle would, and do not just warn"
    )
    parser.addini(
        "simamp_device", "the devices to use without --simamp-device", type="args", default=[]
    )
    parser.addini("simamp_golden", "the golden folder, relative to the rootdir", default="golden")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may import paddle too."""
    _be_strict(early_config, early_config.known_args_namespace)
    _alias_paddle(early_config, early_config.known_args_namespace)


def _be_strict(config: pytest.Config, options: Any) -> None:
    if options.simamp_strict:
        from simamp.strictness import strictly

        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(strictly())


def _alias_paddle(config: pytest.Config, options: Any) -> None:
    named = options.simamp_paddle_source, options.simamp_prefer_source, options.simamp_amp_source
    if not (options.simamp_paddle or any(named)) or _ALIASED in config.stash:
        return
    from simamp.testing.paddle_mode import use_source

    stack = config.stash[_ALIASED] = ExitStack()
    config.add_cleanup(stack.close)
    try:
        use_source(stack, options)
    except InputError as error:
        raise pytest.UsageError(f"simamp: {error}") from None


_ALIASED = pytest.StashKey[ExitStack]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "simamp_devices(*names, amp=None, place=None): "
        "run only on those of the chosen devices that "
        "have one of these names, this AMP dtype, and this place type",
    )
    _be_strict(config, config.option)
    _alias_paddle(config, config.option)
    config.pluginmanager.register(_Waker(config), "simamp-waker")
    if any(value for name, value in vars(config.option).items() if name.startswith("simamp_")):
        _run(config)


def _run(config: pytest.Config) -> "Run":
    if _RUN not in config.stash:
        from simamp.testing.run import Run

        try:
            config.stash[_RUN] = Run(config)
        except InputError as error:
            raise pytest.UsageError(f"simamp: {error}") from None
    return config.stash[_RUN]


class _Waker:
    """Starts the plugin when a test needs it, and notes what happened before then."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        #: Node ids: of the tests found, and of the collectors that did and did not succeed.
        self._census: dict[str, list[str]] = {"tests": [], "read": [], "unread": []}
        #: The processes that were to run tests and have not got to the end of them.
        self._unfinished = {"main"}
        self._outcomes: dict[str, list[str]] = {}
        #: What test files have imported, from the first one that made tensors on the way.
        self._tainted: set[str] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if type(collector) is not pytest.Module:
            report = yield
        else:
            known, reading = set(sys.modules), _odometer()
            report = yield
            if self._tainted or _odometer() != reading:
                self._tainted |= sys.modules.keys() - known
        tests = [node for node in report.result if isinstance(node, pytest.Function)]
        # pytest does not parametrize the methods of a TestCase, so they come to light only here.
        if _RUN in self._config.stash or any(_asked_by(test) for test in tests):
            run = _run(self._config)
            report.result = run.placed(report.result, _asked_by, self._tainted)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._census["tests"].append(item.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._census["read" if report.passed else "unread"].append(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        result = yield
        self._unfinished.discard("main")
        if _RUN in self._config.stash and hasattr(self._config, "workeroutput"):
            self._config.workeroutput["simamp"] = self._census
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge here, and not in the fixture's tear-down, so that a mismatch is a plain failure."""
        yield
        if _RUN in self._config.stash:  # Perhaps only since this test asked for a fixture.
            _run(self._config).judge(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        """Under xdist the controller collects nothing, and learns of simamp from such a report."""
        if not hasattr(self._config, "workerinput"):
            if hasattr(report, "simamp"):
                _run(self._config).results.take(report)
            self._outcomes.setdefault(report.nodeid, []).append(f"{report.when} {report.outcome}")
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        # A worker sees only some of the tests, and would take the others' files for unused.
        if _RUN in self._config.stash and not hasattr(self._config, "workerinput"):
            from simamp.testing.unused import Census

            census = Census(self._outcomes, not self._unfinished, **self._census)
            _run(self._config).results.summarize(terminalreporter, exitstatus, census)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._unfinished.add(node.gateway.id)
        node.workerinput["simamp_controller"] = (
            str(self._config.rootpath) if node.gateway.spec.popen else ""
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if census := getattr(node, "workeroutput", {}).get("simamp"):
            self._unfinished.discard(node.gateway.id)
            for kind, ids in census.items():
                self._census[kind] += ids


def _odometer() -> int:
    module = sys.modules.get("simamp.engine.odometer")
    return module.ODOMETER.reading if module else 0


def _asked_by(test: pytest.Function) -> set[str]:
    """Which of our fixtures a test needs: by name, by the marker, or through `getfixturevalue`."""
    names = set(test.fixturenames)
    if test.get_closest_marker("simamp_devices"):
        names.add("simamp_device")
    if "request" in names:
        from simamp.testing.internals import visible_definitions

        waiting = [*names, *_looked_up_by(test.function)]
        names.clear()
        while waiting:
            if (name := waiting.pop()) not in names:
                names.add(name)
                for fixture in visible_definitions(test, name):
                    waiting += [*fixture.argnames, *_looked_up_by(fixture.func)]
    return names & _FIXTURES


def _looked_up_by(function: Any) -> list[str]:
    """The strings in a function that calls `getfixturevalue`, perhaps through a helper."""
    function = inspect.unwrap(function)
    codes = [function.__code__] if isinstance(function, FunctionType | MethodType) else []
    named = [function.__globals__.get(name) for code in codes for name in code.co_names]
    codes += [helper.__code__ for helper in named if type(helper) is FunctionType]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    if not any("getfixturevalue" in code.co_names for code in codes):
        return []
    return [text for code in codes for text in code.co_consts if isinstance(text, str)]


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _asked_by(metafunc.definition):
        _run(metafunc.config).cases.parametrize(metafunc)


@pytest.fixture
def simamp_device(request: pytest.FixtureRequest) -> Iterator["DeviceName"]:
    """Runs the test once for each chosen device, on a fresh Machine. Gives the device's name."""
    with _run(request.config).machine_for(request.node) as name:
        yield name


@pytest.fixture
def simamp_golden(
    request: pytest.FixtureRequest, simamp_device: "DeviceName"
) -> Iterator["Golden"]:
    """Records all that the test runs, and compares it with the test's golden file."""
    with _run(request.config).golden_for(request.node) as golden:
        yield golden
