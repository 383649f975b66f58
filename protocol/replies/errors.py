"""The answer to a request that failed."""

from typing import Annotated

from msgspec import UNSET

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import File, Line, Reply, Row, read
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.wire import doc


class SyntaxProblem(Row):
    """Where a program does not compile, in the form that `lang check` gives."""

    code: Annotated[str, doc("Always `invalid-syntax`.")]
    severity: Annotated[str, doc("Always `error`.")]
    file: Annotated[str, doc("The file.")]
    line: Annotated[int | None, doc("Its first line.")]
    column: Annotated[int | None, doc("Its first column, counted from 1.")]
    end_line: Annotated[int | None, doc("Its last line.")]
    end_column: Annotated[int | None, doc("The column after its end.")]
    message: Annotated[str, doc("Python's own words.")]
    notes: Annotated[list[str], doc("Always empty.")]
    fixes: Annotated[list[str], doc("Always empty.")]


class ErrorReply(Reply):
    """Why a request failed. It never ends the session."""

    line_type = "error"

    code: Annotated[str, doc("One of the error codes.")]
    message: Annotated[str, doc("What went wrong.")]
    hint: Annotated[str, doc("What to try.")]
    exception: Annotated[Raised | None, doc("`eval_error`: what the expression raised.")] = None
    file: File = UNSET
    line: Line = UNSET
    diagnostics: Annotated[list[SyntaxProblem], doc("`syntax_error`: where it is.")] = []

    @classmethod
    def of(cls, error: ProtocolError) -> "ErrorReply":
        return read(error.to_json(), cls)
