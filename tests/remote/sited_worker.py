"""The fake worker, at a named site with its own cards. Each logged request says where it ran.

`SITE` is the site's name, and `SITE_CARDS` lists its cards' models. A script may also have:

- `kill_site`: the request at which the worker kills its host, as if it had wrecked the machine.
  For a request with a source, only if that has a Triton kernel.
"""

import json
import os
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import fake_worker

SITE = os.environ.get("SITE", "here")
CARDS = [f"NVIDIA {model}" for model in os.environ.get("SITE_CARDS", "H100").split(",")]
CARD = int(os.environ["OPENKERNEL_CARD"]) % len(CARDS)
fake_worker.DEVICE |= {"name": CARDS[CARD], "uuid": f"{SITE}-{CARD}", "cards": CARDS}


def files_under(folder):
    """Not `rglob`, which fails if another engine removes a folder in mid-walk."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [str(path.relative_to(folder)) for path in paths if path.is_file()]


def main():
    worker = fake_worker.Worker()
    for line in sys.stdin:
        request = json.loads(line) | {"site": SITE, "card": CARD, "host": os.getppid()}
        if request["op"] == "hello":
            request["variables"] = sorted(os.environ)
        if request.get("path"):
            request["files"] = files_under(Path(request["path"]).parent)
        reply = worker.answer(request)
        if request["op"] == "hello":
            reply["result"]["sandbox"] = os.environ.get("SITE_SANDBOX")
        is_kernel = "@triton.jit" in request.get("source", "@triton.jit")
        if worker.script.get("kill_site") == request["op"] and is_kernel:
            os.kill(os.getppid(), signal.SIGKILL)
            os._exit(0)
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
