"""What streamfold's other packages use of `schema`, beside its public names."""

from ._arguments import arguments_cursor
from ._json_schema._outline import outline
from ._json_schema._subset_limits import count_optional_and_unions
from ._json_schema._tools import ToolRewriter
from ._positions import Branch

__all__ = ["Branch", "ToolRewriter", "arguments_cursor", "count_optional_and_unions", "outline"]
