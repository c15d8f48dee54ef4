"""A sentence encoder in ONNX, as Transformers.js and Sentence Transformers lay one out. Needs the extra `embed`."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from tokenizers import Tokenizer

from clsi_server.arrays import Floats
from clsi_server.embedding.model import EmbedderDown, joined
from clsi_server.grouping import grouped
from clsi_server.index.neural import unit

# The first that exists is used. The quantised file is 2.4 times as fast.
_QUANTISED = "model_quantized.onnx"
_GRAPHS = [f"{folder}{name}" for name in (_QUANTISED, "model.onnx") for folder in ("onnx/", "")]
_SETTINGS = ["tokenizer*.json", "*sentence*.json", "1_Pooling/config.json"]
# Attention's cost grows with the square of the length, and most encoders were trained on less than they accept.
_PIECE_TOKENS = 256
_BATCH_TOKENS = 1024


class OnnxModel:
    def __init__(self, name: str, threads: int) -> None:
        folder = Path(name) if Path(name).is_dir() else _download(name)
        graph = _graph_in(folder)
        if graph is None or not (folder / "tokenizer.json").exists():
            raise EmbedderDown("its model lacks tokenizer.json, or model.onnx")
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        wrapped, word = self._tokenizer.encode("a").ids, self._tokens("a")
        start = wrapped.index(word[0])
        self._opening, self._closing = wrapped[:start], wrapped[start + len(word) :]
        limits = [
            _read(folder, "sentence_bert_config.json").get("max_seq_length"),
            _read(folder, "tokenizer_config.json").get("model_max_length"),
        ]
        self._most_tokens = int(min([*filter(None, limits), _PIECE_TOKENS]))
        self._pooling = _read(folder, "1_Pooling/config.json")
        prompts = _read(folder, "config_sentence_transformers.json").get("prompts", {})
        self._query_prompt = self._tokens(prompts.get("query", ""))
        self._document_prompt = self._tokens(prompts.get("document") or prompts.get("passage", ""))
        # A quantised model scales a whole batch at once, which would make a vector depend on the texts beside it.
        self._batch_tokens = 1 if graph.name == _QUANTISED else _BATCH_TOKENS

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def query(self, text: str) -> Floats:
        return self._embed([text], self._query_prompt)[0]

    def documents(self, texts: Sequence[str]) -> list[Floats]:
        return self._embed(texts, self._document_prompt)

    def _tokens(self, text: str) -> list[int]:
        """A text that spells a special token, such as [SEP], stays text."""
        return list(self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)

    def _embed(self, texts: Sequence[str], prompt: list[int]) -> list[Floats]:
        opening = self._opening + prompt
        room = self._most_tokens - len(opening) - len(self._closing)
        pieces = [
            (number, tokens[start : start + room])
            for number, tokens in enumerate(map(self._tokens, texts))
            for start in range(0, len(tokens), room)
        ]
        found: list[list[tuple[int, Floats]]] = [[] for _ in texts]
        # Pieces of one length need no padding.
        for length, alike in groupby(sorted(pieces, key=_length), _length):
            for batch in grouped(alike, _length, self._batch_tokens):
                vectors = self._run([opening + tokens + self._closing for _, tokens in batch])
                for (number, _), vector in zip(batch, vectors, strict=True):
                    found[number].append((length, unit(vector)))
        return list(map(joined, found))

    def _run(self, batch: list[list[int]]) -> Any:
        ids = np.array(batch, np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (states,) = self._session.run([self._output], {name: given[name] for name in self._inputs})
        if states.ndim == 2:
            return states
        if self._pooling.get("pooling_mode_cls_token"):
            return states[:, 0]
        if self._pooling.get("pooling_mode_lasttoken"):
            return states[:, -1]
        return states.max(axis=1) if self._pooling.get("pooling_mode_max_tokens") else states.mean(axis=1)


def _length(piece: tuple[int, list[int]]) -> int:
    return len(piece[1])


def _download(name: str) -> Path:
    """Of a repository's many ONNX files, only the one that will be used."""
    disable_progress_bars()
    for graph in _GRAPHS:
        folder = Path(snapshot_download(name, allow_patterns=[*_SETTINGS, f"{graph}*"]))
        if (folder / graph).exists():
            break
    return folder


def _graph_in(folder: Path) -> Path | None:
    return next((folder / name for name in _GRAPHS if (folder / name).exists()), None)


def _read(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads((folder / name).read_bytes())) if (folder / name).exists() else {}
