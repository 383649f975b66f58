"""The MCP server. It is the SDK's low-level one, whose schemas are ours to keep short."""

import itertools
import logging
from base64 import b64encode
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import mcp.types as types
import trio
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from langdebug.agents.server.arguments import convert, input_schema
from langdebug.agents.server.host import Answer, Host
from langdebug.agents.server.library import INSTRUCTIONS, PROMPTS, RESOURCES
from langdebug.agents.server.long_calls import LongCalls, is_about_a_long_call
from langdebug.agents.server.roots import move_to_a_root
from langdebug.agents.server.tools import Tool
from langdebug.debugger.clients.link import ungrouped
from langdebug.protocol.budget import fit
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.text.render import render
from langdebug.protocol.version import VERSION
from langdebug.protocol.wire import DEFAULT_BUDGET, Json, encode, without_surrogates

Context = ServerRequestContext[Any]

_PROGRESS_SECONDS = 1
_MARKDOWN = "text/markdown"

logger = logging.getLogger(__name__)


def build_server(host: Host, tools: Sequence[Tool], asks_for_roots: bool, answer_within: float | None) -> Server[Any]:
    long_calls, finding_project = LongCalls(answer_within, host.nursery), trio.Lock()
    by_name = {tool.name: tool for tool in tools}
    listed = [_describe(tool) for tool in tools]

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        nonlocal asks_for_roots
        if params.name not in by_name:
            raise _unknown("tool", params.name, list(by_name))
        given = params.arguments or {}
        async with finding_project:
            if asks_for_roots:
                asks_for_roots = False
                await move_to_a_root(context.session)
        answer = await _with_progress(
            context, params.name, partial(answer_in_time, context, by_name[params.name], given)
        )
        return _result(answer, as_json=given.get("format") == "json")

    async def answer_in_time(context: Context, tool: Tool, given: Json) -> Answer:
        async def work() -> Answer:
            return await tool.work(host, convert(tool.name, given, tool.arguments))

        client = context.session.client_params
        limit = long_calls.limit_for(client.client_info.name if client else "")
        commands = given.get("commands") if tool.name == "session" else None
        commands = commands if isinstance(commands, list) else [commands]
        if any(map(is_about_a_long_call, commands)):
            return await _or_failure(tool.name, partial(long_calls.go_on, commands, limit))
        guarded = partial(_or_failure, tool.name, work)
        return await (guarded() if limit is None else long_calls.run(tool.name, guarded, limit))

    return Server(
        "langdebug",
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=_list_resources,
        on_read_resource=_read_resource,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
    )


def _describe(tool: Tool) -> types.Tool:
    described = types.Tool(name=tool.name, description=tool.description, input_schema=input_schema(tool.arguments))
    if tool.is_read_only:
        described.annotations = types.ToolAnnotations(read_only_hint=True)
    return described


async def _with_progress(context: Context, tool: str, work: Callable[[], Awaitable[Answer]]) -> Answer:
    async def report_progress() -> None:
        """No run knows how far it has to go. This keeps a client's timeout from ending it."""
        for seconds in itertools.count(0, _PROGRESS_SECONDS):
            await context.session.report_progress(seconds, message=f"{tool}: running for {seconds} s")
            await trio.sleep(_PROGRESS_SECONDS)

    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(report_progress)
            answer = await work()
            nursery.cancel_scope.cancel()
    return answer


async def _or_failure(tool: str, work: Callable[[], Awaitable[Answer]]) -> Answer:
    try:
        with ungrouped():
            return await work()
    except ProtocolError as error:
        failure = error
    except Exception as fault:
        logger.exception("The tool %s failed", tool)
        failure = ProtocolError("internal_error", repr(fault), "The server still works.")
    line = fit({"type": "error", **failure.to_json()}, DEFAULT_BUDGET)
    return Answer(line, render(line), failed=True)


def _result(answer: Answer, as_json: bool) -> types.CallToolResult:
    """A lone surrogate would end the connection. Clients from before structured content read the JSON as text."""
    text = encode(answer.document).decode() if as_json else without_surrogates(answer.text)
    result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=answer.failed)
    result.content += [
        types.ImageContent(data=b64encode(each).decode(), mime_type="image/png") for each in answer.images
    ]
    if as_json:
        result.structured_content = without_surrogates(answer.document)
    return result


def _unknown(kind: str, name: str, known: list[str]) -> MCPError:
    hint = suggest(name, known, f"There are {', '.join(known)}.")
    return MCPError(types.INVALID_PARAMS, without_surrogates(f"There is no {kind} `{name[:80]}`. {hint}"))


async def _list_resources(context: Context, params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=uri, name=each.name, description=each.description, mime_type=_MARKDOWN)
            for uri, each in RESOURCES.items()
        ]
    )


async def _read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    if params.uri not in RESOURCES:
        raise _unknown("resource", params.uri, list(RESOURCES))
    contents = types.TextResourceContents(uri=params.uri, mime_type=_MARKDOWN, text=RESOURCES[params.uri].read())
    return types.ReadResourceResult(contents=[contents])


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    prompts = []
    for name, each in PROMPTS.items():
        argument = types.PromptArgument(name=each.argument, description=each.argument_description, required=True)
        prompts.append(types.Prompt(name=name, description=each.description, arguments=[argument]))
    return types.ListPromptsResult(prompts=prompts)


async def _get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if params.name not in PROMPTS:
        raise _unknown("prompt", params.name, list(PROMPTS))
    prompt = PROMPTS[params.name]
    target = (params.arguments or {}).get(prompt.argument)
    if not target:
        raise MCPError(
            types.INVALID_PARAMS, f"`{params.name}` needs `{prompt.argument}`. {prompt.argument_description}"
        )
    content = types.TextContent(text=prompt.text.replace("{target}", encode(target).decode()))
    message = types.PromptMessage(role="user", content=content)
    return types.GetPromptResult(description=prompt.description, messages=[message])
