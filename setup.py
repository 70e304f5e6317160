"""Compiles the hot modules with mypyc. All else about the package is in pyproject.toml.

An editable install stays interpreted. So does any install on a machine with no working C
compiler, or with STREAMFOLD_COMPILE=0. STREAMFOLD_COMPILE=1 makes a missing compiler an error.
"""

import ast
import functools
import os
import re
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
    "call/_answering.py",
    "call/_call.py",
    "call/_clock.py",
    "dialects/*/_fold*.py",
    "dialects/*/_request.py",
    "dialects/_encoding.py",
    "dialects/_fields.py",
    "dialects/_fold*.py",
    "dialects/_merging.py",
    "dialects/_usage.py",
    "dialects/_way_back.py",
    "prompt/_fields.py",
    "prompt/_fit.py",
    "prompt/_messages.py",
    "prompt/_pairing.py",
    "prompt/_past_*.py",
    "prompt/_words.py",
    "writers/*.py",
    "writers/_objects/*.py",
]
# mypyc makes attrs classes slower, and nothing in these runs once per token.
COLD = [
    "__init__.py",
    "_allow_list.py",
    "_faults.py",
    "_internal.py",
    "_pages.py",
    "_posted_options.py",
    "_recap.py",
    "_refusals.py",
    "_stored_turns.py",
    "_turn.py",
    "_values.py",
    "approvals.py",
    "history.py",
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


def definitions_by_c_name(paths):
    """Each class, function and method of the compiled modules, by its name in mypyc's C."""
    from mypyc.namegen import NameGenerator

    modules = {".".join(Path(path).with_suffix("").parts[1:]): path for path in paths}
    c_name = NameGenerator([list(modules)]).private_name
    found = {}
    for module, path in modules.items():
        for node in ast.parse(Path(path).read_text(encoding="utf-8")).body:
            if not isinstance(node, ast.ClassDef | ast.FunctionDef):
                continue
            found[c_name(module, node.name)] = node
            found[path, node.lineno] = node  # An enum has no name in C, only a line.
            for method in methods_of(node):
                found[c_name(module, f"{node.name}.{method.name}")] = method
                found[f"{c_name(module, node.name)}_get_{method.name}"] = method
    return found


def methods_of(node):
    """Without overloads and setters, which share a name with the method that has the docstring."""
    for member in node.body:
        if isinstance(member, ast.FunctionDef):
            decorators = [ast.unparse(each) for each in member.decorator_list]
            if not any(each.endswith(("overload", ".setter")) for each in decorators):
                yield member


def parameters_of(function):
    """As C code may state them: with no annotations, and `...` for a default that is no literal."""

    def shown(default):
        return default if isinstance(default, ast.Constant | None) else ast.Constant(...)

    arguments = ast.parse(ast.unparse(function)).body[0].args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    arguments.defaults = [shown(default) for default in arguments.defaults]
    arguments.kw_defaults = [shown(default) for default in arguments.kw_defaults]
    return ast.unparse(arguments)


def docstring_of(node):
    return ast.get_docstring(node) or ""


def function_doc(node):
    parameters = re.sub(r"^(self|cls)\b", r"$\1", parameters_of(node))
    return f"{node.name}({parameters})\n--\n\n{docstring_of(node)}"


def class_doc(node):
    for method in methods_of(node):
        if method.name == "__init__":
            parameters = re.sub(r"^self(, )?", "", parameters_of(method))
            return f"{node.name}({parameters})\n--\n\n{docstring_of(node)}"
    return docstring_of(node)


# Where mypyc's C has room for a docstring, and what goes there.
C_DOC = r'PyDoc_STR\((?P<doc>NULL|"(?:[^"\\]|\\.)*")\)'
DOC_PLACES = {
    rf"\(PyCFunction\)CPyPy_(?P<name>\w+),\s+[A-Z_| ]+, {C_DOC}": function_doc,
    rf"CPyType_(?P<name>\w+)_template_ = \{{[^}}]*?\.tp_doc = {C_DOC}": class_doc,
    r"\(getter\)(?P<name>\w+),[^}]*?(?P<doc>NULL), NULL\}": docstring_of,
}
ENUM_DOC = re.compile(
    r"CPyStatics\[\d+\](?=; /\* 'mypyc filler docstring' \*/"
    r'.*?CPy_AddTraceback\("(?P<path>[^"]+)", "<module>", (?P<line>\d+))',
    re.DOTALL,
)


def restore_docstrings(c_file, definitions):
    """mypyc drops docstrings, and any signature with a default such as `limits=DEFAULT_LIMITS`.

    `help()` needs both. This relies on the shape of mypyc's C, whose version pyproject.toml pins.
    """
    from mypyc.codegen.cstring import c_string_initializer

    def fill(write, place):
        node = definitions.get(place["name"])
        if node is None:
            return place[0]
        before = place.string[place.start() : place.start("doc")]
        after = place.string[place.end("doc") : place.end()]
        return before + c_string_initializer(write(node).encode()) + after

    def fill_enum(place):
        node = definitions.get((place["path"], int(place["line"])))
        if node is None:
            return place[0]
        return f"PyUnicode_FromString({c_string_initializer(docstring_of(node).encode())})"

    code = c_file.read_text(encoding="utf-8")
    for pattern, write in DOC_PLACES.items():
        code = re.sub(pattern, functools.partial(fill, write), code)
    c_file.write_text(ENUM_DOC.sub(fill_enum, code), encoding="utf-8")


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
    definitions = definitions_by_c_name(modules)
    for source in library.sources:
        restore_docstrings(Path(source), definitions)
    if compiles_with(ON_ALL_CORES):
        library.extra_compile_args = [*library.extra_compile_args, *ON_ALL_CORES]
        library.extra_link_args = ON_ALL_CORES
    return [library, *shims]


setup(
    ext_modules=extensions(),
    options={"build": {"build_base": ".build"}, "build_ext": {"parallel": os.cpu_count()}},
)
