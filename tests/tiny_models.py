"""Embedding models of a few bytes, whose output for a token is its row of a table, and a hub that serves them."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

VOCABULARY = ["?", "a", "red", "green", "blue", "cat", "dog"]
_FLOAT, _INT64 = 1, 7  # types of tensors


def table_of(seed):
    return np.random.default_rng(seed).normal(size=(len(VOCABULARY), 4)).astype("<f4")


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _message(*fields):
    """A protocol buffer of (number, content) pairs. The numbers are those of onnx.proto."""
    packed = b""
    for number, content in fields:
        if isinstance(content, int):
            packed += _varint(8 * number) + _varint(content)
        else:
            data = content.encode() if isinstance(content, str) else content
            packed += _varint(8 * number + 2) + _varint(len(data)) + data
    return packed


def _value(name, kind):
    return _message((1, name), (2, _message((1, _message((1, kind))))))


def _node(operator, inputs, output, *attributes):
    return _message(*((1, name) for name in inputs), (2, output), (4, operator), *((5, each) for each in attributes))


def _graph(table, *, data, in_constant, own_output, looks_up):
    content = [(9, table.tobytes())] if data is None else [(13, _message((1, "location"), (2, data))), (14, 1)]
    tensor = _message(*((1, size) for size in table.shape), (2, _FLOAT), (8, "table"), *content)
    fields = [
        (1, _node("Constant", [], "table", _message((1, "value"), (5, tensor), (20, 4))))
        if in_constant
        else (5, tensor)
    ]
    fields += [(1, _node("Gather", ["table", looks_up], "tokens")), (2, "tiny")]
    fields += [(11, _value(looks_up, _INT64)), (12, _value("tokens", _FLOAT))]
    if own_output:  # the least of each number, which is no pooling of relpipe's
        settings = [_message((1, "axes"), (8, 1), (20, 7)), _message((1, "keepdims"), (3, 0), (20, 2))]
        fields += [(1, _node("ReduceMin", ["tokens"], "sentence_embedding", *settings))]
        fields += [(12, _value("sentence_embedding", _FLOAT))]
    return _message((1, 8), (8, _message((2, 13))), (7, _message(*fields)))


def model_files(seed=0, *, data=None, in_constant=False, own_output=False, looks_up="input_ids", pooling=None, more=()):
    """The files of a model by their paths. `data` names its external data, and `more` its modules after the pooling."""
    table = table_of(seed)
    words = {"type": "WordLevel", "vocab": {word: number for number, word in enumerate(VOCABULARY)}, "unk_token": "?"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    graph = _graph(table, data=data, in_constant=in_constant, own_output=own_output, looks_up=looks_up)
    files = {"tokenizer.json": json.dumps(tokenizer).encode(), "onnx/model.onnx": graph}
    if data:
        files[f"onnx/{data}"] = table.tobytes()
    if pooling is not None:
        paths = {"Transformer": "", "Pooling": "1_Pooling"} | {kind: f"2_{kind}" for kind in more}
        modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in paths.items()]
        files |= {"modules.json": json.dumps(modules).encode(), "1_Pooling/config.json": json.dumps(pooling).encode()}
    return files


def in_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@contextmanager
def hub(commits):
    """Serve one repository on loopback, whose main is the last of `commits`. Yield the URL and the requested paths."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            revision, _, name = self.path.partition("/resolve/")[2].partition("/")
            commit = list(commits)[-1] if revision == "main" else revision
            content = commits.get(commit, {}).get(name)
            self.send_response(404 if content is None else 200)
            self.send_header("X-Repo-Commit", commit)
            if content is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            else:
                self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            return content or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
