"""How the users of each built-in runtime and compiler call it. The steps are its adapter's."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np

from onnx_conformance.backends.adapters import iree, module, onnx_mlir, tract
from onnx_conformance.backends.catalog import Backend
from onnx_conformance.cases.scripts.calls import Calls, Setting, lines
from onnx_conformance.cases.scripts.onnxruntime_calls import onnxruntime, providers_of
from onnx_conformance.systems.shells import split_command

OPENVINO_IMPORTS = (
    'sys.modules["openvino_telemetry"] = None  # which turns telemetry off\nimport openvino as ov'
)
TVM_IMPORTS = "import tvm\nfrom tvm.relax.frontend.onnx import from_onnx"
# The option that says where a backend computes, and its default.
_DEVICE_OPTIONS = {
    "tvm": ("target", "llvm"),
    "iree": ("target", "llvm-cpu"),
    "openvino": ("device", "CPU"),
    "tinygrad": ("device", "CPU"),
    "module": ("device", "CPU"),
}


def kind_of(backend: Backend) -> str:
    """A built-in backend's name, or what stands before the colon."""
    return backend.name.partition(":")[0]


def provider_of(backend: Backend, version: str) -> str:
    """The execution provider, device or target. Empty for a backend that has no choice of one."""
    if backend.infers:
        return ""
    if backend.name == "onnxruntime":
        return ", ".join(providers_of(backend.options, version))
    option, default = _DEVICE_OPTIONS.get(kind_of(backend), ("device", ""))
    return backend.options.get(option, default)


def _device(kind: str, setting: Setting) -> str:
    return setting.options.get(*_DEVICE_OPTIONS[kind])


def _onnx_reference(setting: Setting) -> Calls:
    imports = "from onnx.reference import ReferenceEvaluator"
    return Calls(imports, "evaluator = ReferenceEvaluator(model)", "evaluator.run(None, inputs)")


def _module(setting: Setting) -> Calls:
    name, _, member = setting.options["module"].partition(":")
    if all(it.isidentifier() for it in name.split(".")):
        imports = f"import {name} as backend"
    else:
        imports = f"backend = importlib.import_module({name!r})"
    arguments = ["model", repr(_device("module", setting))]
    if keywords := module.keywords_of(dict(setting.options)):
        arguments.append(f"**{keywords!r}")
    return Calls(
        lines("sys.path.insert(0, os.getcwd())", imports),
        f"prepared = backend{'.' * bool(member)}{member}.prepare({', '.join(arguments)})",
        "[result] if isinstance(result, np.ndarray) else list(result)",
        lines(
            "result = prepared.run(list(inputs.values()))",
            "if isinstance(result, dict):",
            f"    result = [result[name] for name in {setting.output_names!r}]",
        ),
    )


def _tvm(setting: Setting) -> Calls:
    load = lines(
        f"target = tvm.target.Target({_device('tvm', setting)!r})",
        "device = tvm.device(target.get_target_device_type(), 0)",
        "module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(model))",
        "machine = tvm.relax.VirtualMachine(tvm.compile(module, target=target), device)",
    )
    run = 'result = machine["main"](*(tvm.runtime.tensor(it, device) for it in inputs.values()))'
    results = "[result]" if len(setting.output_names) == 1 else "result"
    # A shape is an object of its own in Relax.
    array = 'it.numpy() if hasattr(it, "numpy") else np.array(it, np.int64)'
    array = array if "int64" in setting.output_types else "it.numpy()"
    return Calls(TVM_IMPORTS, load, f"[{array} for it in {results}]", run)


def _iree(setting: Setting) -> Calls:
    target = _device("iree", setting)
    flags = iree.flags_for(target, setting.options.get("flags", ""))
    load = lines(
        "info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))",
        "imported = info.create_module(context=iree.compiler.ir.Context()).operation",
        "onnx_importer.NodeImporter.define_function(info.main_graph, imported).import_all()",
        "imported.verify()",
        'compiled = iree.compiler.compile_str(imported.get_asm(), input_type="onnx",',
        f"    target_backends={[target]!r}, extra_args={flags!r})",
        f"config = iree.runtime.Config({setting.options.get('driver', 'local-sync')!r})",
        "module = iree.runtime.VmModule.copy_buffer(config.vm_instance, compiled)",
        f"main = iree.runtime.load_vm_module(module, config)[{setting.trial.model.graph.name!r}]",
    )
    run = "result = main(*inputs.values())"
    outputs = [
        f"result{f'[{position}]' * (len(setting.output_types) > 1)}.to_host()"
        # IREE's integers have no sign.
        + f".view({type_name!r})" * type_name.startswith("uint")
        for position, type_name in enumerate(setting.output_types)
    ]
    imports = lines(
        "import iree.compiler.ir, iree.runtime", "from iree.compiler.extras import onnx_importer"
    )
    return Calls(imports, load, f"[{', '.join(outputs)}]", run)


def _openvino(setting: Setting) -> Calls:
    device = _device("openvino", setting).upper()
    config = {"INFERENCE_PRECISION_HINT": setting.options.get("precision", "f32")}
    if device == "CPU":
        config["INFERENCE_NUM_THREADS"] = str(setting.threads)
    load = lines(
        "core = ov.Core()",
        f"compiled = core.compile_model(core.read_model({setting.source}), {device!r}, {config!r})",
    )
    return Calls(OPENVINO_IMPORTS, load, "list(compiled(list(inputs.values())).to_tuple())")


def _tract(setting: Setting) -> Calls:
    tensors = [it for it in setting.trial.inputs.values() if isinstance(it, np.ndarray)]
    load = lines(
        "loaded = tract.onnx().load(path)",
        *(
            f"loaded.set_input_fact({position}, {tract.fact_of(tensor)!r})"
            for position, tensor in enumerate(tensors)
        ),
        "runnable = loaded.into_model().into_runnable()",
    )
    # Shapes have a type of their own, which Python cannot read.
    tensor = '(it.convert_to(tract.DatumType.I64) if "TDim" in it.dump() else it)'
    tensor = tensor if "int64" in setting.output_types else "it"
    outputs = f"[{tensor}.to_numpy() for it in runnable.run(list(inputs.values()))]"
    return Calls("import tract", load, outputs)


def _opencv(setting: Setting) -> Calls:
    load = lines(
        f"cv2.setNumThreads({setting.threads})",
        "cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_INFO)  # to see a refusal",
        f"net = cv2.dnn.readNetFromONNX({_as_buffer(setting.source)})",
    )
    feed = lines(
        "for name, value in inputs.items():",
        "    net.setInput(cv2.Mat(value, wrap_channels=False), name)",
    )
    return Calls("import cv2", load, f"list(net.forward({setting.output_names!r}))", feed)


def _as_buffer(source: str) -> str:
    return source if source == "path" else f"np.frombuffer({source}, np.uint8)"


def _tinygrad(setting: Setting) -> Calls:
    imports = lines(
        f'os.environ["DEV"] = {_device("tinygrad", setting).upper()!r}',
        "from tinygrad import Tensor",
        "from tinygrad.nn.onnx import OnnxRunner",
    )
    run = "result = runner({name: Tensor(it) for name, it in inputs.items()})"
    outputs = f"[result[name].numpy() for name in {setting.output_names!r}]"
    return Calls(imports, "runner = OnnxRunner(path)", outputs, run)


def _mindspore_lite(setting: Setting) -> Calls:
    convert = lines(
        "converter = lite.Converter()",
        "converter.save_type = lite.ModelType.MINDIR_LITE",
        "converter.input_format = lite.Format.NCHW",
        'converter.convert(lite.FmkType.ONNX, path, folder.name + "/model")',
    )
    if program := setting.options.get("converter"):
        convert = lines(
            'flags = ["--fmk=ONNX", "--saveType=MINDIR_LITE", "--inputDataFormat=NCHW"]',
            'flags += [f"--modelFile={path}", f"--outputFile={folder.name}/model"]',
            f"subprocess.check_call([{program!r}, *flags])",
        )
    load = lines(
        convert,
        "context, built = lite.Context(), lite.Model()",
        f'context.target, context.cpu.thread_num = ["cpu"], {setting.threads}',
        'built.build_from_file(folder.name + "/model.ms", lite.ModelType.MINDIR_LITE, context)',
    )
    run = lines(
        "tensors = built.get_inputs()",
        "if any(-1 in it.shape for it in tensors):",
        "    built.resize(tensors, [list(inputs[it.name].shape) for it in tensors])",
        "for tensor in tensors:",
        "    tensor.set_data_from_numpy(inputs[tensor.name].astype(tensor.dtype.name.lower()))",
    )
    outputs = "[np.array(it.get_data_to_numpy()) for it in built.predict(tensors)]"
    return Calls("import mindspore_lite as lite", load, outputs, run)


def _onnx_mlir(setting: Setting) -> Calls:
    compiler = onnx_mlir.compiler_of(dict(setting.options))
    build = os.path.dirname(os.path.dirname(os.path.realpath(compiler)))
    command = [compiler, *split_command(setting.options.get("flags", "-O3")), "--EmitLib"]
    imports = lines(
        f"sys.path.append({os.path.join(build, 'lib')!r})",
        "try:",
        "    from om_pyrt import InferenceSession as Session",
        "except ImportError:",
        "    from PyRuntime import OMExecutionSession as Session",
    )
    load = lines(
        f'subprocess.check_call({command!r} + [path, "-o", folder.name + "/model"])',
        f'session = Session(folder.name + "/model{onnx_mlir.LIBRARY_SUFFIX}")',
    )
    return Calls(imports, load, "list(session.run(list(inputs.values())))")


RUNTIMES: dict[str, Callable[[Setting], Calls]] = {
    "onnxruntime": onnxruntime,
    "onnx-reference": _onnx_reference,
    "module": _module,
    "tvm": _tvm,
    "iree": _iree,
    "openvino": _openvino,
    "tract": _tract,
    "opencv": _opencv,
    "tinygrad": _tinygrad,
    "mindspore-lite": _mindspore_lite,
    "onnx-mlir": _onnx_mlir,
}
