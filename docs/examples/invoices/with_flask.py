"""MODEL=ollama:qwen3 flask --app docs.examples.invoices.with_flask run"""

import os

from flask import Flask, Response, abort, request, send_file

from streamfold import ObjectWriter
from streamfold_io.sync import serve, stream_object

from .advice import advise
from .invoice import Invoice

app = Flask(__name__, static_folder="../live_form/page", static_url_path="/static")


@app.get("/")
def page() -> Response:
    return send_file("index.html")


@app.post("/invoice")
def invoice() -> Response:
    if not isinstance(request.json, dict) or "text" not in request.json:
        abort(422, 'Post {"text": ...} as JSON.')
    prompt = f"Extract this invoice:\n{request.json['text']}"
    stream = stream_object(model=os.environ["MODEL"], messages=prompt, schema=Invoice, reasks=2)
    status, headers, body = serve(stream, ObjectWriter("patches", describe_error=advise))
    return Response(body, status, headers)
