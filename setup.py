"""Compiles the hot modules with mypyc. All else about the package is in pyproject.toml.

An editable install stays interpreted. So does any install on a machine with no working C
compiler, or with STREAMFOLD_COMPILE=0. STREAMFOLD_COMPILE=1 makes a missing compiler an error.
"""

import os
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.errors import BaseError, CCompilerError

HOT = [
    "_base/json/encode.py",
    "_base/json/scan.py",
    "_base/json/tags.py",
    "_base/json/text.py",
    "_base/machine.py",
    "_clients/*.py",
    "_deltas.py",
    "_reading/framing/_eventstream.py",
    "_reading/framing/_json.py",
    "_reading/framing/_octets.py",
    "_reading/framing/_sse.py",
    "_reading/objects/*.py",
    "_reading/partial/*.py",
    "_reading/replies/*.py",
    "_storage/json_form.py",
    "builder/*.py",
    "call/_call.py",
    "dialects/*/_fold*.py",
    "dialects/_fields.py",
    "dialects/_fold*.py",
    "dialects/_merging.py",
    "dialects/_usage.py",
    "prompt/_fields.py",
    "prompt/_messages.py",
    "writers/*.py",
]
# mypyc makes attrs classes slower, and nothing in these runs once per token.
COLD = [
    "__init__.py",
    "_browser.py",
    "_faults.py",
    "_internal.py",
    "_settings.py",
    "_values.py",
    "requests.py",
    "tokens.py",
]


# mypyc writes one C file of about 10 MB. With this flag, GCC optimises it on every core.
ON_ALL_CORES = ["-flto=auto"]


def compiles_with(flags):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        probe = Extension("probe", [str(source)], extra_compile_args=flags, extra_link_args=flags)
        distribution = Distribution({"ext_modules": [probe]})
        command = distribution.get_command_obj("build_ext")
        command.build_lib = command.build_temp = folder
        try:
            distribution.run_command("build_ext")
        except (BaseError, CCompilerError):
            return False
    return True


def extensions():
    wish = os.environ.get("STREAMFOLD_COMPILE")
    if wish == "0" or not {"bdist_wheel", "build_ext"} & set(sys.argv):
        return []
    if wish != "1" and (sys.implementation.name != "cpython" or not compiles_with([])):
        return []
    from mypyc.build import mypycify

    found = [path for pattern in HOT for path in Path("src/streamfold").glob(pattern)]
    modules = sorted(str(path) for path in found if path.name not in COLD)
    # The build has none of the optional libraries, and CI type-checks with all of them.
    flags = ["--follow-imports=silent", "--ignore-missing-imports", "--cache-dir=.build/mypy"]
    library, *shims = mypycify(
        [*flags, *modules], group_name="streamfold._hot", target_dir=".build/c", debug_level="0"
    )
    if compiles_with(ON_ALL_CORES):
        library.extra_compile_args = [*library.extra_compile_args, *ON_ALL_CORES]
        library.extra_link_args = ON_ALL_CORES
    return [library, *shims]


setup(
    ext_modules=extensions(),
    options={"build": {"build_base": ".build"}, "build_ext": {"parallel": os.cpu_count()}},
)
