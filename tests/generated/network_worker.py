"""The fake worker, for a graph that was traced ahead into the file that the script names.

A step takes `step_ms` on its pretend GPU, or a hundred times that if its line has the text `slow`.
Outside a CUDA graph, a launch takes 0.02 ms. A kernel with the text `unfit` does not compile.
Each round is slower than the last by the share `noise`.
"""

import itertools
import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fake_worker import Worker

# A kernel, or a PyTorch call in either of the spellings that run_function.cpp gives it.
LAUNCH = re.compile(
    r"= (launch_|aten\.|torch\.(t|transpose|permute|reshape|mm|addmm|nn\.functional\.linear)\()"
)


class NetworkWorker(Worker):
    rounds = itertools.count()

    def trace(self, request):
        return {"graph": json.loads(Path(self.script["graph"]).read_text())}

    def compile(self, request):
        results = super().compile(request)["results"]
        for job, result in zip(request["jobs"], results, strict=True):
            if self.script.get("unfit", "\0") in job["source"]:
                result["error"] = "it is unfit"
        return {"results": results}

    def trial(self, request):
        source = request["source"]
        steps = source.split("    mark_step()")[1:-1]
        usual_ms = self.script["step_ms"]
        if steps:
            usual_ms *= 1 + self.script.get("noise", 0) * next(self.rounds)
            self.step_ms = [
                usual_ms
                * (100 if self.script.get("slow", "\0") in step else 1)
                * (1 if "launch_" in step else 2)
                for step in steps
            ]
        step_ms = self.step_ms if steps else []
        launches = len(LAUNCH.findall(source)) or len(self.step_ms)
        time_ms = launches * (usual_ms if "OkReplay" in source else max(usual_ms, 0.02))
        return super().trial(request) | {"times_ms": [time_ms], "step_ms": step_ms}


if __name__ == "__main__":
    worker = NetworkWorker()
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **worker.answer(request)}), flush=True)
