"""The one way to compile a hot loop: serial, free of the GIL, and cached safely."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import binding as llvm
from numba import config, njit, types
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.extending import intrinsic

from manyclass.compute.disk_cache import KernelCache
from manyclass.utils.memory import pausing_collection

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, so the caller brings all scratch space. In return,
# passing arrays around costs no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


# Numba compiles a step again for each constant and each width of integer that it is called with, unless given these.
as_int: Callable[[Any], int] = cast(Any, np.int64)
as_float32: Callable[[float], float] = cast(Any, np.float32)
as_bool: Callable[[Any], bool] = cast(Any, np.bool_)

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_WIDE_REGISTERS = "+avx512f" in _FEATURES.split(",")


def compiled(function: Function) -> Function:
    """Compile on the first call and keep the machine code on disk. Indices are not checked."""
    dispatcher = njit(pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


class _KernelLibrary(JITCodeLibrary):
    """Kernels unroll their loops by hand where that pays. LLVM's unrolling slows both short loops and compiling."""

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_unrolling, options.slp_vectorization = False, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _KernelCompiler(Compiler):
    library_class: type = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with pausing_collection():
            return super().compile_extra(function)


class _StepLibrary(JITCodeLibrary):
    """A step only ever runs inside a kernel. Optimising and assembling it by itself too would lengthen the wait."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in ((self._shared_module, "linkonce_odr"), (self._final_module, "available_externally")):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _StepCompiler(_KernelCompiler):
    library_class = _StepLibrary


def inline(function: Function) -> Function:
    """A step of a kernel, inlined by LLVM. Calling it from Python would crash: it has no entry point."""
    return cast(
        Function, njit(forceinline=True, no_cpython_wrapper=True, pipeline_class=_StepCompiler, **_OPTIONS)(function)
    )


@intrinsic
def keep_apart(typing: Any) -> Any:
    """The step that calls this is never inlined, so that its loop has the registers to itself."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")

    return types.void(), lower
