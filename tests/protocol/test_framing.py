import pytest
from dap_schema import validate
from hypothesis import given, settings
from hypothesis import strategies as st

from langdebug.protocol.framing import FrameDecoder, FramingError, encode_frame

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
messages = st.dictionaries(st.text(max_size=5), st.none() | st.integers() | st.text(max_size=20), max_size=3)
fragments = st.sampled_from([b"Content-Length:", b" ", b"2", b"99999", b"-", b"\r\n", b"\n", b"{}", b"[", b"A: b"])


def decode(data, size, limit=1000):
    """The messages, then the fault's text if there is one."""
    decoder, found = FrameDecoder(limit), []
    try:
        for start in range(0, len(data), size):
            found.extend(decoder.feed(data[start : start + size]))
        decoder.finish()
    except FramingError as fault:
        found.append(str(fault))
    return found


@quick
@given(st.lists(messages, max_size=4), st.integers(1, 200))
def test_messages_survive_any_chunking(sent, size):
    assert decode(b"".join(map(encode_frame, sent)), size) == sent


@quick
@given(st.lists(fragments | st.binary(max_size=4) | messages.map(encode_frame), max_size=12), st.integers(1, 30))
def test_any_bytes_give_the_same_messages_or_fault_however_they_are_cut(pieces, size):
    data = b"".join(pieces)
    assert decode(data, size) == decode(data, len(data) + 1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"seq": 1}\n', "Expected a header line"),
        (b"Content-Length: 2\n\n{}", "CR LF"),
        (b"\r\n\r\n", "Expected a header line"),
        (b"Content-Type: json\r\n\r\n{}", "needs one `Content-Length`"),
        (b"Content-Length: -2\r\n\r\n", "that is a number"),
        (b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", "needs one"),
        (b"x" * 2000, "header is over 1024 bytes"),
        (b"Content-Length: 1001\r\n\r\n", "over the limit of 1000"),
        (b"Content-Length: 10\r\n\r\n{}", "ended after 2 of a frame's 10 bytes"),
        (b"Content-Len", "ended inside a header"),
        (b"Content-Length: 2\r\n\r\n{]", "not JSON"),
        (b"Content-Length: 2\r\n\r\n[]", "not a JSON object"),
    ],
)
def test_a_fault_names_its_cause_after_the_messages_before_it(data, cause):
    first, fault = decode(encode_frame({"seq": 1}) + data, 4096)
    assert first == {"seq": 1}
    assert cause in fault


def test_deep_nesting_is_a_fault_and_not_a_crash():
    [fault] = decode(b"Content-Length: 200000\r\n\r\n" + b"[" * 200000, 1 << 20, limit=1 << 20)
    assert "not JSON" in fault


def test_other_headers_any_letter_case_and_odd_strings_are_taken():
    data = b'content-length:16\r\nContent-Type: x\r\n\r\n{"a": "\\ud800\xff"}'
    assert decode(data, 7) == [{"a": "\ud800\ufffd"}]


@pytest.mark.parametrize(
    "message",
    [
        {"seq": 1, "type": "request", "command": "next", "arguments": {}},
        {"seq": 1, "type": "event", "event": "stopped", "body": {"reason": 1}},
        {"seq": 1, "type": "response", "request_seq": 1, "success": True, "command": "threads"},
        {"seq": 1, "type": "request", "command": "invented"},
    ],
)
def test_the_schema_check_can_fail(message):
    validate({"seq": 1, "type": "request", "command": "next", "arguments": {"threadId": 1}})
    with pytest.raises(AssertionError):
        validate(message)
