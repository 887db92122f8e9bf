"""The pytest plugin's entry point. It imports nothing else of simamp until a run asks for it."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from simamp.errors import InputError

if TYPE_CHECKING:
    from simamp.testing.devices import DeviceName
    from simamp.testing.golden import Golden
    from simamp.testing.run import Run

_FIXTURES = ("simamp_device", "simamp_golden")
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
    add("--simamp-update", action="store_true", help="write the golden files of tests that pass")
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
    parser.addini(
        "simamp_device", "the devices to use without --simamp-device", type="args", default=[]
    )
    parser.addini("simamp_golden", "the golden folder, relative to the rootdir", default="golden")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may import paddle too."""
    _alias_paddle(early_config, early_config.known_args_namespace)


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
    """Under xdist the controller collects nothing, and learns of simamp from a worker's report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        #: Files that were not collected, and so might use any golden file.
        self._skipped: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._skipped.append(report.nodeid)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if not hasattr(self._config, "workerinput"):
            if report.skipped:
                self._skipped.append(report.nodeid)
            if hasattr(report, "simamp") or _RUN in self._config.stash:
                _run(self._config).results.take(report)
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        # A worker sees only some of the tests, and would take the others' files for unused.
        if _RUN in self._config.stash and not hasattr(self._config, "workerinput"):
            _run(self._config).results.summarize(terminalreporter, exitstatus, self._skipped)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["simamp_controller"] = (
            str(self._config.rootpath) if node.gateway.spec.popen else ""
        )


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    asked = any(name in metafunc.fixturenames for name in _FIXTURES)
    if asked or metafunc.definition.get_closest_marker("simamp_devices"):
        _run(metafunc.config).parametrize(metafunc)


@pytest.fixture
def simamp_device(request: pytest.FixtureRequest) -> Iterator["DeviceName"]:
    """Runs the test once for each chosen device, on a fresh Machine. Gives the device's name."""
    with _run(request.config).machine_for(request) as name:
        yield name


@pytest.fixture
def simamp_golden(
    request: pytest.FixtureRequest, simamp_device: "DeviceName"
) -> Iterator["Golden"]:
    """Records all that the test runs, and compares it with the test's golden file."""
    with _run(request.config).golden_for(request.node) as golden:
        yield golden
