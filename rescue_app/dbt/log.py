"""Parses dbt Core's own log, as text or as JSON lines. It tells of runs that left no results."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from rescue_app.core.dbt_runs.history import Command
from rescue_app.dbt.command_line import BUILDING, CommandLine

_TAIL = 24 * 2**20  # dbt starts a new file at 10 MiB
_OLDER_FILES = 5  # that dbt keeps, as dbt.log.1 and so on
_MOST_RUNS = 50
_OUT_OF_ORDER = timedelta(minutes=1)  # threads and processes may write their lines a little late
_TO_START = timedelta(seconds=10)  # from a run's first line to that of its arguments
_ROUNDING = timedelta(milliseconds=20)  # of the time that a command says it took
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{6}"
_MESSAGES = {
    "arguments": r"running dbt with arguments ",
    "checksum": r"checksum: .*, target: (?P<given>.{0,200}), version: ",
    "target": r"Concurrency: \d+ threads \(target='(?P<name>.*)'\)",
    "nothing": r".{0,12}Nothing to do\. Try checking",
    "began": r"Began running node (?P<node>.+)",
    "wrote": r"Writing runtime (?:sql|python) for node ",
    "result": r"(?P<batch>Batch )?\d+ of \d+ (?P<word>OK|PASS|WARN|FAIL|ERROR|PARTIALLY|SKIP) (?P<rest>.*)",
    "node_error": r"\w+ Error in (?:model|seed|snapshot|test|unit_test) |Unhandled error while ",
    "error": r"Encountered an error:",
    "ended": r"Command `(?:python -m )?\S+ (?P<command>[\w-]{1,30}).{0,100}` (?P<how>succeeded|failed) at "
    r"(?:.{0,40} after (?P<took>\d{1,7}(?:\.\d+)?) )?",
}
_MESSAGE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _MESSAGES.items()))
_WANTED = "|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in _MESSAGES.values())
_LINE = re.compile(
    rf"""^(?:={{30}} (?:[\d-]{{10}} )?(?P<first>{_CLOCK})\S* \| (?P<id>[\w-]{{8,64}}) ="""
    rf"""|(?P<clock>{_CLOCK}) \[\w+ ?\] \[(?P<thread>.{{1,30}}?)\]: (?P<text>(?:{_WANTED}).*"""
    rf"""(?:\n(?!{_CLOCK}|={{30}}|\{{"data").*){{0,40}})"""
    rf"""|(?P<json>\{{"data": .*))""",
    re.MULTILINE,
)
_COMMAND_LINE = re.compile(r"""'invocation_command': (['"])(.*?)(?<!\\)\1(?:, '|\})""")


@dataclass
class NodeLine:
    """What the log says of one node, or of one of its batches."""

    word: str  # such as OK, ERROR or FAIL
    rest: str
    started_at: datetime
    ended_at: datetime
    error: str = ""


@dataclass
class LoggedRun:
    """One invocation. A text log has only local times of day, so only their spacing is right."""

    id: str
    is_dated: bool  # its times are real
    started_at: datetime
    heard_at: datetime
    command: Command = field(default_factory=Command)
    is_trial: bool = False
    in_full: bool = False  # it was run with --full-refresh
    given_target: str = ""
    target: str = ""  # known once it has parsed the project
    has_ended: bool = False
    selected_nothing: bool = False
    error: str | None = None  # what stopped it
    nodes: dict[str, NodeLine] = field(default_factory=dict)  # by unique id
    batches: dict[str, list[NodeLine]] = field(default_factory=dict)
    wrote_sql_at: dict[str, datetime] = field(default_factory=dict)

    @property
    def builds(self) -> bool:
        return self.command.which in BUILDING


def read_log(path: Path) -> list[LoggedRun]:
    """Return the last invocations, oldest first. Raises OSError."""
    content = _tail(path, _TAIL)
    with suppress(OSError):
        for older in range(1, _OLDER_FILES + 1):
            content = _tail(path.with_name(f"{path.name}.{older}"), _TAIL - len(content)) + content
    parser = _Parser()
    parser.read(_COLOUR.sub("", content.decode("utf-8-sig", errors="replace")).replace("\r\n", "\n"))
    return parser.runs[-_MOST_RUNS:]


def _tail(path: Path, size: int) -> bytes:
    if not path.is_file():  # opening a pipe would wait for ever
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read(size)


class _Parser:
    """Invocations that overlap mix their lines. A JSON line names its own, and a text line does not."""

    def __init__(self) -> None:
        self.runs: list[LoggedRun] = []
        self._open: list[LoggedRun] = []  # those that have not ended, newest first
        self._clock = datetime.combine(date(2001, 1, 1), time(), UTC)
        self._running: dict[str, str] = {}  # the node of each thread
        self._began: dict[tuple[str, str], datetime] = {}  # by invocation and node
        self._node_errors: dict[str, str] = {}
        self._error: str | None = None

    def read(self, text: str) -> None:
        for line in _LINE.finditer(text):
            if line["id"]:
                self._start(line["id"], self._at(line["first"], timedelta(seconds=1)), is_dated=False)
            elif line["text"]:
                self._take(self._open, self._at(line["clock"], _OUT_OF_ORDER), line["thread"], line["text"])
            else:
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    self._take_json(json.loads(line["json"])["info"])

    def _at(self, clock: str, tolerance: timedelta) -> datetime:
        """The first time after the previous line at which a clock shows this."""
        earliest = self._clock - tolerance
        wait = datetime.combine(earliest.date(), time.fromisoformat(clock), UTC) - earliest
        self._clock = earliest + wait % timedelta(days=1)
        return self._clock

    def _take_json(self, info: dict[str, str]) -> None:
        at = datetime.fromisoformat(info["ts"]).replace(tzinfo=UTC)
        if not 2000 <= at.year < 9999:
            return
        invocation = str(info["invocation_id"])[:64]
        if info["name"] == "MainReportVersion":
            self._start(invocation, at, is_dated=True)
        own = [run for run in self._open if run.id == invocation]
        self._take(own, at, f"{invocation} {info['thread']}", _COLOUR.sub("", info["msg"]))

    def _start(self, invocation: str, at: datetime, *, is_dated: bool) -> None:
        self.runs.append(LoggedRun(invocation, is_dated, at, at))
        self._open = [self.runs[-1], *self._open][:_MOST_RUNS]

    def _take(self, runs: Sequence[LoggedRun], at: datetime, thread: str, text: str) -> None:
        """Give the line to the one of these runs that it fits best."""
        if not (runs and (found := _MESSAGE.match(text))):
            return
        run, node = _writer(runs, found, at), self._running.get(thread, "")
        match found.lastgroup:
            case "arguments":
                self._take_arguments(run, text)
            case "checksum":
                run.given_target = run.given_target or found["given"]
            case "target":
                run.target = found["name"]
            case "nothing":
                run.selected_nothing = True
            case "began" if found["node"].startswith("source."):  # of `dbt source freshness`
                self._running.pop(thread, None)
                return
            case "began":
                self._running[thread] = found["node"]
                self._began.setdefault((run.id, found["node"]), at)  # each batch begins it again
            case "wrote":
                run.wrote_sql_at[node] = at
            case "node_error":
                self._node_errors[node] = text
            case "result" if node:
                self._take_result(run, node, found, at)
            case "result":
                return
            case "error":
                self._error = text[found.end() :]
                run.error = None if run.command.which else self._error  # no line may tell of its end
            case "ended":
                if run.command.which != found["command"]:  # the command line was of a program that calls dbt
                    run.command = Command(found["command"])
                run.has_ended, run.error = True, self._error if found["how"] == "failed" else None
                self._open, self._error = [each for each in self._open if each is not run], None
        run.heard_at = max(run.heard_at, at)

    def _take_arguments(self, run: LoggedRun, text: str) -> None:
        typed = _COMMAND_LINE.search(text)
        line = CommandLine(typed[2].split()[1:] if typed else [], {})
        run.command, run.given_target = line.command, line.target
        run.is_trial = line.is_trial or "'empty': 'True'" in text
        run.in_full = not {"--full-refresh", "-f"}.isdisjoint(line.arguments)

    def _take_result(self, run: LoggedRun, node: str, found: re.Match[str], at: datetime) -> None:
        began = self._began.get((run.id, node), run.started_at)
        line = NodeLine(found["word"], found["rest"], began, at, self._node_errors.pop(node, ""))
        if found["batch"]:
            run.batches.setdefault(node, []).append(line)
        else:
            run.nodes[node] = line


def _writer(runs: Sequence[LoggedRun], line: re.Match[str], at: datetime) -> LoggedRun:
    """Return the run that most likely wrote a line. `runs` are newest first, and the newest wins a tie."""
    if len(runs) == 1:
        return runs[0]
    parsing = [run for run in runs if not run.target] or runs
    match line.lastgroup:
        case "arguments":
            fits = [run for run in runs[::-1] if not run.command.which and at - run.started_at < _TO_START]
        case "checksum" | "target":
            name = line["given"] or line["name"] or ""
            fits = [run for given in (name, "") for run in parsing if run.given_target == given]
        case "nothing":
            fits = list(parsing)
        case "began" | "wrote" | "result":
            fits = [run for run in runs if run.target and (run.builds or line["result"] is None)]
        case "ended":
            # dbt starts its timer a moment before it logs a run's first line.
            began = at - timedelta(seconds=float(line["took"] or 0)) - _ROUNDING
            alike = [run for run in runs if run.command.which in (line["command"], "")]
            fits = [run for run in alike[::-1] if run.started_at >= began] or alike
        case _:
            fits = []
    return (fits or runs)[0]
