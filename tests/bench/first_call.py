"""Run in a fresh process: prints the CPU seconds of the first object that one schema validates."""

import sys
import time

from streamfold import ObjectStream

from . import documents, ours
from .schemas import TABLE_SCHEMAS, as_plain
from .timing import Contender, check


def whole_object(name, document):
    def run():
        stream = ObjectStream(TABLE_SCHEMAS[name], dialect="text")
        return ours.last_event(stream, [document.text.encode()]).value

    return Contender(name, run, document.value, as_plain)


if __name__ == "__main__":
    contender = whole_object(sys.argv[1], documents.records(300, int(sys.argv[2])))
    start = time.process_time()
    result = contender.run()
    print(time.process_time() - start)
    check(contender, result)
