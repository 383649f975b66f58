"""The commands that run code in a stopped program: `eval`, `set` and `jump`."""

from __future__ import annotations

import sys
from _thread import allocate_lock, get_ident

from ..boot.hidden_threads import start_hidden_thread
from ..control.stacks import Selection
from ..control.stops import AT_LINE
from ..control.waking import Waking
from ..cpython.c_api import c_function
from ..cpython.variables import variables_of
from ..errors import Refused
from ..program.evaluation import evaluate, parse
from ..program.exceptions import describe_exception, exception_line
from ..values.attributes import class_attribute, is_a, type_name
from ..values.containers import container_base, size
from ..values.formatting import clip, describe
from .state import frame_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..control.run_state import RunState
    from ..control.threads import Control
    from ..message_types import Eval, InFrame, Jump, Set, Value
    from ..outbox import Outbox
    from .state import Sight

_raise_in_thread = c_function("PyThreadState_SetAsyncExc", "i", "LP")
_REPLY_ENVELOPE = 200


class Interrupted(BaseException):
    """Raised inside an expression at its timeout."""


class Evaluator:
    """Runs one job at a time: on its own thread if that waits in the probe, because much state is per thread."""

    def __init__(self, run: RunState, control: Control, outbox: Outbox) -> None:
        self._run = run
        self._control = control
        self._outbox = outbox
        self._lock = allocate_lock()
        self.is_busy = False
        # Whether code has been run during the current stop.
        self.has_run = False
        self._thread: int | None = None
        self._waking = Waking()

    def start(self, request: InFrame, work: Callable[[RunState, Selection, InFrame], object]) -> None:
        """Has `work` run and answer the request. It does not wait, so that the listener can still interrupt it."""
        run = self._run
        self.refuse_if_busy()
        selection = Selection(run, request)
        selection.entry  # noqa: B018 - refuses a frame that is not there
        parked = run.settled(selection.thread)

        def guarded() -> object:
            with self._waking:
                return self._guarded(lambda: work(run, selection, request))

        def job() -> None:
            self._outbox.answer(request, guarded)

        self.is_busy = self.has_run = True
        if parked is None:
            start_hidden_thread(job, run.own_threads)
        else:
            parked.jobs.put(job)

    def refuse_if_busy(self) -> None:
        if self.is_busy:
            hint = "`restart` and `quit` still work, and so does all else once the call returns."
            raise Refused("eval_stuck", "An earlier expression is still inside a C call.", hint)

    def let_others_run(self) -> None:
        """Releases the held threads, in case the expression is waiting for one."""
        with self._lock:
            if self._thread is not None:
                self._control.let_others_run(self._thread)

    def interrupt(self) -> None:
        """Raises `Interrupted` in the expression, as soon as it runs Python code or can be woken to."""
        with self._lock:
            if self._thread is not None and _raise_in_thread is not None:
                sys.settrace(None)  # On 3.11, traced threads wait until the exception has been raised.
                _raise_in_thread(self._thread, id(Interrupted))
                self._waking.wake()

    def _guarded(self, work: Callable[[], object]) -> object:
        try:
            try:
                self._thread = get_ident()
                self._control.release_collector()
                return work()
            finally:
                self._finish()
        except Interrupted:
            self._finish()
            hint = "Give it a longer `timeout`. What it did stays done. An `await` cannot wait for a paused task."
            raise Refused(
                "eval_timeout", "The expression was interrupted, at its timeout or by `cancel`.", hint
            ) from None
        finally:
            self._control.hold_again()
            self.is_busy = False

    def _finish(self) -> None:
        with self._lock:
            self._thread = None
        # An interruption that came just now is raised in this loop, not in the program. Withdrawing it instead would
        # leave a flag set on which 3.11 spins for ever.
        for _ in range(2):
            pass


def run_eval(run: RunState, selection: Selection, request: Eval) -> Value:
    return _evaluated(run, selection, request, request["expr"])


def run_set(run: RunState, selection: Selection, request: Set) -> Value:
    """Assigns to a variable that exists, or to an attribute or item."""
    name, frame = request["name"].strip(), selection.frame
    for text, template in ((name, "{} = 0"), (request["expr"].strip(), "async def _(): ({}\n)")):
        try:
            parse(text, "eval")
            compile(template.format(text), "<set>", "exec")
        except (SyntaxError, ValueError) as error:
            message = f"`{text[:120]}` does not compile here: {getattr(error, 'msg', error)}."
            raise Refused("eval_error", message, "The form is `set NAME = EXPRESSION`.") from None
    code = frame.f_code
    known = [*variables_of(frame, selection.is_settled), *code.co_varnames, *code.co_cellvars, *frame.f_globals]
    if name.isidentifier() and name not in known and code.co_name != "<module>":
        hint = "A function cannot gain a variable. `eval` keeps new names until the program resumes."
        raise Refused("no_such_name", f"There is no `{name}` in this frame.", hint, name, known)
    return _evaluated(run, selection, request, f"{name} = __assigned__ = ({request['expr'].strip()}\n)\n__assigned__")


def _evaluated(run: RunState, selection: Selection, request: Eval, source: str) -> Value:
    scratch, frame = selection.stop.scratch, selection.frame
    if selection.stop.error is not None:
        scratch["__exception__"] = selection.stop.error
    try:
        if "__assigned__" in source:
            scratch["__assigned__"] = None
        value = evaluate(frame, source, scratch, selection.is_settled, may_await=True)
        reply = _real_repr(value, request["budget"] - _REPLY_ENVELOPE)
        reply["value_type"] = type_name(value)
    except (Interrupted, Refused):
        raise
    except BaseException as error:
        details = {"exception": describe_exception(error, run.files)}
        missing = str(error).partition("'")[2].partition("'")[0] if type(error) is NameError else ""
        names = [*variables_of(frame, selection.is_settled), *frame.f_globals] if missing else []
        hint = f"It ran in `{frame.f_code.co_name}`: `frame` chooses another, and `inspect` lists the variables."
        raise Refused("eval_error", exception_line(error), hint, missing, names, **details) from None
    finally:
        scratch.pop("__assigned__", None)
    if request.get("keep"):
        reply["expr"] = f"__value{len(scratch)}__"
        scratch[reply["expr"]] = value
    return reply


def _real_repr(value: Any, room: int) -> Value:
    base = container_base(value)
    is_huge = (
        base is not None and size(value, base) > room and class_attribute(type(value), "__repr__") is base.__repr__
    )
    if is_huge or (type(value) in (str, bytes) and len(value) > room):  # Its `repr` would take long, only to be cut.
        return {"value": describe(value, room - _REPLY_ENVELOPE // 2)}
    try:
        return {"value": clip(repr(value), room)}
    except Exception as error:
        if is_a(error, ValueError) and "integer string conversion" in str(error):
            return {"value": describe(value, room)}
        return {"value": describe(value, room // 2), "repr_error": exception_line(error)}


def run_jump(run: RunState, selection: Selection, request: Jump) -> Sight:
    """Makes another line of the frame the next to run."""
    parked, frame = run.settled(selection.thread), selection.frame
    if parked is None or parked.where != AT_LINE:
        raise Refused("bad_jump", "The program is not at the start of a line.", "`step` gets it to one.")
    try:
        frame.f_lineno = request["line"]  # type: ignore[misc]
    except (ValueError, OverflowError) as error:
        raise Refused("bad_jump", f"{error}.".capitalize(), "Choose a line of the same block.") from None
    selection.stop.stacks.clear()
    sight = frame_state(run, Selection(run, {}), request["budget"])
    return {**sight, "state": {"reason": "step", **sight["state"]}}
