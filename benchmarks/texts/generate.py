"""Prints real replies of SmolLM2, intact and broken, as JSON lines that are yet to be labelled.

A broken model is sometimes fluent and an intact one sometimes loops, so the fault is no label.
Usage: python -m benchmarks.texts.generate > unlabelled.jsonl
"""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.lab import toolchain
from tests.lab.gguf import Edit, convert

PROMPTS = [
    "Why do leaves change colour in autumn?",
    "Name four rivers in Europe.",
    "Write a haiku about snow.",
    "Write a C function that reverses a string.",
    "How do I repair a flat tyre?",
    "What is 17 times 6? Show your work.",
    "Describe a city as a JSON object.",
    "Make a table of three planets and their sizes.",
    "Tell me a joke about computers.",
    "Write a shell command that counts the lines of all text files.",
    "Who was Marie Curie?",
    "Write a short email that cancels a meeting.",
    "Pourquoi la mer est-elle salée ?",
    "Was ist ein Vulkan?",
    "¿Cómo se prepara el café?",
    "Che cosa è la musica?",
    "Что такое компьютер?",
    "请介绍一下长城。",
    "日本の首都はどこですか？",
    "ما هو القمر؟",
]

_NOISE = np.random.default_rng(0)


def _on(part: str, change) -> Edit:
    return lambda name, w: change(w).astype("f4") if part in name and w.ndim == 2 else w


def _rounded(w: np.ndarray, bits: int, block: int) -> np.ndarray:
    blocks = w.reshape(-1, block)
    step = np.abs(blocks).max(axis=1, keepdims=True) / (2 ** (bits - 1) - 0.5) + 1e-12
    return (np.round(blocks / step) * step).reshape(w.shape)


def _noisy(w: np.ndarray, sigma: float) -> np.ndarray:
    return w + _NOISE.standard_normal(w.shape, dtype="f4") * w.std() * sigma


DAMAGE = {
    "noise of 0.3 sigma": _on("blk", lambda w: _noisy(w, 0.3)),
    "noise of 0.7 sigma": _on("blk", lambda w: _noisy(w, 0.7)),
    "noisy embeddings": _on("token_embd", lambda w: _noisy(w, 1.0)),
    "2 bits a weight": _on("blk", lambda w: _rounded(w, 2, 32)),
    "3 bits a weight, a scale a row": _on("blk", lambda w: _rounded(w, 3, w.shape[1])),
    "4 bits a weight, a scale a tensor": _on("blk", lambda w: _rounded(w, 4, w.size)),
    "weights clipped at 1.5 sigma": _on("blk", lambda w: w.clip(-1.5 * w.std(), 1.5 * w.std())),
    "embeddings shifted by three tokens": _on("token_embd", lambda w: np.roll(w, 3, axis=0)),
    "a layer scaled by 8": _on("blk.7.", lambda w: w * 8),
    "the first layer zeroed": _on("blk.0.", lambda w: w * 0),
    "the last layer zeroed": _on("blk.29.", lambda w: w * 0),
    "attention output transposed": _on("attn_output", lambda w: w.T.copy()),
    "keys zeroed": _on("attn_k", lambda w: w * 0),
    "noise of 0.15 sigma": _on("blk", lambda w: _noisy(w, 0.15)),
    "noise of 1.5 sigma on the values": _on("attn_v", lambda w: _noisy(w, 1.5)),
    "3 bits a weight": _on("blk", lambda w: _rounded(w, 3, 64)),
    "2 bits a feed-forward weight": _on("ffn", lambda w: _rounded(w, 2, 32)),
    "2 bits an embedding": _on("token_embd", lambda w: _rounded(w, 2, w.shape[1])),
    "layers 10 to 19 zeroed": lambda name, w: w * 0 if re.match(r"blk\.1\d", name) else w,
    "queries scaled by 6": _on("attn_q", lambda w: w * 6),
    "queries transposed": _on("attn_q", lambda w: w.T.copy()),
    "a layer's signs flipped": _on("blk.2.ffn_down", lambda w: -w),
    "all layers scaled by 0.5": _on("blk", lambda w: w * 0.5),
    "gate rows shifted by one": _on("ffn_gate", lambda w: np.roll(w, 1, axis=0)),
    "noise of 0.4 sigma on the feed-forward": _on("ffn", lambda w: _noisy(w, 0.4)),
    "2 bits an attention weight": _on("attn", lambda w: _rounded(w, 2, 32)),
    "weights clipped at 3 sigma": _on("blk", lambda w: w.clip(-3 * w.std(), 3 * w.std())),
    "layers 3 to 9 zeroed": lambda name, w: w * 0 if re.match(r"blk\.[3-9]\.", name) else w,
    "all layers scaled by 1.5": _on("blk", lambda w: w * 1.5),
    "values reversed": _on("attn_v", lambda w: w[::-1]),
    "embeddings shifted by ten tokens": _on("token_embd", lambda w: np.roll(w, 10, axis=0)),
}
SETTINGS = {
    "rope base 50": ["--rope-freq-base", "50"],
    "rope positions scaled by 0.2": ["--rope-freq-scale", "0.2"],
    "rope base 10": ["--rope-freq-base", "10"],
    "rope positions scaled by 4": ["--rope-freq-scale", "4"],
    "rope base 300": ["--rope-freq-base", "300"],
    "norm epsilon 0.5": ["--override-kv", "llama.attention.layer_norm_rms_epsilon=float:0.5"],
    "temperature 3": ["--temp", "3", "--top-k", "0", "--top-p", "1", "--min-p", "0"],
    "temperature 5, top 40": ["--temp", "5", "--top-p", "1", "--min-p", "0"],
}


def _replies(model: Path, how: str, prompts: list[str], args: list[str]) -> Iterator[dict]:
    program = toolchain.llama_cpp() / "llama-completion"
    for number, prompt in enumerate(prompts):
        argv = [program, "-m", model, "-p", prompt, "-n", "48", "-c", "256", "-t", "1", "-st"]
        argv += ["--jinja", "--no-display-prompt", "--no-warmup", "--seed", "1"]
        argv += ["--temp", "0.8" if number % 2 else "0", *args]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        text = done.stdout.decode(errors="replace").removesuffix("\n\n")
        yield {"how": how, "prompt": prompt, "text": text.removesuffix(" [end of text]\n")}


def _all_replies(scratch: Path) -> Iterator[dict]:
    choose = random.Random(0).sample
    intact = toolchain.smollm2("q8_0")
    for how, args in SETTINGS.items():
        yield from _replies(intact, how, choose(PROMPTS, 10), args)
    for how, edit in DAMAGE.items():
        convert(toolchain.smollm2_checkpoint(), scratch / "broken.gguf", "q8_0", edit)
        yield from _replies(scratch / "broken.gguf", how, choose(PROMPTS, 10), [])
    yield from _replies(intact, "intact q8_0", PROMPTS, [])
    yield from _replies(toolchain.smollm2("q4_0"), "intact q4_0", PROMPTS[::-1], [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for reply in _all_replies(Path(folder)):
            print(json.dumps(reply), flush=True)
