import pickle
from pathlib import Path

from streamfold.schema import Subset, rewrite_schema


def test_what_0_2_0_pickled_still_works():
    stored = Path(__file__).with_name("0.2.0.pickle").read_bytes()
    *schemas, subset, rewrite = pickle.loads(stored)
    assert [schema.validate("[1]") for schema in schemas] == [[1], [1], [1]]
    assert {subset} == {Subset(object_root=True, closed_objects=True)}
    assert rewrite_schema({"type": "integer"}, subset) == rewrite
    assert pickle.loads(pickle.dumps(subset)) == subset
