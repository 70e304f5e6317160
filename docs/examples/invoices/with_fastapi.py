"""MODEL=ollama:qwen3 uvicorn docs.examples.invoices.with_fastapi:app"""

import os
from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from streamfold import ObjectWriter
from streamfold_io.asgi import StreamResponse
from streamfold_io.asyncio import stream_object

from .advice import advise
from .invoice import Invoice

HERE = Path(__file__).parent
app = FastAPI()
app.mount("/static", StaticFiles(directory=HERE / "../live_form/page"))


@app.get("/")
def page() -> FileResponse:
    return FileResponse(HERE / "index.html")


@app.post("/invoice")
async def invoice(text: Annotated[str, Body(embed=True)]) -> StreamResponse:
    prompt = f"Extract this invoice:\n{text}"
    stream = stream_object(model=os.environ["MODEL"], messages=prompt, schema=Invoice, reasks=2)
    return StreamResponse(stream, ObjectWriter("patches", describe_error=advise))
