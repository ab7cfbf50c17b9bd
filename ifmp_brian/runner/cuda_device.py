"""brian2cuda's standalone device, set to generate a project on a machine with or without a GPU."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import brian2
from brian2cuda.codeobject import CUDAStandaloneCodeObject
from brian2cuda.device import CUDAStandaloneDevice
from brian2cuda.utils import gputools

from ifmp_brian.runner.cpp_device import StableSource, render, split_sources
from ifmp_brian.runner.isolation import isolated
from ifmp_brian.runner.network import StepNetwork


class _Reset(CUDAStandaloneCodeObject):
    templater = CUDAStandaloneCodeObject.templater.derive("ifmp_brian.runner")


class CudaDevice(StableSource, CUDAStandaloneDevice):
    cuda = True

    @contextmanager
    def generating(self) -> Iterator[None]:
        """Keep brian2cuda from looking for a GPU or a toolkit: the makefile finds them where it is run."""
        with isolated(self):
            installation, selection = gputools._cuda_installation, gputools._gpu_selection
            found = dict(installation), dict(selection), logging.root.manager.disable
            try:
                installation.update(runtime_version=12.0)
                selection.update(selected_gpu_id=0, selected_gpu_compute_capability=7.5)
                logging.disable(logging.INFO)  # it lists all its preferences for every project
                yield
            finally:
                installation.update(found[0])
                selection.update(found[1])
                logging.disable(found[2])

    def code_object(
        self, owner: Any, name: str, abstract_code: Any, variables: Any, template_name: str, **kwargs: Any
    ) -> Any:
        if template_name == "reset":
            kwargs["codeobj_class"] = _Reset
        return super().code_object(owner, name, abstract_code, variables, template_name, **kwargs)

    def prepare(self, network: StepNetwork) -> None:
        """Stock brian2cuda needs nothing added. But its queues of delayed spikes cannot be emptied between trials."""
        for synapses in network.sorted_objects:
            if isinstance(synapses, brian2.Synapses) and synapses.name not in network.swept:
                raise NotImplementedError(
                    f"the cuda back end cannot run the plain or altered synapses {synapses.name}: use cpp"
                )

    def generate_makefile(self, writer: Any, *args: Any, **kwargs: Any) -> None:
        """Gather the sources into one file: nvcc takes seconds to read Thrust's headers for each."""
        operations, others = split_sources(writer)
        unreached = [operations.pop(file) for file in list(operations) if file.startswith("code_objects/after_run_")]
        unreached += [f"_debugmsg_{name}" for name in sorted(self.code_objects)]
        writer.write("program.cu", render("program.cu", operations=operations, others=others, unreached=unreached))
        writer.write("curand.h", render("curand.h"))
        writer.write("curand_kernel.h", '#include "curand.h"\n')
        writer.write("makefile", render("cuda_makefile"))
