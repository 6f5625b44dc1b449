"""The routes, the socket, the guards and the limits, with the fake worker."""

import base64
import json
import signal
import socket as sockets
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_runner import wait_until
from serving import PATIENCE_S, ask, receive, serve_fake, use_fake_worker
from websockets.exceptions import ConnectionClosed, InvalidStatus

TOKEN = "0123456789abcdef"


@pytest.fixture
def server(fake):
    return serve_fake(fake)


def wait_for_held(fake, op, count):
    held = fake.folder / f"held-{op}"
    wait_until(lambda: held.exists() and len(held.read_text().split()) >= count)


@pytest.mark.parametrize(
    ("body", "kind", "place"),
    [
        (b'{"action": ', "json_invalid", ["body"]),
        (b'{"action": {"code": "\xff"}}', "json_invalid", ["body"]),
        (b"[" * 100_000, "json_invalid", ["body"]),
        (b"[]", "type_error", ["body"]),
        (b"", "missing", ["body", "action"]),
        ({"action": {}}, "missing", ["body", "action", "code"]),
        ({"action": {"code": 3}}, "type_error", ["body", "action", "code"]),
        ({"action": {"code": "", "lang": "c"}}, "extra_forbidden", ["body", "action", "lang"]),
        ({"action": {"code": "", "language": "c"}}, "enum", ["body", "action", "language"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_step_names_its_fault_and_changes_nothing(server, body, kind, place):
    server.reset()
    before = server.get("/state")
    (fault,) = server.post("/step", body, status=422)["detail"]
    assert (fault["type"], fault["loc"]) == (kind, place)
    assert server.get("/state") == before


def test_other_mistakes_leave_the_episode_as_it_was(fake):
    server = serve_fake(fake, "--max-turns", 1)
    assert "reset first" in server.step(400, code="")["detail"]
    server.post("/reset", b"\xef\xbb\xbf{}\r\n")
    assert "limit" in server.step(413, code="x" * (8 << 20))["detail"]
    assert server.step(code="", metadata={"any": 1})["done"]
    before = server.get("/state")
    assert "done" in server.step(400, code="")["detail"]
    assert "nowhere" in server.reset(400, task_id="nowhere")["detail"]
    server.reset(422, seed=-1)
    server.reset(422, task="examples/swiglu")
    server.get("/step", status=405)
    server.get("/nothing", status=404)
    assert server.get("/state") == before
    assert before["step_count"] == 1


def test_a_fault_of_the_server_is_an_error_and_costs_no_turn(server):
    server.reset()
    assert "worker died" in server.step(500, code="CRASH")["detail"]
    with server.socket() as socket:
        ask(socket, "reset")
        assert ask(socket, "step", {"code": "CRASH"})["data"]["code"] == "EXECUTION_ERROR"
        assert ask(socket, "step", {"code": ""})["data"]["observation"]["turn"] == 1
    assert server.step(code="")["observation"]["turn"] == 1


def test_the_socket_survives_errors_and_answers_in_order(server):
    with server.socket() as socket:
        for text in ("{", '{"type": "jump"}', '{"type": "step", "data": {"code": ""}}'):
            socket.send(text)
        socket.send(json.dumps({"type": "reset", "data": {"episode_id": "mine"}}))
        for data in ({"kode": ""}, {"code": "x" * (2 << 20)}, {"code": ""}):
            socket.send(json.dumps({"type": "step", "data": data}))
        socket.send('{"type": "state"}')
        replies = [receive(socket) for _ in range(8)]
        assert [reply["data"].get("code", reply["type"]) for reply in replies] == [
            *("INVALID_JSON", "UNKNOWN_TYPE", "EXECUTION_ERROR", "observation"),
            *("VALIDATION_ERROR", "VALIDATION_ERROR", "observation", "state"),
        ]
        assert replies[4]["data"]["errors"][0]["loc"] == ["data", "kode"]
        assert (replies[7]["data"]["episode_id"], replies[7]["data"]["step_count"]) == ("mine", 1)
        call = {"jsonrpc": "2.0", "id": 4, "method": "tools/list"}
        assert ask(socket, "mcp", call)["data"]["error"]["code"] == -32603
        with pytest.raises(ConnectionClosed):
            ask(socket, "close")


def test_mcp_has_no_tools(server):
    bodies = {-32700: b"{", -32600: {}, -32601: {"jsonrpc": "2.0", "id": 1, "method": "x"}}
    for code, body in bodies.items():
        assert server.post("/mcp", body)["error"]["code"] == code


def test_it_answers_while_a_step_is_judged(fake, server):
    with server.socket() as socket, ThreadPoolExecutor() as pool:
        ask(socket, "reset", {"task_id": "examples/swiglu"})
        server.reset(task_id="examples/swiglu")
        pending = pool.submit(server.step, code="HOLD-evaluate")
        wait_for_held(fake, "evaluate", 1)
        socket.send(json.dumps({"type": "step", "data": {"code": ""}}))
        assert socket.ping().wait(PATIENCE_S)
        assert server.get("/health") == {"status": "healthy"}
        assert "still being judged" in server.step(409, code="")["detail"]
        server.reset(task_id="examples/swiglu")
        fake.let_go("evaluate")
        assert pending.result()["observation"]["turn"] == 1
        assert receive(socket)["type"] == "observation"
    assert server.get("/state")["step_count"] == 0  # the late step belonged to the old episode


def test_workers_compile_while_another_holds_the_gpu(fake):
    server = serve_fake(fake, "--jobs", 3)
    for name in "abc":
        server.reset(episode_id=name)
    with ThreadPoolExecutor() as pool:
        steps = [pool.submit(server.step, episode_id="a", code="HOLD-evaluate")]
        wait_for_held(fake, "evaluate", 1)
        steps += [pool.submit(server.step, episode_id=n, code="HOLD-precompile") for n in "bc"]
        wait_for_held(fake, "precompile", 2)
        fake.let_go("precompile")
        wait_until(lambda: len(fake.requests("precompile")) == 3)
        assert fake.requests("evaluate") == []  # the held one is logged when it goes on
        fake.let_go("evaluate")
        assert all(step.result()["observation"]["correct"] for step in steps)


def test_64_episodes_stay_apart(fake):
    server = serve_fake(fake, "--jobs", 3)

    def play(index):
        times = [2 / (index + 1), 4 / (index + 1)]
        if index % 2:
            name = f"client {index}&é"
            server.reset(episode_id=name)
            for ms in times:
                assert server.step(episode_id=name, code=f"ms={ms}")["episode_id"] == name
            return server.get(f"/state?episode_id=client+{index}%26%C3%A9")
        with server.socket() as socket:
            ask(socket, "reset")
            for ms in times:
                ask(socket, "step", {"code": f"ms={ms}"})
            return ask(socket, "state")["data"]

    with ThreadPoolExecutor(64) as pool:
        states = list(pool.map(play, range(64)))
    assert len({state["episode_id"] for state in states}) == 64
    for number, state in enumerate(states, 1):
        assert [turn["speedup"] for turn in state["history"]] == pytest.approx([number, number / 2])
    assert server.get("/state")["task_id"] is None


def test_the_queue_is_bounded(fake):
    server = serve_fake(fake, "--max-queue", 1)
    for name in "abc":
        server.reset(episode_id=name, task_id="examples/swiglu")

    def step(name, code=""):
        return server.request("POST", "/step", {"action": {"code": code}, "episode_id": name})[0]

    with ThreadPoolExecutor() as pool:
        first = pool.submit(step, "a", "HOLD-evaluate")
        wait_for_held(fake, "evaluate", 1)
        others = [pool.submit(step, name) for name in "bc"]
        wait_until(lambda: any(other.done() for other in others))
        fake.let_go("evaluate")
        assert sorted(one.result() for one in (first, *others)) == [200, 200, 503]
    assert sum(server.get(f"/state?episode_id={name}")["step_count"] for name in "bc") == 1


def test_episodes_are_bounded_and_finished_ones_give_way(fake):
    server = serve_fake(fake, "--max-episodes", 1, "--max-turns", 1)
    server.reset(episode_id="first")
    server.reset(503, episode_id="second")
    with server.socket() as socket:
        refusal = receive(socket)["data"]
        assert (refusal["code"], refusal["max_sessions"]) == ("CAPACITY_REACHED", 1)
        with pytest.raises(ConnectionClosed):
            receive(socket)
    server.step(episode_id="first", code="")
    server.reset(episode_id="second")


def test_idle_episodes_expire_and_the_default_one_lasts(fake):
    server = serve_fake(fake, "--idle-timeout", 0.05)
    server.reset()
    server.reset(episode_id="idle")
    with server.socket() as socket:  # it is the younger of the two
        assert receive(socket)["data"]["code"] == "SESSION_ERROR"
    assert "expired" in server.step(400, episode_id="idle", code="")["detail"]
    assert server.step(code="")["observation"]["turn"] == 1


def test_foreign_hosts_and_origins_are_refused(fake):
    server = serve_fake(fake, "--allow-host", "trainer.test")
    for headers in ({"Host": "site.test"}, {"Origin": "http://site.test"}, {"Origin": "null"}):
        assert server.request("POST", "/reset", {}, headers)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        server.socket(origin="http://site.test")
    assert server.get("/state")["task_id"] is None
    for headers in ({"Host": "trainer.test:8000"}, {"Origin": server.url}):
        assert server.request("POST", "/reset", {}, headers)[0] == 200


def test_a_token_is_demanded_of_all_but_health(fake):
    fake.environment["OPENKERNEL_TOKEN"] = TOKEN
    server = serve_fake(fake)
    server.get("/health")
    server.reset(401)
    with pytest.raises(InvalidStatus, match="401"):
        server.socket()
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for value, status in ((f"Bearer {TOKEN}", 200), (f"Basic {basic}", 200), ("Bearer 0", 401)):
        assert server.request("GET", "/state", None, {"Authorization": value})[0] == status
    with server.socket(additional_headers={"Authorization": f"Bearer {TOKEN}"}) as socket:
        assert ask(socket, "reset")["type"] == "observation"


def test_another_address_needs_a_token_and_the_sandbox(fake):
    use_fake_worker(fake)
    everywhere = "serve", "--host", "0.0.0.0", "--port", 0  # it ends before it listens
    assert "token" in fake.run(*everywhere, status=2).stderr
    assert "sandbox" in fake.run(*everywhere, "--token", TOKEN, status=3).stderr


def test_what_is_not_http_is_refused(server):
    host, port = server.authority.split(":")
    with sockets.create_connection((host, port), PATIENCE_S) as connection:
        connection.sendall(b"\x00\x01 nonsense\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
    server.get("/health")


def test_bad_flags_and_a_taken_port(fake, server):
    assert "--port" in fake.run("serve", "--port", server.url.split(":")[-1], status=3).stderr
    assert "does not exist" in fake.run("serve", "missing", status=2).stderr
    assert "own three" in fake.run("serve", "--env", "cuda-tasks", ".", status=2).stderr


def test_ctrl_c_ends_it_in_the_middle_of_a_step(fake, server):
    with server.socket() as socket:
        ask(socket, "reset")
        socket.send(json.dumps({"type": "step", "data": {"code": "HOLD-evaluate"}}))
        wait_for_held(fake, "evaluate", 1)
        server.process.send_signal(signal.SIGINT)
        fake.finish(server.process, status=130)
