"""all-MiniLM-L6-v2 (Reimers and others; float32 ONNX export by Xenova), the neural model that we compare with."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # where sentence-transformers cuts this model's input
PIECE = 256  # texts to a cache file, so that an interrupted run loses little


@cache
def load() -> tuple[CompiledTokenizer, onnxruntime.InferenceSession]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(MAX_TOKENS)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)


def embed_one(text: str) -> np.ndarray:
    """The mean of the token vectors, at unit length."""
    tokenizer, session = load()
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = session.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


def embed(texts: list[str], cache_folder: Path) -> np.ndarray:
    """(len(texts), 384) unit vectors. Each piece is computed once and kept under the hash of its texts."""
    cache_folder.mkdir(parents=True, exist_ok=True)
    pieces = []
    for start in range(0, len(texts), PIECE):
        piece = texts[start : start + PIECE]
        path = cache_folder / f"{hashlib.sha256(json.dumps([MODEL, piece]).encode()).hexdigest()}.npy"
        if not path.exists():
            unfinished = path.with_suffix(".unfinished.npy")
            np.save(unfinished, [embed_one(text) for text in piece])
            unfinished.replace(path)
        pieces.append(np.load(path))
    return np.concatenate(pieces)
