"""A module that runs tuned kernels on the calls that they were built for, and itself otherwise."""

import copy
import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch._dynamo import OptimizedModule

from openkernel.api.results import Result
from openkernel.api.sizes import compile_condition
from openkernel.api.snapshot import Snapshot
from openkernel.api.structure import as_call, flatten, rebuild
from openkernel.api.surroundings import convolutions_may_use_tf32, import_source, precision
from openkernel.api.tracing import (
    TRACING,
    Trace,
    as_module,
    autocast_dtypes,
    trace,
    without_autocast,
)
from openkernel.worker.errors import InputError

# A trace takes up to seconds, so a module whose state never settles must not go on paying for it.
_MOST_TRACES = 16


class _Unserved(Exception):
    """Holds the reason why the kernels cannot take a call."""


def _refuse(reason: str) -> None:
    raise _Unserved(reason)


@dataclass(frozen=True)
class _Case:
    """One way of calling the module, in one state, and what a trace showed of it."""

    call: Any
    snapshot: Snapshot
    held: list[torch.Tensor]
    kinds: list[Any]  # of the held tensors, which `Module.to` changes in place
    run: Callable[[list[torch.Tensor]], Any]  # from the call's tensors; it may raise _Unserved


def _kinds(tensors: list[torch.Tensor]) -> list[Any]:
    return [(tensor.dtype, tensor.device, tensor.shape) for tensor in tensors]


def _trace_as(result: Result, module: nn.Module, args: Any, kwargs: Any) -> Trace:
    built = result.built_for
    rules = {"dynamic": built["dynamic"], "examples": built["examples"]}
    traced = trace(module, args, kwargs, backward=built["flags"]["backward"], **rules)
    if traced.fingerprint != built["fingerprint"]:
        raise InputError(
            f"{type(module).__name__} does not compute what the kernels were built for, in this "
            "mode and with these settings and arguments\n"
            "Compare it with the result's reference.py, or optimize it again."
        )
    return traced


def _kernels_on(traced: Trace, result: Result) -> Callable[[list[torch.Tensor]], Any]:
    """`ModelNew`, holding the live tensors."""
    try:
        source = import_source(result.source)
        model_class = source.ModelNew
    except (SyntaxError, AttributeError) as error:
        raise InputError(
            f"the result's model_new.py is damaged: {error}\nOptimize again."
        ) from error
    vars(source)["ok_warn"] = _refuse  # the module itself is a better fallback than its trace
    with torch.device("meta"):
        kernels = model_class()
    for name, tensor in traced.state.items():
        tables = (kernels._parameters, kernels._buffers, vars(kernels))
        next(table for table in tables if name in table)[name] = tensor
    holds_for, questions = compile_condition(traced.condition), traced.questions
    has_autocast = bool(autocast_dtypes())

    def run(tensors: list[torch.Tensor]) -> Any:
        arguments = [tensors[place] for place in traced.arguments]
        if traced.dynamic and not holds_for([each.shape for each in arguments]):
            raise _Unserved(f"its trace holds only for arguments with {traced.condition}")
        if questions.asked and (name := questions.answered_otherwise([*tensors, *traced.held])):
            raise _Unserved(f"forward asks {name}, and was traced with another answer")
        if not has_autocast:
            return rebuild(traced.result, iter(kernels.forward(*arguments)))
        with without_autocast():  # the trace has it built in
            return rebuild(traced.result, iter(kernels.forward(*arguments)))

    return run


class _Forward:
    def __init__(self, result: Result, module: nn.Module) -> None:
        functools.update_wrapper(self, module.forward, updated=())
        self._result = result
        self._module = module
        self._is_dynamic = bool(result.built_for["dynamic"])
        self._shapes = sorted(shape for shape, _ in result.built_for["examples"])
        self._cases: list[_Case] = []

    def __getattr__(self, name: str) -> Any:
        """Tracers take it for a function, and read that one's code."""
        if name in ("__code__", "__globals__"):
            return getattr(vars(self)["__wrapped__"], name)
        raise AttributeError(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Tracers, ours among them, and other dispatch modes cannot see into the kernels.
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if not (is_traced or torch._C._len_torch_dispatch_stack()):
            tensors: list[torch.Tensor] = []
            try:
                return self._case_for(args, kwargs, tensors).run(tensors)
            except (_Unserved, InputError) as error:
                name, reason = type(self._module).__name__, str(error).partition("\n")[0]
                warnings.warn(
                    f"{name} falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2
                )
        return self._module.forward(*args, **kwargs)

    def adopt(self, args: Any, kwargs: Any, traced: Trace) -> _Case:
        held = list(traced.state.values())
        call, run = self._describe(args, kwargs, []), _kernels_on(traced, self._result)
        case = _Case(call, Snapshot(traced.modules), held, _kinds(held), run)
        self._cases = [case, *self._cases]
        return case

    def _describe(self, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> Any:
        """Strides are left to `ModelNew`, which checks them anyway."""
        structure = flatten((args, kwargs) if kwargs else (args,), tensors)
        identities = list(map(id, tensors))
        layouts = [
            (type(t), t.dtype, t.device, t.ndim if self._is_dynamic else t.shape) for t in tensors
        ]
        settings = (
            torch._C._is_any_autocast_enabled() and autocast_dtypes(),
            torch.get_default_dtype(),
            precision(),
            convolutions_may_use_tf32(),
        )
        return structure, layouts, list(map(identities.index, identities)), settings

    def _known_case(self, call: Any) -> _Case | None:
        for case in self._cases:
            if case.call == call and case.snapshot.holds() and _kinds(case.held) == case.kinds:
                return case
        return None

    def _case_for(self, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> _Case:
        call = self._describe(args, kwargs, tensors)
        if case := self._known_case(call):
            return case
        with TRACING:  # another thread may just be tracing this very call
            return self._known_case(call) or self._new_case(call, args, kwargs, tensors)

    def _new_case(self, call: Any, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> _Case:
        if not self._is_dynamic and sorted(list(each.shape) for each in tensors) != self._shapes:
            raise _Unserved(f"the kernels were built for tensors of the shapes {self._shapes}")
        if len(self._cases) >= _MOST_TRACES:
            raise _Unserved(f"its state or arguments have changed {_MOST_TRACES} times")
        try:
            return self.adopt(args, kwargs, _trace_as(self._result, self._module, args, kwargs))
        except InputError as error:
            reason, held = str(error), [*self._module.parameters(), *self._module.buffers()]
        refusal = _Case(
            call, Snapshot([self._module]), held, _kinds(held), lambda _: _refuse(reason)
        )
        self._cases.append(refusal)
        return refusal


class _ForwardSlot:
    """A drop-in's `forward`. It wins over the attribute table, which is the module's too."""

    def __init__(self, base: Any, module: nn.Module, forward: Callable[..., Any]) -> None:
        self._base, self._module, self._forward = base, module, forward

    def __get__(self, instance: nn.Module | None, _owner: Any = None) -> Any:
        if instance is None:
            return self._base.forward
        # A slice of a Sequential, or a replica, is of this class but is another module.
        if instance._parameters is self._module._parameters:
            return self._forward
        return self._base.forward.__get__(instance)

    def __set__(self, _instance: nn.Module, wrapped: Callable[..., Any]) -> None:
        self._forward = wrapped  # as training libraries do


def drop_in(result: Result, module: nn.Module, example: tuple | None = None) -> nn.Module:
    """`example` is the arguments, keywords and trace of a call that the kernels serve.

    The result is of a subclass and has the very same attribute table, so that parameters, modes,
    hooks and methods are shared, and `module` itself keeps running PyTorch.
    """
    base = type(module)
    forward: Callable[..., Any] = module.forward
    if result.verdict.correct and result.verdict["changes_reference"]:
        forward = _Forward(result, module)
        if example:
            forward.adopt(*example)

    members = {
        "forward": _ForwardSlot(base, module, forward),
        "__reduce_ex__": lambda _self, _protocol: (drop_in, (result, module)),
        "__deepcopy__": lambda _self, memo: drop_in(result, copy.deepcopy(module, memo)),
        "__module__": base.__module__,
        "_openkernel_original": (module,),
    }
    made: nn.Module = object.__new__(type(base.__name__, (base,), members))
    object.__setattr__(made, "__dict__", vars(module))
    return made


def original(target: Callable[..., Any]) -> nn.Module:
    """The module to trace: not a drop-in, and not `torch.compile`'s wrapper."""
    module = as_module(target)
    module = getattr(type(module), "_openkernel_original", (module,))[0]
    return original(module._orig_mod) if isinstance(module, OptimizedModule) else module


def is_drop_in(module: nn.Module) -> bool:
    return hasattr(type(module), "_openkernel_original")


def apply(
    result: Result, target: Callable[..., Any], inputs: Any, keywords: Mapping[str, Any] | None
) -> nn.Module:
    module = original(target)
    if not {"examples", "dynamic", "flags"} <= result.built_for.keys():
        raise InputError(
            "this result is damaged, or is a region of a graph\n"
            "Optimize again. Only the back end can use a region."
        )
    if inputs is None and keywords is None:
        return drop_in(result, module)
    args, kwargs = as_call(inputs, keywords)
    traced = _trace_as(result, module, args, kwargs)
    tensors: list[torch.Tensor] = []
    flatten((args, kwargs), tensors)
    given, built = (
        [list(tensors[i].shape) for i in traced.arguments],
        [e[0] for e in traced.examples],
    )
    if given != built and not traced.dynamic:
        raise InputError(
            f"the kernels were built for the shapes {built}, not {given}\nOptimize again."
        )
    return drop_in(result, module, (args, kwargs, traced))
