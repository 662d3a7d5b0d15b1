"""The one way to compile a hot loop: serial, free of the GIL, and cached safely.

`@compiled` makes a kernel, which cannot allocate and checks no index: validation must. `@inline` marks its steps, which
are optimised only as part of a kernel. Nothing uses `parallel=True`, `jitclass` or `fastmath`. Python has control after
every pass, which is where progress is reported, and where Ctrl-C and a time budget take effect.

All use of what Numba does not make public is here: the `_nrt` option, the cache interface, the passes, and the code
libraries with their optimising steps. So `pyproject.toml` caps Numba's minor version; check this module when raising
the cap.
"""

import pickle
from collections.abc import Callable
from typing import Any, SupportsInt, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import config, njit, types
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_machinery import PassManager
from numba.core.serialize import dumps
from numba.core.typed_passes import IRLegalization
from numba.core.typing import templates
from numba.extending import intrinsic

from manyclass.compute.disk_cache import KernelCache
from manyclass.utils.memory import pausing_collection

Function = TypeVar("Function", bound=Callable[..., object])
# What an intrinsic is given and gives back: its signature and the function that writes its code, if it applies.
Context: TypeAlias = BaseContext
Signature: TypeAlias = templates.Signature
Typed: TypeAlias = tuple[Signature, Callable[..., object]] | None

# Without Numba's runtime a kernel cannot allocate, so the caller brings all scratch space. In return,
# passing arrays around costs no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Numba compiles a step again for each constant and each width of integer that it is called with, unless given these.
as_int: Callable[[SupportsInt], int] = cast(Any, np.int64)
as_float32: Callable[[float], float] = cast(Any, np.float32)
as_bool: Callable[[bool], bool] = cast(Any, np.bool_)

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_WIDE_REGISTERS = "+avx512f" in _FEATURES.split(",")


def compiled(function: Function) -> Function:
    """Make a kernel: it is compiled on the first call, and its machine code is kept on disk."""
    dispatcher = njit(pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = _Cache(KernelCache(function))  # noqa: SLF001
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Make a step of a kernel, inlined by LLVM. Calling it from Python would crash: it has no entry point."""
    decorate = njit(forceinline=True, no_cpython_wrapper=True, pipeline_class=_StepCompiler, **_OPTIONS)
    return cast(Function, decorate(function))


@intrinsic
def keep_apart(typing: Context) -> Typed:
    """Keep the calling step from being inlined, so that its loop has the registers to itself."""

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> None:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")

    return types.void(), lower


class _Cache(NullCache):
    """Numba's cache interface, on our files."""

    def __init__(self, files: KernelCache) -> None:
        self._files = files

    def load_overload(self, signature: tuple[types.Type, ...], context: Context) -> CompileResult | None:
        payload = self._files.load(repr((tuple(signature), context.codegen().magic_tuple())))
        return CompileResult._rebuild(context, *pickle.loads(payload)) if payload else None  # noqa: SLF001

    def save_overload(self, signature: tuple[types.Type, ...], result: CompileResult) -> None:
        payload = dumps(result._reduce())  # noqa: SLF001
        self._files.save(repr((tuple(signature), result.codegen.magic_tuple())), payload)


class _KernelLibrary(JITCodeLibrary):
    """A kernel's code, without LLVM's unrolling: that slows short loops and compiling. Kernels unroll where it pays."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        """Leave the wrapper that unpacks Python's arguments as it is: it is long, and has no loop."""
        if module.name != "wrapper":
            super()._optimize_functions(module)
            return
        module.data_layout = self._final_module.data_layout
        for function in module.functions:
            for attribute in () if function.is_declaration else ("noinline", "optnone"):
                function.add_function_attribute(attribute)

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_unrolling, options.slp_vectorization = False, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)  # noqa: SLF001
        builder.getModulePassManager().run(self._final_module, builder)


class _StepLibrary(JITCodeLibrary):
    """A step's code, neither optimised nor assembled by itself: it only ever runs inside a kernel."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in ((self._shared_module, "linkonce_odr"), (self._final_module, "available_externally")):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _KernelCompiler(Compiler):
    """Numba's pipeline, writing to a `library_class`."""

    library_class: type = _KernelLibrary

    def define_pipelines(self) -> list[PassManager]:
        """Without the pass that ends each variable's life, since no reference is counted."""
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [own for own in pipeline.passes if own[0] is not IRLegalization]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with pausing_collection():
            return super().compile_extra(function)


class _StepCompiler(_KernelCompiler):
    library_class = _StepLibrary
