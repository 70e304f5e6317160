"""The machines that write events back into bytes, for a browser or for a vendor's own client."""

from ._faults import ErrorResponse as ErrorResponse
from ._faults import Fault as Fault
from ._faults import HistoryError as HistoryError
from ._formats._format import Ending as Ending
from ._formats._format import ReplyFormat as ReplyFormat
from ._formats._format import Span as Span
from ._history import ClientRequest as ClientRequest
from ._history import read_messages as read_messages
from ._history import read_request as read_request
from ._object import ObjectWriter as ObjectWriter
from ._reply_writer import ReplyWriter as ReplyWriter
from ._tokens import Seal as Seal
from ._values import ApprovalRequest as ApprovalRequest
from ._values import ClientContext as ClientContext
from ._values import CustomEvent as CustomEvent
from ._values import DeclaredTool as DeclaredTool
from ._values import ToolOutput as ToolOutput
from ._writer import Writer as Writer
