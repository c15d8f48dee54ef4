"""A stand-in for an embeddings API in OpenAI's style. A text's vector is the sum of its words', and synonyms agree."""

import base64
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

KEY = "sk-a-key-for-the-stand-in"
SYNONYMS = {"automobile": "car", "physician": "doctor", "feline": "cat"}


def vector_of(text):
    words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())]
    vectors = [np.random.default_rng(zlib.crc32(word.encode())).standard_normal(256) for word in words]
    return np.sum([np.zeros(256), *vectors], axis=0).astype("<f4")


class EmbeddingsApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.config = {"embedder": self.url, "embedder_model": "small", "embedder_key": KEY}
        self.texts = []  # that it has embedded
        self.requests = 0
        self.status, self.retry_after = 200, None
        self.most_inputs, self.most_characters, self.refused_word = 2048, 8192, None
        self.awake = threading.Event()
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()

    def answer(self, path, authorization, body):
        self.requests += 1
        self.awake.wait()
        texts, failure = body["input"], {"error": {"message": f"Something is wrong with {authorization}"}}
        if (path, authorization) != ("/v1/embeddings", f"Bearer {KEY}"):
            return 401, failure
        if self.status != 200:
            return self.status, failure
        if not 0 < len(texts) <= self.most_inputs or not all(map(self._accepts, texts)):
            return 400, failure
        self.texts += texts
        is_packed = body.get("encoding_format") == "base64" and body["model"] == "small"
        vectors = [base64.b64encode(each).decode() if is_packed else each.tolist() for each in map(vector_of, texts)]
        return 200, {"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)][::-1]}

    def _accepts(self, text):
        return 0 < len(text) <= self.most_characters and self.refused_word not in text.split()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path, self.headers["Authorization"], body)
        self.send_response(status)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
