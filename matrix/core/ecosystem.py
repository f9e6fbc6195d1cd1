"""Facts about torch, TVM and related packages, as data. All other code works on any wheel."""

from collections.abc import Container
from datetime import UTC, datetime

# Import -> the distributions that it needs. A script with no header is bisected on the first entry
# that it matches, so the top of the stack comes first. The distribution named `tvm` is unrelated to
# TVM.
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
    "pywt": ("pywavelets",),
    "skimage": ("scikit-image",),
    "sklearn": ("scikit-learn",),
    **{name: (name,) for name in ("statsmodels", "seaborn", "astropy", "xarray", "dask", "polars")},
    **{name: (name,) for name in ("duckdb", "shapely", "networkx", "fastapi", "flask", "django")},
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
    **{name: (name,) for name in ("pydantic", "sqlalchemy", "typer", "click", "rich", "jinja2")},
    **{
        name: (name,)
        for name in ("httpx", "urllib3", "attrs", "openpyxl", "lxml", "mpmath", "pytz")
    },
    **{name: (name,) for name in ("tzdata", "numexpr", "joblib", "flatbuffers", "setuptools")},
    "attr": ("attrs",),
    "pkg_resources": ("setuptools",),
    "dateutil": ("python-dateutil",),
    "bs4": ("beautifulsoup4",),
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

# Conventional alias -> the import that defines it, which a bug report may leave out. Any other name
# is looked up in the packages themselves.
CONVENTIONAL = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sp": "import scipy as sp",
    "pa": "import pyarrow as pa",
    "pl": "import polars as pl",
    "xr": "import xarray as xr",
    "nx": "import networkx as nx",
    "plt": "import matplotlib.pyplot as plt",
    "jnp": "import jax.numpy as jnp",
    "tf": "import tensorflow as tf",
    "F": "import torch.nn.functional as F",
    "ort": "import onnxruntime as ort",
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "from tvm.script import tir as T",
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

# A name used in bug reports, or a variant build -> the distribution that we test instead.
SPELLINGS = {
    "tvm": "apache-tvm",
    "pytorch": "torch",
    "onnx-weekly": "onnx",
    "sklearn": "scikit-learn",
    **dict.fromkeys(("onnx-runtime", "onnxruntime-gpu", "ort"), "onnxruntime"),
}

# conda's name -> the wheel's name, or "" for a conda package that has no wheel of its own.
CONDA_NAMES = {
    "pytorch": "torch",
    "matplotlib-base": "matplotlib",
    "python-tzdata": "tzdata",
    "python-flatbuffers": "flatbuffers",
    "brotli-python": "brotli",
    "msgpack-python": "msgpack",
    "pyarrow-core": "pyarrow",
    **dict.fromkeys(("numpy-base", "mkl-service", "mkl_fft", "mkl_random", "conda"), ""),
}

NO_EDITABLE_BUILDS = frozenset({"mesonpy"})
"""Build back ends whose editable installs compile on import, with tools that are gone by then."""

MODEL_ENDINGS = (".onnx", ".ort", ".pt", ".pt2", ".pth", ".pb", ".safetensors", ".tflite")

# Package -> the file in repros/suites/ that runs a model on it.
BACK_ENDS = {
    "apache-tvm": "_tvm.py",
    "onnxruntime": "_ort.py",
    "openvino": "_openvino.py",
    "iree-base-compiler": "_iree.py",
}

# Package -> the name that people know it by.
DISPLAY_NAMES = {
    "apache-tvm": "TVM",
    "onnx": "ONNX",
    "openvino": "OpenVINO",
    "iree-base-compiler": "IREE",
}

# The words in which any back end may decline a model.
UNSUPPORTED = r"(?i)unsupported|not (yet |currently )?support|only .*support"

# Most scripts import these but are seldom about them, so a package that the user names is
# preferred.
HELPERS = frozenset({"numpy", "pytest", "packaging", "typing-extensions", "tqdm", "requests"})

# Wrong distribution name -> the one that people mean. The wrong one is never installed.
MISNOMERS = {"tvm": "apache-tvm", "pytorch": "torch"}

# A large ONNX model keeps its weights in a second file, which no script names.
COMPANION_ENDINGS = (".data", "_data")

# A release takes gigabytes, so a search covers only the last few series and samples them sparingly.
HEAVY = frozenset({"torch"})
HEAVY_SERIES = 8

# These take seconds to import, so the grid reruns their transitions only once. Each has the seconds
# that it adds to a run on average, for the progress bar.
SLOW_TO_IMPORT = {"torch": 2.0, "apache-tvm": 0.7}

# PyTorch's own index answers 403 for a package that it lacks.
TORCH_INDEX_HOST = "download.pytorch.org"

# Package -> (its nightly distribution's name, the nightly index or "" for the default index).
NIGHTLIES = {
    "onnx": ("onnx-weekly", ""),
    "onnxruntime": (
        "onnxruntime",
        "https://aiinfra.pkgs.visualstudio.com/PublicPackages/_packaging/ORT-Nightly/pypi/simple",
    ),
    "torch": ("torch", f"https://{TORCH_INDEX_HOST}/whl/nightly/cpu"),
}

# These stay at one release while any other package is bisected.
HELD = ("torch", "apache-tvm")

# An unpinned package follows the date of its pinned partner: onnx writes what onnxruntime reads.
PARTNERS = {"onnx": "onnxruntime", "onnxruntime": "onnx", "iree-base-runtime": "iree-base-compiler"}

# Package pattern -> the earliest date at which it is resolved, unless pinned. These packages only
# run the tests, and a release as old as some pin may not run on today's Python. The date is that of
# pytest 8.3.5.
NOT_BEFORE = dict.fromkeys(
    ("pytest", "pytest-*", "hypothesis"), datetime(2025, 3, 2, tzinfo=UTC).timestamp()
)

# Package -> the modules that it imports while loading. Scripts can share a fork server whether or
# not they import these modules themselves.
IMPLICIT_IMPORTS = {"torch": ("numpy",)}

# Module -> the slow imports that it makes lazily. A fork server imports them once, in advance.
WARM_IMPORTS = {"torch.export": ("torch._dynamo", "torch.export._trace")}

# A helper script that an import starts -> the package that it needs. Without that package, the
# helper takes seconds to fail, and the import carries on. A fork server makes it fail at once.
OPTIONAL_HELPERS = {"_build_optional_torch_c_dlpack.py": "setuptools"}

# Set for every run: no GPU, no telemetry, and one thread, which is what makes forking safe.
RUN_VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TVM_NUM_THREADS": "1",
    # glibc fills new memory with a pattern, so a read of uninitialised memory shows in every run.
    "MALLOC_PERTURB_": "165",
    # With torch 2.9 and older, `import tvm` compiles a faster path for DLPack, or fails to and
    # tries again in every run. This skips tvm_ffi's attempt; tvm.relax makes its own regardless.
    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",
}

# Package -> more variables for the runs that have it. Older releases of this one obey only `CI`.
VARIABLES_WITH = {"openvino-telemetry": {"CI": "true"}}

# The RUN_VARIABLES that cost time and memory, and so are not set for a measured repro.
COSTLY = frozenset({"MALLOC_PERTURB_"})

# The RUN_VARIABLES that we tell others to set -> the package concerned, or "" for all.
_SHOWN_VARIABLES = {
    "OPENVINO_TELEMETRY_OPTOUT": "openvino",
    "MALLOC_PERTURB_": "",
    "ORT_DISABLE_TELEMETRY": "onnxruntime",
}

# These variables point to folders that outlive a run. Without them a package would compile the same
# code again in every run's temporary HOME.
PERSISTENT_CACHE_VARIABLES = ("TVM_FFI_CACHE_DIR",)

# A failure in one of these functions means that a GPU is missing.
GPU_FRAMES = frozenset(
    {("torch/cuda/__init__.py", "_lazy_init"), ("torch/xpu/__init__.py", "_lazy_init")}
)

# These error messages suggest a missing GPU, but do not prove it.
GPU_ERRORS = (
    r"(?i)no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|no CUDA-capable|CUDA driver"
    r"|libcuda\.so|CUDA (is )?(not |un)available|(requires?|needs?) (a )?(CUDA|GPU)|no GPU"
    r"|Device API \w+ is not enabled|target\.build\.(cuda|rocm|vulkan|opencl)"
    r"|CUDAExecutionProvider|not linked with support for|nvcc|Cannot find CUDA|cuda_?module"
)


# TVMScript evaluates each expression under this file name. Its error then gives the real location.
PARSED_FILE = "<ast>"
POINTS_AT_SCRIPT = r"--> (?!<site-packages>)"

# Package -> its repository, for the link that compares two releases.
REPOSITORIES = {
    "apache-tvm": "https://github.com/apache/tvm",
    "apache-tvm-ffi": "https://github.com/apache/tvm-ffi",
    "torch": "https://github.com/pytorch/pytorch",
    "onnx": "https://github.com/onnx/onnx",
    "onnxruntime": "https://github.com/microsoft/onnxruntime",
    "openvino": "https://github.com/openvinotoolkit/openvino",
    "onnxscript": "https://github.com/microsoft/onnxscript",
    "numpy": "https://github.com/numpy/numpy",
}

# A release's tag is `v` and its version. These packages spell a candidate `v0.26.0.rc0`.
DOTTED_CANDIDATE_TAGS = frozenset({"apache-tvm"})

# These packages' tags have no `v`.
BARE_TAGS = frozenset({"openvino"})


def shown_variables(packages: Container[str]) -> list[str]:
    """Return, as NAME=VALUE, the variables that a command for others to run should set."""
    return [
        f"{name}={RUN_VARIABLES[name]}"
        for name, package in _SHOWN_VARIABLES.items()
        if not package or package in packages
    ]
