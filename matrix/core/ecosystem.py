"""All that is particular to torch, TVM and their neighbours. The rest works on any wheel."""

from datetime import UTC, datetime

# Import -> the distributions that it needs. A script with no header searches the first that it
# matches, so the top of the stack comes first. The distribution named `tvm` is unrelated to TVM.
IMPORTS: dict[str, tuple[str, ...]] = {
    "tvm": ("apache-tvm", "numpy"),
    "coreai_torch": ("coreai-torch", "torch"),
    "coreai": ("coreai-core",),
    "onnxruntime": ("onnxruntime",),
    "torch": ("torch", "numpy"),
    "torchvision": ("torchvision", "torch"),
    "torchaudio": ("torchaudio", "torch"),
    "torch.onnx.export": ("onnx", "onnxscript"),
    "onnxsim": ("onnxsim", "onnx"),
    "onnxslim": ("onnxslim", "onnx"),
    "onnxoptimizer": ("onnxoptimizer", "onnx"),
    "onnxconverter_common": ("onnxconverter-common", "onnx"),
    "skl2onnx": ("skl2onnx", "scikit-learn"),
    "tf2onnx": ("tf2onnx",),
    "onnx_graphsurgeon": ("onnx-graphsurgeon",),
    "onnxruntime_extensions": ("onnxruntime-extensions",),
    "onnxscript": ("onnxscript",),
    "onnx": ("onnx",),
    "onnx_ir": ("onnx-ir",),
    "tvm_ffi": ("apache-tvm-ffi",),
    "tvm.relax.frontend.onnx": ("onnx",),
    "tvm.relax.frontend.torch": ("torch",),
    "tvm.testing": ("pytest",),
    "onnxruntime.quantization": ("onnx",),
    "torch.testing._internal": ("expecttest",),
    "transformers": ("transformers",),
    "torchao": ("torchao", "torch"),
    "executorch": ("executorch",),
    "timm": ("timm",),
    "diffusers": ("diffusers",),
    "optimum": ("optimum",),
    "accelerate": ("accelerate",),
    "tokenizers": ("tokenizers",),
    "safetensors": ("safetensors",),
    "huggingface_hub": ("huggingface-hub",),
    "coremltools": ("coremltools",),
    "openvino": ("openvino",),
    "tensorflow": ("tensorflow",),
    "keras": ("keras",),
    "jax": ("jax",),
    "flax": ("flax",),
    "xgboost": ("xgboost",),
    "lightgbm": ("lightgbm",),
    "numba": ("numba",),
    "einops": ("einops",),
    "sklearn": ("scikit-learn",),
    "scipy": ("scipy",),
    "pandas": ("pandas",),
    "pyarrow": ("pyarrow",),
    "sympy": ("sympy",),
    "ml_dtypes": ("ml-dtypes",),
    "google.protobuf": ("protobuf",),
    "numpy": ("numpy",),
    "PIL": ("pillow",),
    "cv2": ("opencv-python-headless",),
    "matplotlib": ("matplotlib",),
    "h5py": ("h5py",),
    "cloudpickle": ("cloudpickle",),
    "requests": ("requests",),
    "yaml": ("pyyaml",),
    "tqdm": ("tqdm",),
    "psutil": ("psutil",),
    "packaging": ("packaging",),
    "typing_extensions": ("typing-extensions",),
    "pytest": ("pytest",),
}

PACKAGES = frozenset(name for names in IMPORTS.values() for name in names)

# Imports that a report may leave out, by the name that its code then uses.
CONVENTIONAL = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sp": "import scipy as sp",
    "jnp": "import jax.numpy as jnp",
    "tf": "import tensorflow as tf",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "ort": "import onnxruntime as ort",
    "Path": "from pathlib import Path",
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "from tvm.script import tir as T",
    **{name: f"from tvm import {name}" for name in ("relax", "te", "topi")},
    **{name: f"from onnx import {name}" for name in ("helper", "numpy_helper", "TensorProto")},
}

# Old name -> new name, for pure renames only: the same thing, called in the same way.
RENAMED = {
    "tvm.nd.array": "tvm.runtime.tensor",
    "tvm.nd.empty": "tvm.runtime.empty",
    "tvm.nd.from_dlpack": "tvm.runtime.from_dlpack",
    "tvm.nd.NDArray": "tvm.runtime.Tensor",
    "tvm.runtime.NDArray": "tvm.runtime.Tensor",
    "tvm.runtime.ndarray.array": "tvm.runtime.tensor",
    "tvm.runtime.ndarray.NDArray": "tvm.runtime.Tensor",
    "tvm.tir": "tvm.tirx",
    "tvm.tir.Schedule": "tvm.s_tir.Schedule",
    "tvm.script.tir": "tvm.script.tirx",
    "numpy.NaN": "numpy.nan",
    "numpy.Inf": "numpy.inf",
    "numpy.float_": "numpy.float64",
    "numpy.product": "numpy.prod",
}

# What reports call a package, and builds of it that are tested here by the plain one.
SPELLINGS = {
    "tvm": "apache-tvm",
    "pytorch": "torch",
    "onnx-weekly": "onnx",
    "sklearn": "scikit-learn",
    **dict.fromkeys(("onnx-runtime", "onnxruntime-gpu", "ort"), "onnxruntime"),
}

# conda's name -> the wheel's, or none for a part that conda splits off.
CONDA_NAMES = {
    "pytorch": "torch",
    "matplotlib-base": "matplotlib",
    "python-tzdata": "tzdata",
    "python-flatbuffers": "flatbuffers",
    "brotli-python": "brotli",
    **dict.fromkeys(("numpy-base", "mkl-service", "mkl_fft", "mkl_random", "conda"), ""),
}

MODEL_ENDINGS = (".onnx", ".ort", ".pt", ".pt2", ".pth", ".pb", ".safetensors", ".tflite")

# What can run a model -> the errors by which it declines one.
_DECLINES = r"(?i)unsupported|not (yet |currently )?support|only .*support"
BACK_ENDS = {
    "apache-tvm": (
        "^OpNotImplemented",
        _DECLINES,
        "must be a constant|unknown dtype|datatype should be one of|only applies to",
    ),
    "onnxruntime": ("NOT_IMPLEMENTED", "is not a registered function/op", _DECLINES),
}

# Imported by most scripts, and seldom what one is about: a package that the user names comes first.
HELPERS = frozenset({"numpy", "pytest", "packaging", "typing-extensions", "tqdm", "requests"})

# Distributions that people name when they mean another. Never installed.
MISNOMERS = {"tvm": "apache-tvm", "pytorch": "torch"}

# A large ONNX model keeps its weights in a second file, which no script names.
COMPANION_ENDINGS = (".data", "_data")

# A release takes gigabytes, so a search covers only the last few series and samples them sparingly.
HEAVY = frozenset({"torch"})
HEAVY_SERIES = 8

# A fresh process takes seconds to import these, so the grid reruns their transitions only once.
SLOW_TO_IMPORT = frozenset({"torch", "apache-tvm"})

# PyTorch's own index answers 403 for a package that it lacks.
TORCH_INDEX_HOST = "download.pytorch.org"

# Package -> the name of its nightly builds, and their index unless that is the default one.
NIGHTLIES = {
    "onnx": ("onnx-weekly", ""),
    "onnxruntime": (
        "onnxruntime",
        "https://aiinfra.pkgs.visualstudio.com/PublicPackages/_packaging/ORT-Nightly/pypi/simple",
    ),
    "torch": ("torch", f"https://{TORCH_INDEX_HOST}/whl/nightly/cpu"),
}

# Held at one release throughout a search of any other package.
HELD = ("torch", "apache-tvm")

# An unpinned package follows the date of its pinned partner: onnx writes what onnxruntime reads.
PARTNERS = {"onnx": "onnxruntime", "onnxruntime": "onnx"}

# Packages -> the earliest date at which they are resolved, unless pinned. These only run the tests,
# and one as old as some pin may not run on today's Python. This is the day of pytest 8.3.5.
NOT_BEFORE = dict.fromkeys(
    ("pytest", "pytest-*", "hypothesis"), datetime(2025, 3, 2, tzinfo=UTC).timestamp()
)

# Package -> what it imports itself as it loads, so that scripts with and without it fork alike.
LOADS_ITSELF = {"torch": ("numpy",)}

# A script that uses the key imports these lazily, at seconds a time, so a fork server does it once.
WARM_IMPORTS = {"torch.export": ("torch._dynamo", "torch.export._trace")}

# Set for every run: no GPU, no telemetry, and one thread, which is what makes forking safe.
RUN_VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TVM_NUM_THREADS": "1",
    # glibc fills new memory with a pattern, so a bug that reads it unwritten shows in every run.
    "MALLOC_PERTURB_": "165",
    # Beside torch 2.9 and older, `import tvm` compiles a faster path for DLPack, or fails to and
    # tries again in every run. This spares tvm_ffi's attempt; tvm.relax makes its own regardless.
    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",
}

# Those of them that take time and memory, and so are not set for a repro that is measured.
COSTLY = frozenset({"MALLOC_PERTURB_"})

# Those of them that a visitor of the site is to set too, each with the package that it is for.
TELLING_VARIABLES = {"MALLOC_PERTURB_": "", "ORT_DISABLE_TELEMETRY": "onnxruntime"}

# Each names a folder that outlives a run, for what a package would compile in every scratch HOME.
LASTING_FOLDERS = ("TVM_FFI_CACHE_DIR",)

# A failure in one of these functions is for want of a GPU.
GPU_FRAMES = frozenset(
    {("torch/cuda/__init__.py", "_lazy_init"), ("torch/xpu/__init__.py", "_lazy_init")}
)

# These words only suggest that.
GPU_ERRORS = (
    r"(?i)no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|no CUDA-capable|CUDA driver"
    r"|libcuda\.so|CUDA (is )?(not |un)available|(requires?|needs?) (a )?(CUDA|GPU)|no GPU"
    r"|Device API \w+ is not enabled|target\.build\.(cuda|rocm|vulkan|opencl)"
    r"|CUDAExecutionProvider|not linked with support for|nvcc|Cannot find CUDA|cuda_?module"
)


# TVMScript evaluates each expression under this file name. Its error then says where that stood.
PARSED_FILE = "<ast>"
POINTS_AT_SCRIPT = r"--> (?!<site-packages>)"

# Package -> its repository, for the link that compares two releases.
REPOSITORIES = {
    "apache-tvm": "https://github.com/apache/tvm",
    "apache-tvm-ffi": "https://github.com/apache/tvm-ffi",
    "torch": "https://github.com/pytorch/pytorch",
    "onnx": "https://github.com/onnx/onnx",
    "onnxruntime": "https://github.com/microsoft/onnxruntime",
    "onnxscript": "https://github.com/microsoft/onnxscript",
    "numpy": "https://github.com/numpy/numpy",
}

# A release's tag is `v` and its version. These packages spell a candidate `v0.26.0.rc0`.
DOTTED_CANDIDATE_TAGS = frozenset({"apache-tvm"})
