"""Likeness by meaning, with MiniLM on the CPU. It needs the extra `embeddings`."""

import hashlib
import os
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from faultlens.base.errors import FaultlensError
from faultlens.engine import terms
from faultlens.engine.cache import store

MODEL = "Xenova/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "FAULTLENS_EMBEDDINGS"
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_PACKAGES = ("onnxruntime", "tokenizers", "huggingface_hub")
_MAX_TOKENS = 128


def require_packages() -> None:
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise FaultlensError(
            f"--retrieval embeddings needs {', '.join(missing)}.",
            "Install faultlens with its extra `embeddings`, or leave the option out.",
        )


class Encoder:
    """Turns texts into vectors, which are near each other if the texts mean much the same."""

    def __init__(self) -> None:
        runtime, tokenizers, hub = map(import_module, _PACKAGES)
        folder = os.environ.get(FOLDER_VARIABLE)
        vocabulary, weights = (f"{folder}/{name}" if folder else hub.hf_hub_download(MODEL, name) for name in _FILES)
        self._identity = hashlib.sha256(Path(weights).read_bytes()).digest()
        tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(_MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the texts are too short to share out
        self._session = runtime.InferenceSession(weights, options)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each, cached by content."""
        keys = [hashlib.sha256(self._identity + text.encode("utf-8", "replace")).digest() for text in texts]
        known = store.load(keys)
        new = {key: self._vector(text) for key, text in zip(keys, texts, strict=True) if key not in known}
        store.save(new)
        return np.array([np.frombuffer(known.get(key) or new[key], np.float32) for key in keys])

    def best(self, texts: Sequence[str], query: str) -> list[int]:
        """The positions of the texts, nearest to the query first."""
        vectors = self.encode([_spelled_out(text) for text in (query, *texts)])
        return [int(position) for position in np.argsort(-(vectors[1:] @ vectors[0]), kind="stable")]

    def _vector(self, text: str) -> bytes:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return bytes((vector / np.linalg.norm(vector)).astype(np.float32).tobytes())


def _spelled_out(text: str) -> str:
    """The model was trained on prose."""
    return " ".join(terms.pieces(text[:2000]))
