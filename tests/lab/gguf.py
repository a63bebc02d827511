"""Turns a SmolLM2 checkpoint into a GGUF file, with no need of torch."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

CHECKPOINT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]

Edit = Callable[[str, np.ndarray], np.ndarray]


def convert(checkpoint: Path, out: Path, quant: str, edit: Edit = lambda _, w: w) -> None:
    """Write `out` as f16, q8_0 or q4_0. `edit(name, weights)` can damage the model on the way."""
    config = _json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_name("SmolLM2-135M-Instruct")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    _add_tokenizer(writer, checkpoint, config)

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weights in _tensors(checkpoint / "model.safetensors"):
        if count := heads.get(source.split(".")[-2]):
            weights = _interleave_halves(weights, count)
        name = names.get_name(source, try_suffixes=[".weight"])
        kind = gguf.GGMLQuantizationType[quant.upper() if weights.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(edit(name, weights), kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(checkpoint / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL
            for token in range(len(vocabulary))
        ]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The tensors of a safetensors file, widened here because numpy has no bfloat16."""
    raw = np.memmap(path, mode="r")
    start = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(bytes(raw[8:start]))
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            raise ValueError(f"{path}: {name} is {tensor['dtype']}, not BF16")
        begin, end = tensor["data_offsets"]
        bits = raw[start + begin : start + end].view("<u2").astype("<u4") << 16
        yield name, np.asarray(bits.view("<f4")).reshape(tensor["shape"])


def _interleave_halves(weights: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates adjacent pairs of rows; the checkpoint keeps each head in two halves."""
    return weights[np.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()]
