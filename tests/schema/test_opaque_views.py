"""A view steps into a class that only a user's function knows, as in `fhir.resources`."""

from typing import Annotated, Any

import pydantic
import pytest
from pydantic_core import core_schema

from streamfold import ObjectStream, Partial, Valid


class Period(pydantic.BaseModel):
    start: str


class Name(pydantic.BaseModel):
    family: str
    periods: list[Period] = []


def built_by(schema):
    class NameType:
        @classmethod
        def __get_pydantic_core_schema__(cls, source, handler):
            return schema

    return NameType


build = Name.model_validate
ANY = core_schema.any_schema()
PLAIN = core_schema.no_info_plain_validator_function(build, json_schema_input_schema=ANY)
NAME_TYPES = {
    "wrap": built_by(core_schema.no_info_wrap_validator_function(lambda v, _: build(v), ANY)),
    "before": Annotated[Any, pydantic.BeforeValidator(build)],
    "after": built_by(core_schema.no_info_after_validator_function(build, {"type": "dict"})),
    "plain": Annotated[Name, pydantic.PlainValidator(build)],
    "chain": built_by(core_schema.chain_schema([core_schema.dict_schema(), PLAIN])),
}
START = '{"name": [{"family": "Ng", "periods": [{"start": "May"}, {'
END = '"start": "June"}]}]}'


def view_and_outcome(name_type):
    patient = pydantic.create_model("Patient", name=(list[name_type], ...))
    stream = ObjectStream(patient, dialect="text")
    stream.receive_data(START.encode())
    partial = [event for event in stream.events() if isinstance(event, Partial)][-1]
    stream.receive_data(END.encode())
    stream.receive_eof()
    return partial.view, list(stream.events())[-1]


@pytest.mark.parametrize("name_type", NAME_TYPES.values(), ids=NAME_TYPES)
def test_a_view_has_the_attributes_that_the_value_will_have(name_type):
    view, outcome = view_and_outcome(name_type)
    assert isinstance(outcome, Valid)
    name = view.name[0]
    assert name.family == name["family"] == outcome.value.name[0].family == "Ng"
    assert name.periods[0].start == "May"
    assert name.periods[1].start is None
    assert not hasattr(name, "__array__")


@pytest.mark.parametrize(
    "name_type", [Any, dict[str, Any], Annotated[Name, pydantic.AfterValidator(build)]]
)
def test_a_slip_is_still_an_error_where_the_type_is_known(name_type):
    view, _ = view_and_outcome(name_type)
    with pytest.raises(AttributeError, match="famly"):
        _ = view.name[0].famly
