"""The OpenAPI description of a served model, and the page that shows it."""

import base64
import hashlib
from importlib.resources import files

import manyclass
from manyclass.decision.decisions import ACCEPT, OUT_OF_SCOPE, REVIEW
from manyclass.serving.columns import Json
from manyclass.serving.served import ServedModel
from manyclass.serving.settings import MAX_BODY_BYTES
from manyclass.utils.errors import in_bytes

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
_STRING: Json = {"type": "string"}
_LABEL: Json = {"type": ["string", "number", "boolean"]}
_ERROR: Json = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": _STRING, "row": {"type": "integer", "description": "from 0"}, "column": _STRING},
}


def description_of(served: ServedModel, has_token: bool) -> Json:
    """The OpenAPI document."""
    faults = {
        "400": "The body is not JSON",
        "413": f"The body is over {in_bytes(MAX_BODY_BYTES)}, or has over {served.max_rows:,} rows",
        "422": "The request, or a row of it, cannot be used",
    }
    guard = {"401": "The token is absent or wrong"} if has_token else {"421": "The Host header is not loopback"}

    def operation(summary: str, success: Json, faults: dict[str, str], is_open: bool = False) -> Json:
        refusals = {status: {"description": why} | _content(_ERROR) for status, why in faults.items()}
        security: list[Json] = [{"token": []}] if has_token and not is_open else []
        return {
            "summary": summary,
            "security": security,
            "responses": {"200": {"description": summary} | success} | refusals,
        }

    predict = operation("A prediction for each row", _content(_answer_schema(served)), faults | guard)
    predict["requestBody"] = {"required": True} | _content(_request_schema(served), example={"rows": [served.example]})
    health = operation("The server is ready", _content({"type": "object", "properties": {"status": _STRING}}), {}, True)
    metrics = operation("Counts, for Prometheus", {"content": {"text/plain": {"schema": _STRING}}}, guard)
    summary = " ".join([f"A model that predicts {served.model.predicts}.", *served.notes])
    return {
        "openapi": "3.1.0",
        "info": {"title": "manyclass", "version": manyclass.__version__, "description": summary},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}, "/metrics": {"get": metrics}},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _content(schema: Json, **others: object) -> Json:
    return {"content": {"application/json": {"schema": schema, **others}}}


def _request_schema(served: ServedModel) -> Json:
    cells = {key.name: key.schema for key in served.keys}
    kinds = [{"type": "object", "required": list(cells), "properties": cells}]
    if len(cells) == 1 and "string" in (alone := served.keys[0].schema)["type"]:
        kinds.append(alone | _STRING)
    rows = {"type": "array", "maxItems": served.max_rows, "items": {"anyOf": kinds}}
    explain = {"type": "boolean", "default": False} | ({} if served.can_explain else {"const": False})
    properties = {"rows": rows, "explain": explain}
    return {"type": "object", "required": ["rows"], "additionalProperties": False, "properties": properties}


def _answer_schema(served: ServedModel) -> Json:
    fields = {name: _field_schema(name, value) for name, value in served.example_answer.items()}
    reasons = {name: {"type": ["string", "null"]} if name == "explanation" else _LABEL for name in served.reason_names}
    prediction = {"type": "object", "required": list(fields), "properties": fields | reasons}
    lists = {"predictions": {"type": "array", "items": prediction}, "warnings": {"type": "array", "items": _STRING}}
    return {"type": "object", "required": ["predictions"], "properties": lists}


def _field_schema(name: str, example: object) -> Json:
    if name == "decision":
        return {"type": "string", "enum": [ACCEPT, REVIEW, OUT_OF_SCOPE]}
    own = {"type": "number"} if "probabilit" in name or isinstance(example, float) else _LABEL
    return {"type": "array", "items": own} if isinstance(example, list) else own


def page() -> tuple[str, dict[str, str]]:
    """The page and its headers. It holds nothing of the model, which its script fetches, and loads nothing else."""
    html, script = ((files(__package__) / name).read_text("utf-8") for name in ("page.html", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'"
    return html.replace("<script></script>", f"<script>{script}</script>"), {"content-security-policy": policy}
