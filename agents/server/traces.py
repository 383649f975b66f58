"""The `trace` tool: record a run once, and ask the recording."""

from langdebug.agents.server import arguments
from langdebug.agents.server.host import Answer, Host
from langdebug.agents.server.long_calls import chores
from langdebug.agents.server.one_call import TARGETS, program_fields
from langdebug.agents.server.sessions import CALL_BUDGET, converse, transcript
from langdebug.debugger.reports.running import run_program
from langdebug.debugger.reports.trimming import fitted
from langdebug.protocol.requests.base import MAX_SECONDS
from langdebug.protocol.text import reports
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import Json

_MOST_TRACE_BYTES = 256 << 20
_RUN_BUDGET = 1500


async def trace(host: Host, given: arguments.Trace) -> Answer:
    path = given.trace or host.new_trace_path()
    document: Json = {"trace": path}
    lines = []
    if given.trace is None or any(getattr(given, name, None) for name in TARGETS):
        launch = {**program_fields(given), "record": {"path": path, "max_bytes": _MOST_TRACE_BYTES}}
        outcome = await run_program(host.open_private, launch, given.timeout, chores=chores())
        document["run"], text = fitted(outcome.report, reports.run, given.format == "json", _RUN_BUDGET)
        lines = [text, printable(f"trace: {path}")]
    queries = arguments.as_list(given.queries) or ["summary"]
    async with host.open_private() as link:
        opened = await link.call("replay", trace=path, cwd=given.cwd, timeout=MAX_SECONDS)
        # Questions look back, so they are asked from the crash, or else from the end.
        await link.call("continue", timeout=MAX_SECONDS)
        answer = transcript(queries, await converse(link, queries, opened["session"], given.budget or CALL_BUDGET))
    return Answer(document | answer.document, "\n".join([*lines, answer.text]), answer.failed)
