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
    "call/_call.py",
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
]
# mypyc makes attrs classes slower, and nothing in these runs once per token.
COLD = [
    "__init__.py",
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


@functools.cache
def definitions_in(module):
    """The classes and functions of a module, by names such as `Machine.receive_data`."""
    path = Path("src", *module.split(".")).with_suffix(".py")
    found = {}
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            found[node.name] = node
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef):
                found[f"{node.name}.{member.name}"] = member
    return found


def docstring_of(module, name):
    node = definitions_in(module).get(name)
    return (ast.get_docstring(node) or "") if node else ""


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


def keep_docstrings():
    """mypyc drops docstrings, and any signature with a default such as `limits=DEFAULT_LIMITS`.

    `help()` needs both, so they are put where it writes C. pyproject.toml pins mypy for this.
    """
    from mypyc.codegen import emit, emitclass, emitmodule
    from mypyc.codegen.cstring import c_string_initializer
    from mypyc.irbuild.builder import IRBuilder

    def source_of(function):
        return definitions_in(function.decl.module_name).get(function.decl.shortname)

    def of_function(function):
        node = source_of(function)
        if node is None:
            return "NULL"
        parameters = re.sub(r"^(self|cls)\b", r"$\1", parameters_of(node))
        text = f"{node.name}({parameters})\n--\n\n{ast.get_docstring(node) or ''}"
        return c_string_initializer(text.encode())

    def of_class(cls):
        constructor = cls.get_method("__init__")
        node = source_of(constructor) if constructor else None
        parameters = re.sub(r"^self(, )?", "", parameters_of(node)) if node else ""
        text = f"{cls.name}({parameters})\n--\n\n{docstring_of(cls.module_name, cls.name)}"
        return c_string_initializer(text.encode())

    write_properties = emitclass.generate_getseters_table

    def write_documented_properties(cls, table, emitter):
        # An entry runs from the line `{"state",` to `NULL, NULL},`. Those two are doc and closure.
        start = len(emitter.fragments)
        write_properties(cls, table, emitter)
        docstring = ""
        for number, line in enumerate(emitter.fragments[start:], start):
            if opening := re.match(r'\s*\{"(\w+)",', line):
                docstring = docstring_of(cls.module_name, f"{cls.name}.{opening[1]}")
            elif docstring:
                literal = c_string_initializer(docstring.encode())
                emitter.fragments[number] = line.replace("NULL, NULL},", f"{literal}, NULL}},")

    add_attribute = IRBuilder.add_to_non_ext_dict

    def add_documented_attribute(builder, cls, key, value, line):
        # Enums and attrs classes are made at run time, from a dict that has a filler docstring.
        if key == "__doc__":
            nodes = definitions_in(builder.module_name).values()
            node = min(nodes, key=lambda node: abs(node.lineno - line))
            value = builder.load_str(ast.get_docstring(node) or "")
        add_attribute(builder, cls, key, value, line)

    for module in (emit, emitclass, emitmodule):
        module.native_function_doc_initializer = of_function
    emitclass.native_class_doc_initializer = of_class
    emitclass.generate_getseters_table = write_documented_properties
    IRBuilder.add_to_non_ext_dict = add_documented_attribute


def extensions():
    wish = os.environ.get("STREAMFOLD_COMPILE")
    if wish == "0" or not {"bdist_wheel", "build_ext"} & set(sys.argv):
        return []
    if wish != "1" and (sys.implementation.name != "cpython" or not compiles_with([])):
        return []
    from mypyc.build import mypycify

    keep_docstrings()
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
