"""One call to a model, as a machine that says what to do next and does no IO."""

from ._attempt import Ask as Ask
from ._attempt import Close as Close
from ._attempt import Read as Read
from ._attempt import Send as Send
from ._attempt import Sleep as Sleep
from ._call import Call as Call
from ._call import CallState as CallState
from ._call import Deliver as Deliver
from ._call import Step as Step
from ._plan import AsyncCustomModel as AsyncCustomModel
from ._plan import CustomModel as CustomModel
from ._plan import ObjectKeywords as ObjectKeywords
from ._plan import Piece as Piece
from ._plan import ReplyKeywords as ReplyKeywords
