"""Trains a small Llama and GPT-2 through the torch.compile back end, beside eager.

    python bench/hugging_face.py OUT [--models llama gpt2] [--max-time 300] [--check-only]
    TRITON_INTERPRET=1 python bench/hugging_face.py OUT --tiny        # with no GPU

For each model it tunes the training graphs, then compares logits, gradients and the losses of 50
AdamW steps with eager's, from the same weights, data and seeds. Every correct kernel is used for
that, win or lose. On a GPU it then times a training step with the default options, beside eager and
Inductor. The models tune at the same time, and are timed one after the other.
"""

import argparse
import copy
import json
import multiprocessing
import os
import statistics
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from threading import BrokenBarrierError

STEPS = 50
# Of logits and gradients, in norm, and of each step's loss. bf16 keeps three digits.
TOLERANCE = {"cpu": 1e-4, "cuda": 2e-2}


def build(name, tiny, layers):
    import transformers

    vocabulary, width, heads = (64, 16, 2) if tiny else (8192, 1024, 8)
    common = {"vocab_size": vocabulary, "use_cache": False, "bos_token_id": 0, "eos_token_id": 0}
    if name == "gpt2":  # with its usual dropout, and tied embeddings
        config = transformers.GPT2Config(n_embd=width, n_layer=layers, n_head=heads, **common)
        return transformers.GPT2LMHeadModel(config)
    config = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=heads // 2,
        **common,
    )
    return transformers.LlamaForCausalLM(config)


class Training:
    def __init__(self, name, arguments):
        import torch

        self.name, self.arguments = name, arguments
        self.device = "cpu" if arguments.tiny else "cuda"
        torch.manual_seed(0)
        with torch.device(self.device):
            self.initial = build(name, arguments.tiny, arguments.layers)
            batch, length = (2, 8) if arguments.tiny else (8, 512)
            # Rows that count upwards, which a model starts to learn within a few steps.
            starts = torch.randint(32, (STEPS, batch, 1))
            self.batches = (starts + torch.arange(length)) % (32 if arguments.tiny else 2048)

    def say(self, text):
        print(f"{self.name}: {text}", flush=True)

    def compiled(self, **options):
        import torch

        from openkernel.backend import compile_graph

        if self.arguments.check_only:
            options["fallback"] = "eager"
        return torch.compile(copy.deepcopy(self.initial), backend=compile_graph, options=options)

    def step(self, model, number):
        import torch

        torch.manual_seed(number)
        model.zero_grad()
        tokens = self.batches[number % STEPS].clone()
        with torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda"):
            output = model(input_ids=tokens, labels=tokens)
        output.loss.backward()
        return output

    def losses(self, model):
        import torch

        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2 if self.arguments.tiny else 1e-4)
        losses = []
        for number in range(STEPS):
            losses.append(self.step(model, number).loss.item())
            optimizer.step()
        return losses

    def check(self):
        import torch

        from openkernel import backend

        started = time.monotonic()
        # Forced tuning would leave out Inductor's times, by which the default picks regions.
        self.step(self.compiled(defer=True), 0)
        self.say(f"compiled in {time.monotonic() - started:.0f} s")
        row = {"tuned": backend.tune_deferred(self.arguments.max_time)}
        row["tuned_after_s"] = time.monotonic() - started
        self.say(f"tuned {row['tuned']} regions by {row['tuned_after_s']:.0f} s")
        torch.compiler.reset()
        backend.GRAPHS.clear()
        ours, eager = self.compiled(cache_only=True, force=True), copy.deepcopy(self.initial)
        self.step(ours, 0)  # which loads the kernels
        self.forced = backend.reports()
        row["graphs"] = list(map(vars, self.forced))

        def outcome(model):
            logits = self.step(model, 0).logits.detach().float()
            return logits, torch.cat([each.grad.flatten() for each in model.parameters()])

        pairs = zip(outcome(ours), outcome(eager), strict=True)
        gaps = [float((new - old).norm() / old.norm()) for new, old in pairs]
        row["logits_gap"], row["gradients_gap"] = gaps
        row["losses"], row["eager_losses"] = self.losses(ours), self.losses(eager)
        curves = zip(row["losses"], row["eager_losses"], strict=True)
        row["loss_gap"] = max(abs(new - old) / old for new, old in curves)
        row["passed"] = all(gap < TOLERANCE[self.device] for gap in (*gaps, row["loss_gap"])) and (
            {each["kind"] for each in row["graphs"] if each["runs"] == "kernels"}
            == {"forward", "backward"}
        )
        self.say({name: value for name, value in row.items() if not name.endswith("losses")})
        self.say(f"the loss went from {row['losses'][0]:.3f} to {row['losses'][-1]:.3f}")
        return row

    def warm_contestants(self):
        import torch

        contestants = {
            "eager": copy.deepcopy(self.initial),
            "inductor": torch.compile(copy.deepcopy(self.initial)),
            "openkernel": self.compiled(cache_only=True),
        }
        for model in contestants.values():
            self.step(model, 0)
        return contestants

    def time(self, contestants):
        import torch

        from openkernel import backend

        for number in range(30):  # the races end
            self.step(contestants["openkernel"], number)
        samples, peaks = {name: [] for name in contestants}, {}
        for number in range(10):
            for name, model in contestants.items():
                model.zero_grad()
                torch.cuda.synchronize()
                torch.cuda.reset_peak_memory_stats()
                held, started = torch.cuda.memory_allocated(), time.perf_counter()
                self.step(model, number)
                torch.cuda.synchronize()
                samples[name].append(1e3 * (time.perf_counter() - started))
                peaks[name] = (torch.cuda.max_memory_allocated() - held) >> 20
        row = {
            "step_ms": {name: statistics.median(times) for name, times in samples.items()},
            "peak_mib": peaks,
            "raced": [vars(each) for each in backend.reports() if each not in self.forced],
        }
        self.say(row)
        return row


def run(name, arguments, all_warm, card):
    os.environ["OPENKERNEL_HOME"] = str(arguments.out.absolute() / name)
    row = {"passed": False}
    path = arguments.out / f"{name}.json"
    try:
        training = Training(name, arguments)
        row = training.check()
        path.write_text(json.dumps(row, indent=1))
        if not arguments.check_only:
            contestants = training.warm_contestants()
            with suppress(BrokenBarrierError):
                all_warm.wait()
            with card:
                row |= training.time(contestants)
            path.write_text(json.dumps(row, indent=1))
    except Exception:
        traceback.print_exc()
        all_warm.abort()
        sys.exit(1)
    sys.exit(not row["passed"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--models", nargs="+", choices=["llama", "gpt2"], default=["llama", "gpt2"])
    parser.add_argument("--max-time", type=float, default=300, help="seconds of tuning for each")
    parser.add_argument("--tiny", action="store_true", help="in fp32 on the CPU, and not timed")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--check-only", action="store_true", help="no timing, and no Inductor")
    arguments = parser.parse_args()
    arguments.check_only |= arguments.tiny
    arguments.out.mkdir(parents=True, exist_ok=True)
    shared = arguments, multiprocessing.Barrier(len(arguments.models)), multiprocessing.Lock()
    runs = [multiprocessing.Process(target=run, args=(name, *shared)) for name in arguments.models]
    for process in runs:
        process.start()
    for process in runs:
        process.join()
    sys.exit(any(process.exitcode for process in runs))


if __name__ == "__main__":
    main()
