"""Writes a Llama-architecture model from the Hugging Face hub as GGUF, with 8-bit weights."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - teaches numpy bfloat16, the weights' type
import numpy as np
from safetensors import safe_open

FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    draft = target.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    _add_weights(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def _describe(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    with safe_open(file, "numpy") as tensors:
        for key in tensors.keys():  # noqa: SIM118 - not a mapping
            weights = tensors.get_tensor(key).astype(np.float32)
            if count := heads.get(key.split(".")[-2]):
                weights = _interleaved(weights, count)
            name = names.get_name(key, try_suffixes=(".weight",))
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                writer.add_tensor(name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)


def _interleaved(weights: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates neighbouring rows of a head, where the hub's layout pairs its halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)
