"""Our backends. A new one is a record here; docs/contribute/add-a-backend.md has an example."""

from conformance.backends.records import ProgramSource, Registry, Runtime
from conformance.core.libraries import Library
from conformance.core.opsets import BEYOND, OLDEST

TORCH = (Library("torch"), Library("torchvision"))
ONNX = Library("onnx")
_ONNXSCRIPT = Library("onnxscript", companions=(Library("onnx_ir", "onnx-ir"),))
_TVM = (Library("tvm", "apache-tvm", (Library("tvm_ffi", "apache-tvm-ffi"),)),)

PYTORCH = ProgramSource("", "pytorch", TORCH)
DYNAMO = ProgramSource(
    "dynamo",
    "pytorch",
    (*TORCH, ONNX, _ONNXSCRIPT),
    exporter="conformance.backends.torch.dynamo",
    worker="torch",
    component="the dynamo exporter",
    cost=0.4,
    traces=True,
    opsets=(18, BEYOND),
    also_at=(21,),
)
TORCHSCRIPT = ProgramSource(
    "torchscript",
    "pytorch",
    (*TORCH, ONNX),
    exporter="conformance.backends.torch.torchscript",
    worker="torch",
    component="the TorchScript exporter",
    traces=True,
    opsets=(OLDEST, 23),
)
GRAPH = ProgramSource(
    "graph",
    "graph",
    (ONNX,),
    exporter="conformance.backends.onnx.graph",
    worker="ort",
    component="the meaning of the ONNX node",
)
ONNX_SOURCES = (DYNAMO, TORCHSCRIPT, GRAPH)

EAGER = Runtime(
    "torch",
    "conformance.backends.torch.eager",
    (PYTORCH,),
    component="PyTorch",
    builds=False,
    baseline=True,
    runs_modules=True,
    placed_by="--device",
)
INDUCTOR = Runtime(
    "inductor",
    "conformance.backends.torch.inductor",
    (ProgramSource("", "pytorch", TORCH, traces=True),),
    component="torch.compile",
    cost=6.0,
    specialises=True,
    runs_modules=True,
    compiler="inductor",
    on_request=True,
    placed_by="--device",
)
ORT = Runtime(
    "ort",
    "conformance.backends.onnx.ort",
    ONNX_SOURCES,
    (Library("onnxruntime"),),
    component="onnxruntime",
    rewrites=True,
    names_rewrites=True,
    any_value=True,
    loads_quickly=True,
    probes_opset=True,
    placed_by="--provider",
)
OPENVINO = Runtime(
    "openvino",
    "conformance.backends.openvino.runtime",
    ONNX_SOURCES,
    (Library("openvino"),),
    component="OpenVINO",
    cost=0.03,
    loads_quickly=True,
    on_request=True,
)
RELAX = Runtime(
    "tvm",
    "conformance.backends.tvm.relax",
    ONNX_SOURCES,
    _TVM,
    component="TVM",
    cost=0.2,
    tunes=True,
)
EXPORTED = Runtime(
    "tvm",
    "conformance.backends.tvm.exported",
    (ProgramSource("export", "pytorch", TORCH, traces=True),),
    _TVM,
    worker="torch",
    component="torch.export or TVM's importer for it",
    cost=0.9,
    tunes=True,
)
TE = Runtime(
    "tvm",
    "conformance.backends.tvm.te",
    (ProgramSource("te", "te"),),
    _TVM,
    component="TVM, or the kernel written in it",
    cost=0.2,
    tunes=True,
)

_ANY_GRAPH = (ProgramSource("", libraries=(ONNX,)),)
PASSES = tuple(
    Runtime(
        name,
        f"conformance.backends.passes.{library.module}",
        _ANY_GRAPH,
        (library,),
        component=component,
        cost=0.015,
        transforms=True,
        names_rewrites=True,
    )
    for name, library, component in (
        ("onnxscript-optimizer", _ONNXSCRIPT, "onnxscript's optimiser"),
        ("onnxslim", Library("onnxslim"), "onnxslim"),
        ("onnxsim", Library("onnxsim"), "onnxsim"),
    )
)

REGISTRY = Registry((EAGER, ORT, RELAX, EXPORTED, TE, INDUCTOR, OPENVINO), PASSES)

# A user's module is a copy of one of these, with its own name.
KERNEL_MODULE = Runtime("", "conformance.backends.user.kernels", (ProgramSource(""),), builds=False)
RUNTIME_MODULE = Runtime("", "conformance.backends.user.runtimes", ONNX_SOURCES, probes_opset=True)
PASS_MODULE = Runtime("", "conformance.backends.user.passes", _ANY_GRAPH, transforms=True)
