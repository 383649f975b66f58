"""DAP's typed messages take what real peers send, and send what DAP requires."""

import msgspec
import pytest

from langdebug.dap.messages import bodies
from langdebug.dap.messages.envelope import read_message
from langdebug.protocol.framing import FramingError


def test_a_response_needs_only_the_number_of_its_request():
    response = read_message({"type": "response", "request_seq": 3, "message": 7, "vendor": {}})
    assert (response.request_seq, bool(response.success), response.refusal) == (3, False, "7")


def test_a_stray_response_or_event_is_passed_over_but_a_bad_request_is_not():
    assert read_message({"type": "response", "request_seq": "3"}) is read_message({"type": "event"}) is None
    for fields in ({"type": "request", "seq": True, "command": "next"}, {"type": ["request"]}, {}):
        with pytest.raises(FramingError):
            read_message(fields)


def test_a_required_field_may_be_missing_on_the_way_in_but_not_on_the_way_out():
    variable = msgspec.convert({"name": "n", "type": None, "memoryReference": "0x1"}, bodies.Variable)
    assert msgspec.to_builtins(variable) == {"name": "n", "value": "", "variablesReference": 0}
