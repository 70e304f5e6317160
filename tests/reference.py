"""Writes the API pages, docs/reference/api*.md, from the source: `python -m tests.reference`.

It reads the source as text, so that compiled classes read like the rest.
"""

import ast
import functools
import importlib
import re
import textwrap
from pathlib import Path

import attrs

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs/reference"
WIDTH = 100

# What most apps use, in the order that they meet it.
FIRST = {
    "streamfold_io.sync": "stream_object stream_reply Stream",
    "streamfold.call": "ReplyKeywords ObjectKeywords",
    "streamfold": "Partial Item Reply TextDelta Tool ToolCall ToolOutput Message Options "
    "StreamfoldError",
    "streamfold_io.testing": "ScriptedModel",
}
# The other names, by the module that defines them. The first pattern that fits takes the name.
SECTIONS = {
    "For apps: streams": r"streamfold_io\.(sync|asyncio|trio|_driver)",
    "For apps: events": r"streamfold\.(_events|_deltas|_reading\.partial\._snapshot)",
    "For apps: replies": r"streamfold\.(_reply|_storage)",
    "For apps: errors and limits": r"streamfold\.(_errors|_base\.(error_kinds|limits))",
    "For apps: models and messages": r"streamfold\.(prompt|_requests\.(_model|_retries|_timeouts))",
    "For apps: tests": r"streamfold_io\.testing\._scripted",
    "For servers": r"streamfold\.(writers|_clients)|streamfold_io\.(asgi|resumable|_serving)",
    "For adapters": r"streamfold_io|streamfold\."
    r"(call|pacing|_requests|_reading\.(replies|objects)|_base\.(machine|provider_errors|secrets))",
    "For parsing on your own": r"streamfold\.(_reading\.(partial|framing)|_base\.json)",
    "For extensions: schemas": r"streamfold\.(schema|_base\.(subset|plain))",
    "For extensions: dialects": r"streamfold\.(dialects|builder)",
}
MODULES = [
    "streamfold",
    "streamfold.call",
    "streamfold.pacing",
    "streamfold.schema",
    "streamfold.dialects",
    "streamfold.builder",
    "streamfold.prompt",
    "streamfold.writers",
    "streamfold_io.sync",
    "streamfold_io.asyncio",
    "streamfold_io.trio",
    "streamfold_io.transport",
    "streamfold_io.asgi",
    "streamfold_io.resumable",
    "streamfold_io.testing",
]
MADE_INSIDE = r"\b(Outbox|Container|Sink|Shared|Hooks|Relay|_[A-Z]\w+)\b"
# Each page's title, and the start of the titles of its sections.
PAGES = {
    "api.md": ("apps", ("Start here", "For apps")),
    "api-servers.md": ("servers", ("For servers",)),
    "api-adapters.md": ("adapters", ("For adapters", "For parsing")),
    "api-extensions.md": ("extensions", ("For extensions",)),
}
INTRODUCTION = """\
# API for {audience}

A name imports from `streamfold`, unless its heading names another module. `streamfold_io.trio` has
the same names as `streamfold_io.asyncio`. [Stability](stability.md) says which names may change.
The other pages are for {others}.

This page is generated from the source by `python -m tests.reference`.
"""


def path_of(module):
    base = ROOT / ("adapters" if module.startswith("streamfold_io") else "src")
    path = base.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@functools.cache
def body_of(module):
    """The module's statements, with those under an `if` in line."""
    tree = ast.parse(path_of(module).read_text(encoding="utf-8"))
    nested = [node.body + node.orelse if isinstance(node, ast.If) else [node] for node in tree.body]
    return [each for statements in nested for each in statements]


def name_of(node):
    match node:
        case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]):
            return name
    return getattr(node, "name", None)


def find(module, name):
    """The module that defines a name, or `None` if it is another project's."""
    if any(name_of(node) == name for node in body_of(module)):
        return module
    for node in body_of(module):
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            package = module.split(".") + ["__init__"] * (path_of(module).name == "__init__.py")
            steps = [*(package[: -node.level] if node.level else []), node.module]
            source = ".".join(filter(None, steps))
            return find(source, name) if source.startswith("streamfold") else None
    return None


def exports(module):
    (listed,) = [node.value for node in body_of(module) if name_of(node) == "__all__"]
    return sorted(ast.literal_eval(listed), key=str.isupper)


def is_overload_of(name, node):
    return name_of(node) == name and "overload" in map(source, getattr(node, "decorator_list", []))


def documented(body):
    """Each named statement with its docstring. A function notes its overloads."""
    found = {}
    for node, following in zip(body, [*body[1:], None], strict=True):
        match node, following:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef(), _:
                found[node.name] = node, ast.get_docstring(node) or ""
                node.overloads = [each for each in body if is_overload_of(node.name, each)]
            case _, ast.Expr(ast.Constant(str(text))) if name_of(node):
                found[name_of(node)] = node, text
            case _ if name_of(node):
                found[name_of(node)] = node, ""
    return found


def paragraphs(doc):
    return [" ".join(paragraph.split()) for paragraph in doc.split("\n\n") if paragraph]


def source(node):
    return ast.unparse(node).replace("'", '"')


def signature(node, indent=""):
    if getattr(node, "overloads", None) and node not in node.overloads:
        # A second overload of a function only takes schemas that have no static type.
        shown = node.overloads if node.name == "result" else node.overloads[:1]
        return [line for each in shown for line in signature(each, indent)]
    decorators = [source(each) for each in node.decorator_list]
    returns = f" -> {source(node.returns)}" if node.returns else ""
    if any(each.endswith("property") for each in decorators):
        return [f"{indent}{node.name}: {source(node.returns)}"]
    arguments = re.sub(r"(?<=[\w\]\"])=", " = ", source(node.args))
    start = f"{indent}{'async ' * isinstance(node, ast.AsyncFunctionDef)}def {node.name}("
    marks = [f"{indent}@{each}" for each in decorators if each in ("classmethod", "staticmethod")]
    if len(line := f"{start}{arguments}){returns}") <= WIDTH:
        return [*marks, line]
    # A line may break only between two arguments.
    glued = re.sub(r"(?<!,) |(?<=,) (?!\*|\w+:)", "\0", arguments)
    inner = textwrap.wrap(
        glued, WIDTH, initial_indent=indent + "    ", subsequent_indent=indent + "    "
    )
    return [*marks, start, *[line.replace("\0", " ") for line in inner], f"{indent}){returns}"]


def default_of(node):
    value = getattr(node, "value", None)
    if isinstance(value, ast.Call) and source(value.func).endswith(("field", "Factory")):
        given = {keyword.arg: keyword.value for keyword in value.keywords}
        is_made = "factory" in given or source(value.func).endswith("Factory")
        return (
            " = ..." if is_made else f" = {source(given['default'])}" if "default" in given else ""
        )
    if isinstance(value, ast.Call) and [source(each) for each in value.args] == [
        f'"{name_of(node)}"'
    ]:
        return ""  # It reads the attribute of that name from another object.
    if isinstance(value, ast.Call) and source(value.func).startswith("_"):
        # A private maker of fields takes the default first, or else takes its elements.
        is_tuple = source(node.annotation).startswith("tuple")
        default = ast.Tuple(value.args) if is_tuple else next(iter(value.args), None)
        return f" = {source(default)}" if default and "*" not in source(default) else " = ..."
    return "" if value is None else f" = {source(value)}" if len(source(value)) < 60 else " = ..."


def assignment(node, indent=""):
    annotation = source(node.annotation) if isinstance(node, ast.AnnAssign) else ""
    if annotation == "TypeAlias":
        return textwrap.wrap(
            f"{name_of(node)} = {source(node.value)}", WIDTH, subsequent_indent="    "
        )
    if annotation.startswith("ClassVar[Literal") or not annotation:
        return [f"{indent}{name_of(node)}{default_of(node)}"]
    return [f"{indent}{name_of(node)}: {annotation}{default_of(node)}"]


def members_and_bases(module, node, public):
    """A class's members, with those of its private bases, and its other bases."""
    members, bases = {}, []
    for base in node.bases:
        name = source(base).partition("[")[0]
        home = find(module, name) if name.isidentifier() else None
        if home is None or (home, name) in public:
            bases.append(source(base))
        else:
            inherited, above = members_and_bases(home, documented(body_of(home))[name][0], public)
            members |= inherited
            # The base's own argument stands for its type variable.
            argument = source(base).partition("[")[2]
            bases += [each.replace("EventT]", argument or "EventT]") for each in above]
    return members | documented(node.body), bases


def constructor(cls):
    """How to call an attrs class whose list of fields would not show that some are keywords."""
    fields = [field for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []
    shown = {False: [], True: []}
    for field in fields:
        shown[field.kw_only].append(field.alias + "=..." * (field.default is not attrs.NOTHING))
    if not shown[True]:
        return []
    call = f"def __init__({', '.join(['self', *shown[False], '*', *shown[True]])})"
    return textwrap.wrap(call, WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)


def class_lines(module, node, public):
    members, bases = members_and_bases(module, node, public)
    lines = [f"class {node.name}" + (f"({', '.join(bases)}):" if bases else ":")]
    lines += constructor(getattr(importlib.import_module(module), node.name))
    for name, (member, doc) in sorted(members.items(), key=lambda pair: pair[0] != "__init__"):
        if name.startswith("_") and name != "__init__":
            continue
        is_function = isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef)
        if name == "__init__" and re.search(MADE_INSIDE, source(member.args)):
            continue  # Only streamfold makes these.
        lines += (signature if is_function else assignment)(member, "    ")
        for paragraph in paragraphs(doc)[:1]:
            pad = "        "
            lines += textwrap.wrap(
                paragraph, WIDTH, initial_indent=f"{pad}# ", subsequent_indent=f"{pad}# "
            )
    return lines if len(lines) > 1 else [lines[0].replace(":", ": ...", 1)]


def bound_method(module, node):
    """The method behind `name = instance.method`, which is how the async adapters share theirs."""
    match node.value:
        case ast.Attribute(ast.Name(instance), attribute) if instance.startswith("_"):
            cls = source(documented(body_of(module))[instance][0].value.func)
            return documented(documented(body_of(find(module, cls)))[cls][0].body)[attribute][0]
    return None


def spelled_out(module, line, public):
    """A private alias, such as that of a `Literal`, is replaced by what it stands for."""

    def meaning(word):
        home = find(module, word[0])
        node = documented(body_of(home))[word[0]][0] if home else None
        is_alias = isinstance(node, ast.AnnAssign) and source(node.annotation) == "TypeAlias"
        if (home, word[0]) in public or not is_alias:
            return word[0]
        return spelled_out(home, source(node.value), public)

    return re.sub(r"(?<![\w.\"])_?[A-Z][a-z]\w+", meaning, line)


def entry(module, name, public):
    node, doc = documented(body_of(module))[name]
    if not doc:
        raise ValueError(f"{module}.{name} is public, and has no docstring")
    if isinstance(node, ast.ClassDef):
        lines = class_lines(module, node, public)
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        lines = signature(node)
    elif method := bound_method(module, node):
        lines = [line.replace("self, ", "") for line in signature(method)]
    else:
        lines = assignment(node)
    shown = [paragraph for paragraph in paragraphs(doc)[:2] if not paragraph.endswith(":")]
    prose = "\n\n".join(textwrap.fill(paragraph, WIDTH) for paragraph in shown)
    code = "\n".join(line if "# " in line else spelled_out(module, line, public) for line in lines)
    exporter = public[module, name]
    title = name if exporter == "streamfold" else f"{exporter}.{name}"
    return f"### `{title}`\n\n{prose}\n\n```pyi\n{code}\n```\n"


def section_of(home):
    return next(title for title, start in SECTIONS.items() if re.match(rf"({start})\b", home))


def public_names():
    """For each name and the module that defines it, the first module that exports it."""
    found = {}
    for module in MODULES:
        for name in exports(module):
            found.setdefault((find(module, name), name), module)
    return found


def names_by_section(public):
    first = [(find(module, name), name) for module in FIRST for name in FIRST[module].split()]
    sections = {"Start here": first, **{title: [] for title in SECTIONS}}
    for home, name in public:
        if (home, name) not in first:
            sections[section_of(home)].append((home, name))
    return sections


def page(file_name):
    audience, starts = PAGES[file_name]
    others = [f"[{title}]({name})" for name, (title, _) in PAGES.items() if name != file_name]
    public = public_names()
    sections = {
        title.removeprefix(f"For {audience}: ").capitalize(): names
        for title, names in names_by_section(public).items()
        if title.startswith(starts)
    }
    pieces = [INTRODUCTION.format(audience=audience, others=", ".join(others))]
    if len(sections) > 1:
        links = [f"- [{title}](#{title.lower().replace(' ', '-')})\n" for title in sections]
        pieces.append("".join(links))
    for title, names in sections.items():
        pieces += [f"## {title}\n", *[entry(home, name, public) for home, name in names]]
    return "\n".join(pieces)


if __name__ == "__main__":
    for file_name in PAGES:
        (FOLDER / file_name).write_text(page(file_name), encoding="utf-8")
