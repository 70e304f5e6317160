"""What a model said, as a list of `Said`, which every dialect can write as its payloads."""

import attrs
from hypothesis import strategies as st

from .dialects import DIALECTS


@attrs.frozen
class Said:
    kind: str
    """`text`, `reasoning` or `call`."""
    pieces: tuple[str, ...]
    signature: str | None = None

    @property
    def text(self):
        return "".join(self.pieces)


SIGNED = [
    Said("reasoning", (), "c2lnLW9ubHk="),
    Said("reasoning", ("It may ", "snow."), "c2lnLXRob3VnaHQ="),
    Said("text", ("Let me ", "look. \u2744")),
    Said("call", ('{"city"', ':"Oslo"}')),
]


def payloads(dialect, script):
    return list(DIALECTS[dialect].write_script(script))


_pieces = st.lists(st.text('ab "\\\n\u2744', max_size=3), max_size=3).map(tuple)
_signatures = st.none() | st.text("xyz", min_size=4, max_size=4)
_arguments = st.sampled_from([("{}",), ('{"a"', ":[1,", "2]}"), ('{"a":"b"}',)])
scripts = st.lists(
    st.builds(Said, st.sampled_from(["text", "reasoning"]), _pieces, _signatures)
    | st.builds(Said, st.just("call"), _arguments, _signatures),
    max_size=5,
)
