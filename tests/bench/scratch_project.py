"""A copy of the scripts in bench/kernelbench, with a few fake problems and empty tables."""

import csv
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from cli_runner import PATIENCE_S

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "bench/kernelbench"
text_hash = runpy.run_path(str(SCRIPTS / "suite.py"))["text_hash"]

# The real page's markers without its prose, whose wording no test of the scripts should depend on.
PROSE = "\nWords between the figures.\n\n"
MARKERS = re.findall(r"^<!-- (?!end )\S+ -->$", (ROOT / "docs/results.md").read_text(), re.M)
EMPTY_PAGE = PROSE.join(f"{marker}\n<!-- end -->\n" for marker in MARKERS)

# Eager takes 2 ms and torch.compile 1.5. `theirs` is for the evaluator below.
LISTS = {
    "level1-conv": {"level1/2_conv": {"kernel_ms": 0.5}},
    "level1-other": {
        "level1/23_softmax": {"kernel_ms": 1, "theirs": "mismatch"},
        "level1/3_slow": {"kernel_ms": 1.875, "theirs": "fallback"},
    },
    "level2-matmul": {"level2/1_gemm": {"kernel_ms": 0.25, "theirs": "crash"}},
    "level3": {"level3/1_net": {"theirs": "raise"}, "level3/2_broken": {"fail": "trace"}},
    "unscored": {"level2/80_zero": {}},
}
HELD_OUT = ["operations/1_a", "chains/1_b", "networks/1_c"]

EVALUATOR = {
    "__init__": "from dotenv import load_dotenv\nfrom litellm import completion\nload_dotenv()\n",
    "kernel_static_checker": """
def validate_kernel_static(code, backend, precision):
    errors = ["no <try> here"] if "import ctypes" in code else []
    return not errors, errors, []
""",
    "eval": """
import json, os, warnings
from types import SimpleNamespace

def eval_kernel_against_ref(reference, kernel, **options):
    script = json.loads(reference.splitlines()[0][1:])
    print("called with", json.dumps(options), 'torch.device("cuda")' in reference)
    assert "torch.no_grad()(ModelNew.forward)" in kernel
    result = SimpleNamespace(
        compiled=True, correctness=True, metadata={}, runtime=0.55, ref_runtime=2.0
    )
    match script.get("theirs"):
        case "crash":
            os._exit(1)
        case "raise":
            raise RuntimeError("expected | Long\\nbut found Float")
        case "mismatch":
            result.correctness, result.runtime = False, -1.0
            result.metadata = {"correctness_issue": "Mismatch", "max_difference": ["0.002", "0.01"]}
        case "fallback":
            warnings.warn("ModelNew falls back to PyTorch: mask", RuntimeWarning)
            result.runtime = 2.0
    return result
""",
}


class Project:
    def __init__(self, fake):
        self.fake, self.folder = fake, fake.folder
        self.scripts = self.folder / "bench/kernelbench"
        self.upstream = self.folder / "upstream"
        self.scripts.mkdir(parents=True)
        for script in SCRIPTS.glob("*.py"):
            shutil.copy(script, self.scripts)
        fake.write("docs/results.md", EMPTY_PAGE)
        (self.folder / "docs/images").mkdir()
        for key in HELD_OUT:
            fake.problem(f"bench/held_out/{key}.py")
        for name, problems in LISTS.items():
            files = {
                key: fake.problem(f"upstream/KernelBench/{key}.py", **script)
                for key, script in problems.items()
            }
            lines = [f"{key}  # {self.hash_of(file)}\n" for key, file in files.items()]
            fake.write(f"bench/kernelbench/{name}.txt", "".join(lines))
        for name, text in EVALUATOR.items():
            fake.write(f"upstream/src/kernelbench/{name}.py", text)
        self.git("init")
        self.pin(self.commit())

    def hash_of(self, name):
        return text_hash((self.folder / name).read_bytes())

    def git(self, *words):
        settings = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = ["git", *settings, "-c", "commit.gpgsign=false", "-C", self.upstream, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "--no-verify", "-m", "Problems")
        return self.git("rev-parse", "HEAD")

    def pin(self, commit):
        digest = self.hash_of("upstream/src/kernelbench/eval.py")
        self.fake.write(
            "bench/kernelbench/pin.toml",
            f'repository = "{self.upstream}"\ncommit = "{commit}"\n'
            f'[evaluator]\n"src/kernelbench/eval.py" = "{digest}"\n',
        )

    def run(self, script, *words, status=0):
        done = subprocess.run(
            [sys.executable, self.scripts / script, *map(str, words)],
            cwd=self.folder,
            env=self.fake.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def reproduce(self, *words, out="out", status=0):
        """With --retune, since the fake problems have one graph and would share a plan."""
        return self.run("reproduce.py", "--out", out, "--retune", *words, status=status)

    def publish(self, *words, status=0):
        return self.run("publish.py", *words, status=status)

    def table(self, name):
        with open(self.scripts / name, newline="") as file:
            return {row["problem"]: row for row in csv.DictReader(file)}

    def figures(self, name):
        block = self.fake.read("docs/results.md").split(f"<!-- {name} -->")[1]
        return " ".join(block.split("<!-- end -->")[0].split())

    def swept(self, state="out/default.json"):
        return json.loads(self.fake.read(state))["rows"]

    def altered(self, state, name, rules=None, **fields):
        """A copy of a state, as a run at another time or with other settings would leave it."""
        content = json.loads(self.fake.read(state))
        content["rules"] |= rules or {}
        for row in content["rows"].values():
            row |= fields
        return self.fake.write(name, json.dumps(content))
