"""Damaged conversations with `serve`, the dashboard and `mcp`, which must go on answering."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from fuzzing import Mutator, fuzz

sys.path.insert(0, str(Path(__file__).parents[1] / "server"))
from serving import PATIENCE_S, Server, ask, receive, serve_fake

INTERRUPTED = 130
RESET = '{"seed": 3, "episode_id": "e"}'
ACTION = '{"code": "x = 1", "metadata": {"a": [1]}}'
HTTP_WORDS = ["%00", "%zz", "?", "&", "..", "chunked", "Content-Length: ", "Origin: ", "ffffffff"]
UPGRADE = (
    "GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def wire_bytes(text):
    return text.encode("latin-1", errors="replace")


def stopped(fake, server):
    """A sanitizer's report would change the status."""
    server.process.send_signal(signal.SIGTERM)
    assert "A request failed" not in fake.finish(server.process, INTERRUPTED).stderr


@pytest.fixture
def server(fake):
    started = serve_fake(fake, "--jobs", 2)
    yield started
    stopped(fake, started)


def exchange(server, data, after_header=b"", patience_s=PATIENCE_S):
    """All that the server says before it closes, which it does once we have."""
    host, port = server.authority.split(":")
    answer = b""
    with (
        socket.create_connection((host, int(port)), patience_s) as connection,
        suppress(ConnectionError),
    ):
        connection.sendall(data)
        if after_header:
            answer = connection.recv(1 << 16)
            connection.sendall(after_header)
        with suppress(OSError):  # the server may have closed first
            connection.shutdown(socket.SHUT_WR)
        while more := connection.recv(1 << 16):
            answer += more
    return answer


def check_http(server, text):
    answer = exchange(server, wire_bytes(text))
    assert answer.startswith(b"HTTP/1.") or not answer
    assert not answer.startswith(b"HTTP/1.1 500"), answer


def request(line, body=""):
    return f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"


def test_http_requests(server):
    chunked = (
        "POST /reset HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        "Transfer-Encoding: chunked\r\n\r\n1;a=b\r\n{\r\n1\r\n}\r\n0\r\nTrailer: x\r\n\r\n"
    )
    seeds = [
        request("POST /reset", RESET) + request("GET /state?episode_id=%65&a+b"),
        request("POST /step", f'{{"action": {ACTION}, "episode_id": "e"}}'),
        request("HEAD /schema"),
        chunked,
        UPGRADE,
    ]
    fuzz(lambda text: check_http(server, text), seeds, words=HTTP_WORDS)
    assert server.get("/health")


CHUNKED = "POST /reset HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
LONG = "x" * 70_000
FOLDED = "\r\n ".join(["x" * 1000] * 6)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"GET /health HTTP/1.1\r\n{LONG}: x\r\n\r\n", id="header"),
        pytest.param(f"GET /health HTTP/1.1\r\nx: {FOLDED}\r\n\r\n", id="folded header"),
        pytest.param(f"{CHUNKED}2\r\n{{}}\r\n0\r\n{LONG}: x\r\n\r\n", id="trailer's name"),
        pytest.param(f"{CHUNKED}2\r\n{{}}\r\n0\r\nx: {LONG}\r\n\r\n", id="trailer's value"),
        pytest.param(f"{CHUNKED}2;a={LONG}\r\n{{}}\r\n0\r\n\r\n", id="chunk's extension"),
    ],
)
def test_a_long_line_is_refused_and_the_server_goes_on(server, text):
    answer = exchange(server, wire_bytes(text))
    assert answer.startswith(b"HTTP/1.1 400") and b"too long" in answer
    assert server.get("/health")


def test_a_chunk_may_be_longer_than_a_line(server):
    body = " " * len(LONG) + "{}"
    answer = exchange(server, wire_bytes(f"{CHUNKED}{len(body):x}\r\n{body}\r\n0\r\n\r\n"))
    assert answer.startswith(b"HTTP/1.1 200")


def test_request_bodies(server):
    def check(text):
        path = "/step" if "action" in text else "/mcp" if "jsonrpc" in text else "/reset"
        status, reply = server.request("POST", path, wire_bytes(text))
        assert status in (200, 400, 413, 422, 503), reply

    rpc = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    step = f'{{"action": {ACTION}, "episode_id": "e"}}'
    fuzz(check, [RESET, step, rpc], words=["task_id", "level", "language", "timeout_s"])


def frame(first_byte, payload):
    return chr(first_byte) + chr(0x80 + len(payload)) + "\0\0\0\0" + payload


def test_websocket_frames(server):
    def check(text):
        answer = exchange(server, wire_bytes(UPGRADE), wire_bytes(text))
        assert answer.startswith(b"HTTP/1.1 101")

    step = frame(0x81, f'{{"type": "step", "data": {ACTION}}}')
    seeds = [
        frame(0x81, '{"type": "reset"}') + step + frame(0x88, "\x03\xe8"),
        frame(0x01, '{"type":') + frame(0x89, "ping") + frame(0x80, '"state"}'),
        frame(0x82, '{"type": "close"}') + frame(0x81, "{}"),
    ]
    fuzz(check, seeds, words=["\x81\xff" + "\x7f" * 8, "\x81\xfe\xff\xff", *seeds])
    assert server.get("/health")


def test_a_bad_frame_after_a_close_does_not_hold_the_socket(server):
    frames = wire_bytes(frame(0x81, '{"type": "close"}') + "\r\n")
    # After a minute, the server would give up on the socket anyway.
    assert exchange(server, wire_bytes(UPGRADE), frames, patience_s=50).endswith(
        b"\x88\x02\x03\xe8"
    )


def test_websocket_messages(server):
    seeds = [
        f'{{"type": "reset", "data": {RESET}}}',
        f'{{"type": "step", "data": {ACTION}}}',
        '{"type": "mcp", "data": {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}}',
    ]
    with server.socket() as connection:

        def check(text):
            connection.send(wire_bytes(text))
            assert receive(connection)["type"] in ("observation", "state", "mcp", "error")

        fuzz(check, seeds, words=["state", "task_id", "level"])
        assert ask(connection, "reset")["type"] == "observation"


def test_dashboard_paths(cli):
    server = Server(cli.start("dashboard", "--example", "--port", 0))
    paths = ["runs", "run/1/since/0/0", "run/1/experiment/2", "run/1/traffic", "sweep/1", "skills"]
    seeds = [f"/api/{path}" for path in paths]
    fuzz(lambda path: check_http(server, request(f"GET {path}")), seeds, words=HTTP_WORDS)
    assert server.get("/health")
    stopped(cli, server)


def test_mcp_messages(cli):
    """Only tools that read are called. Fuzz.ToolCalls has the arguments of the others."""
    meta = {"progressToken": 1, "io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
        {"id": "a", "method": "server/discover", "params": {"_meta": meta}},
        {"id": 2, "method": "tools/call", "params": {"name": "kb_show", "arguments": {"ids": 1}}},
        {"method": "notifications/cancelled", "params": {"requestId": 2}},
    ]
    mutator = Mutator([json.dumps({"jsonrpc": "2.0", **each}) for each in messages], ["ping"])

    def check(first):
        lines = [first, *(mutator.next() for _ in range(200))]
        last = '{"jsonrpc": "2.0", "id": "last", "method": "ping"}'
        done = subprocess.run(
            [cli.environment["OPENKERNEL_ENGINE"], "mcp"],
            input=wire_bytes("\n".join([*lines, last])),
            capture_output=True,
            cwd=cli.folder,
            env=cli.environment,
            timeout=PATIENCE_S,
        )
        assert done.returncode == 0, done.stderr
        replies = [json.loads(line) for line in done.stdout.splitlines()]
        assert {"jsonrpc": "2.0", "id": "last", "result": {}} in replies

    fuzz(check, mutator.seeds[:1], rounds=1)
