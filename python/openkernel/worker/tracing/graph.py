"""Assembles the traced graph: inputs, nodes, outputs, mutations and the Python around them."""

import operator
import os
import re
from collections.abc import Collection
from contextlib import nullcontext, suppress
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload
from torch.export.graph_signature import InputKind, OutputKind

from openkernel.worker.dynamic.symbols import Symbols
from openkernel.worker.dynamic.writing import SizeWriter
from openkernel.worker.errors import InputError
from openkernel.worker.explain import VALUE_DEPENDENCE, VALUE_DEPENDENCE_REMEDY
from openkernel.worker.loading import LoadedProblem
from openkernel.worker.reference import Problem, ProblemSettings
from openkernel.worker.sketch import Sketch, quiet
from openkernel.worker.tracing.caches import drop_empty_pieces, write_entries_in_place
from openkernel.worker.tracing.capture import Capture, capture, untraceable
from openkernel.worker.tracing.constants import Constants
from openkernel.worker.tracing.decompose import Decomposer, operands, outputs_of
from openkernel.worker.tracing.host import HOST_NAMES, write_host
from openkernel.worker.tracing.literals import NotWritable
from openkernel.worker.tracing.nodes import (
    Json,
    Names,
    NodeWriter,
    live_calls,
    results_of,
    results_read,
)
from openkernel.worker.tracing.training import capture_step

GRAPH_VERSION = 1
_SMALLEST_REFERENCE = """
import torch
class Model(torch.nn.Module):
    def forward(self, x): return x.square()
def get_inputs(): return [torch.ones(2)]
"""
# The judge asks for them after a trace, which it would otherwise repeat.
_LAST_SYMBOLS: list[Symbols] = []


def warm_up() -> None:
    """Pays for the imports and tables that PyTorch leaves until its first export."""
    trace(LoadedProblem(Problem(ProblemSettings(os.devnull), _SMALLEST_REFERENCE)), ["aten.pow"])


def trace(loaded: LoadedProblem, known_operators: Collection[str]) -> Json:
    if loaded.cost.fault is not None:
        raise loaded.cost.fault
    sketch = loaded.sketch
    with quiet():
        symbols = Symbols(sketch) if sketch.problem.settings.dynamic else None
        with sketch.problem.user_code(), symbols.tracing() if symbols else nullcontext():
            captured = _settled_capture(sketch, symbols)
            with torch.no_grad():
                return _assemble(sketch, captured, Decomposer(known_operators, symbols), symbols)


def _settled_capture(sketch: Sketch, symbols: Symbols | None) -> Capture:
    captured = (capture_step if sketch.problem.settings.backward else capture)(sketch, symbols)
    if symbols:
        symbols.settle(captured.program.graph)
        symbols.inline(captured.program.graph)
        _LAST_SYMBOLS[:] = [symbols]
    return captured


def traced_symbols(problem: Problem) -> Symbols:
    """The dynamic sizes that forward's trace holds for, or all that were marked if it has none."""
    if _LAST_SYMBOLS and _LAST_SYMBOLS[0].marks.problem is problem:
        return _LAST_SYMBOLS[0]
    sketch = Sketch(problem)
    symbols = Symbols(sketch)
    with suppress(InputError), problem.user_code(), symbols.tracing():
        _settled_capture(sketch, symbols)
        return symbols
    return Symbols(sketch)


def _assemble(
    sketch: Sketch, captured: Capture, decomposer: Decomposer, symbols: Symbols | None
) -> Json:
    graph = captured.program.graph
    # A tensor's name must not hide anything that a source or the result mentions.
    global_names = [
        name
        for name, value in vars(sketch.problem.module).items()
        if isinstance(value, type | torch.Tensor | list | tuple | dict)
    ]
    names = Names([*sketch.arguments, *HOST_NAMES, *global_names])
    sizes = SizeWriter(symbols, names.fresh) if symbols else None
    writer = NodeWriter(names, sketch.problem.device, sizes=sizes)
    constants = Constants(sketch, captured.program)
    drop_empty_pieces(graph)
    live_calls(graph)
    write_entries_in_place(captured.program)
    inputs = _write_inputs(sketch, captured, constants, writer)
    nodes = []
    for call in live_calls(graph):
        _check_supported(sketch, call, symbols)
        if node := writer.write(call):
            node["statement"] = writer.statement(call)
            nodes.append(node | _write_decomposition(call, node, decomposer, writer))
    outputs, mutations = _write_outputs(sketch, captured, writer)
    targets = {mutation["target"] for mutation in mutations}
    names_by_source = {entry["source"]: entry["tensor"]["name"] for entry in inputs}
    mutated = {source: name for source, name in names_by_source.items() if name in targets}
    fastest = {slot.source: sketch.source_of(slot) for slot in sketch.slots.values()}
    for entry in inputs:
        entry["source"] = fastest.get(entry["source"], entry["source"])
    definitions = sizes.definitions(names_by_source) if sizes else {}
    return {
        "version": GRAPH_VERSION,
        "inputs": inputs,
        "nodes": nodes,
        "outputs": list(dict.fromkeys(outputs)),
        "mutations": mutations,
        "host": write_host(sketch, captured, outputs, mutated, constants, sizes),
        **definitions,
    }


def _write_inputs(
    sketch: Sketch, captured: Capture, constants: Constants, writer: NodeWriter
) -> list[Json]:
    inputs = []
    slots = iter(sketch.slots.values())
    placeholders = captured.program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, captured.program.graph_signature.input_specs, strict=True):
        is_needed = True
        if spec.kind is InputKind.USER_INPUT:
            slot = next(slots)
            # `Module.cuda()` leaves a plain attribute behind, and inputs must be on the GPU.
            is_needed = bool(node.users) or not sketch.is_unread_attribute(slot)
            kind, source, hint = (
                slot.kind,
                slot.source,
                re.sub(r"getattr\(|self\b", "", slot.source),
            )
        elif constant_source := constants.resolve(node, str(spec.target)):
            kind, source, hint = "constant", constant_source, "constant"
        else:
            continue
        keeps_name = source in sketch.arguments and Names.is_allowed(source)
        name = writer.name_of[node] = source if keeps_name else writer.names.fresh(hint)
        tensor = writer.describe(name, node.meta["val"])
        if is_needed:  # otherwise it still took its name, since saved plans hold the later names
            inputs.append({"kind": kind, "source": source, "tensor": tensor})
    return inputs


def _write_outputs(
    sketch: Sketch, captured: Capture, writer: NodeWriter
) -> tuple[list[str], list[Json]]:
    graph = captured.program.graph
    placeholders = {node.name: node for node in graph.find_nodes(op="placeholder")}
    outputs, mutations = [], []
    specs = captured.program.graph_signature.output_specs
    for node, spec in zip(outputs_of(graph), specs, strict=True):
        if spec.kind is OutputKind.USER_OUTPUT:
            outputs.append(writer.name_of[node])
        elif spec.kind is OutputKind.USER_INPUT_MUTATION:
            target = writer.name_of[placeholders[str(spec.target)]]
            mutations.append({"target": target, "value": writer.name_of[node]})
        else:
            raise InputError(
                f"{sketch.problem.path}: forward has a side effect that cannot be traced\n"
                "Keep the state that it changes in a buffer of the model."
            )
    return outputs, mutations


def _write_decomposition(
    call: fx.Node, node: Json, decomposer: Decomposer, outer: NodeWriter
) -> Json:
    graph = decomposer.decompose(call)
    if graph is None:
        return {}
    writer = NodeWriter(
        outer.names, outer.device, prefix=node["op"].partition(".")[2], sizes=outer.sizes
    )
    # Those after the tensors' are for sizes, which the calls hold themselves.
    placeholders = graph.find_nodes(op="placeholder")
    for placeholder, operand in zip(placeholders, operands(call), strict=False):
        writer.name_of[placeholder] = outer.name_of[operand]
    try:
        nodes = [inner for inner in map(writer.write, live_calls(graph)) if inner]
    except NotWritable:
        return {}
    made = iter(outputs_of(graph))
    names = [writer.name_of[next(made)] if is_read else "" for is_read in results_read(call)]
    return {"decomposition": nodes, "decomposed_as": names}


def _check_supported(sketch: Sketch, call: fx.Node, symbols: Symbols | None) -> None:
    results: list[Any] = results_of(call)
    tensors = [result for result in results if isinstance(result, torch.Tensor)]
    extents = [extent for tensor in tensors for extent in tensor.shape]
    unknown = [n for n in results + extents if isinstance(n, torch.SymInt | torch.SymFloat)]
    if any(symbols is None or symbols.meaning(number) is None for number in unknown):
        cause, remedy = VALUE_DEPENDENCE, VALUE_DEPENDENCE_REMEDY
    elif not isinstance(call.target, OpOverload) and call.target is not operator.getitem:
        cause = f"it uses {getattr(call.target, '__name__', call.target)}, which is no operator"
        remedy = "Write that part with PyTorch's own tensor operations."
    elif any(tensor.layout is not torch.strided for tensor in tensors):
        cause, remedy = "it makes a sparse tensor", "Use dense tensors."
    elif any(operand.op == "get_attr" for operand in call.all_input_nodes):
        cause = f"it passes an object, such as a generator, to {call.target}"
        remedy = "Pass only tensors and numbers, and use PyTorch's default generator."
    else:
        return
    raise untraceable(sketch, call, cause, remedy)
