"""`--schema`, and how validated values print."""

import json
import sys
from decimal import Decimal

import pytest

from streamfold_io.cli._json import dump
from tests.support import wire

SCHEMA = json.dumps({"properties": {"é": {"type": "integer"}}}, indent=2, ensure_ascii=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(read, tmp_path, encoding):
    path = tmp_path / "schema.json"
    path.write_text(f"\n{SCHEMA}\n\n", encoding, newline="\r\n")
    assert read(wire.chat('{"é": 1}'), "--schema", path).out == '{"é":1}\n'
    assert read(wire.chat('{"é": "1"}'), "--schema", path).status == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"type": "object",\n}', "line"),
        (b"", "is empty"),
        (SCHEMA.encode("cp1252"), "is not UTF-8"),
        (b"[]", "one JSON object"),
        (b'{"type": "text"}', "bad JSON Schema: type"),
        (b'{"name": "n", "schema": {"type": "object"}}', "wraps its JSON Schema in 'schema'"),
    ],
)
def test_a_bad_file(read, tmp_path, content, cause):
    path = tmp_path / "schema.json"
    path.write_bytes(content)
    result = read(wire.chat("{}"), "--schema", path)
    assert (result.status, result.out) == (2, "")
    assert str(path) in result.err
    assert cause in result.err


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.json", "neither a file"),
        ("models.py:Recipe", "package.module:Type"),
        ("no_such_module:Recipe", "No module named 'no_such_module'"),
        ("tests.cli.shapes:Nope", "has no attribute 'Nope'"),
        ("json:loads", "json:loads: "),
    ],
)
def test_a_bad_name(read, name, cause):
    result = read(wire.chat("{}"), "--schema", name)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_a_module_in_the_current_directory(read, tmp_path, monkeypatch):
    (tmp_path / "local_shapes.py").write_text("print('noise')\nNumbers = list[int]\n")
    monkeypatch.chdir(tmp_path)
    search_path = sys.path.copy()
    result = read(wire.chat("[1, 2]"), "--schema", "local_shapes:Numbers")
    del sys.modules["local_shapes"]
    assert (result.out, result.err) == ("[1,2]\n", "noise\n")
    assert sys.path == search_path


def test_a_file_needs_the_extra(read, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema_rs", None)
    (tmp_path / "schema.json").write_text("{}")
    result = read(wire.chat("{}"), "--schema", tmp_path / "schema.json")
    assert result.status == 2
    assert "pip install 'streamfold[cli]'" in result.err


def test_a_validated_value_prints_faithfully(read):
    members = (
        '"total":12345678901234567890.1234567890100,"due":"2025-02-03",'
        '"sent":"2025-02-03T04:05:06.000007+05:30","id":"00000000-0000-4000-8000-000000000001",'
        '"colour":"red","_secret":1'
    )
    result = read(wire.chat(f'{{{members},"unknown":1}}'), "-s", "tests.cli.shapes:Invoice")
    assert result.out == f'{{{members},"note":"none"}}\n'


LINK = '{"unitPrice":1.10,"url":"http://localhost/a","Password":"p","tags":["t"],"more":1}'


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("Links", LINK),
        ("Spans", '{"unitPrice":1.10,"length":"P1D"}'),
        ("Days", '{"2025-01-02":[3]}'),
        ("Privates", '{"_secret":1,"place":"a/b"}'),
    ],
)
def test_each_librarys_values_print_faithfully(read, name, member):
    arguments = [wire.chat(f"[{member}]"), "-s", f"tests.cli.libraries:{name}"]
    assert read(*arguments).out == f"[{member}]\n"
    assert read(*arguments, "--watch=*").out == f"{member}\n"
    assert f'"value":{member}' in read(*arguments, "--watch=*", "--events").out


def test_numbers_that_json_lacks():
    assert dump([float("inf"), Decimal("NaN"), Decimal("1e400")]) == '["Infinity","NaN",1E+400]'


NUMBERS = "[12345678901234567.89,1.10,1e3,-0.0,0.00000001,2]"


@pytest.mark.parametrize("schema", ["typing:Any", "numbers.json"])
def test_plain_json_keeps_its_digits(read, tmp_path, monkeypatch, schema):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numbers.json").write_text('{"items": {"type": "number"}}')
    assert read(wire.chat(*NUMBERS), "-s", schema).out == f"{NUMBERS}\n"
    assert read(wire.chat(*NUMBERS), "-s", schema, "--watch=*").out.split() == NUMBERS[1:-1].split(
        ","
    )


@pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
def test_a_written_object_keeps_its_digits(read, format):
    result = read(wire.chat(f'{{"a":{NUMBERS}}}'), "-s", "typing:Any", "--to", format)
    assert result.status == 0
    assert "[12345678901234567.89,1.10," in result.out


def test_a_calls_arguments_keep_their_digits(read):
    call = wire.sse(wire.call_chunk(f'{{"a":{NUMBERS}}}', "pay", index=0))
    assert NUMBERS in read(call + wire.chat(finish="tool_calls")).out


def test_fail_fast_works_with_a_file(read, tmp_path):
    (tmp_path / "schema.json").write_text('{"items": {"type": "number"}}')
    cut = wire.sse(wire.chunk({"content": '[1, "two", 3'}))
    assert read(cut, "-s", tmp_path / "schema.json").status == 4
    assert read(cut, "-s", tmp_path / "schema.json", "--fail-fast").status == 3
