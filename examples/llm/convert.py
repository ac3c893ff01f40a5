"""Fetches SmolLM2 and writes it as a GGUF file for llama.cpp, with weights of 8 bits.

conda-forge's llama.cpp comes with no converter. This one knows SmolLM2's architecture and tokenizer
alone, and needs only `pip install gguf huggingface_hub`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]
QUANTISED = gguf.GGMLQuantizationType.Q8_0


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    controls = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens]
    )
    # The merges, the ids of the special tokens, and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def from_bfloat16(tensor: gguf.utility.LocalTensor) -> Weights:
    """NumPy has no such type, but it is the upper half of a float32."""
    if tensor.dtype != "BF16":
        raise SystemExit(f"the weights are {tensor.dtype}, where SmolLM2's are BF16")
    halves = tensor.mmap_bytes().view(np.uint16).reshape(tensor.shape)
    weights: Weights = (halves.astype(np.uint32) << 16).view(np.float32)
    return weights


def interleaved(weights: Weights, heads: int) -> Weights:
    """For positions, transformers rotates a head's rows i and i + n/2; llama.cpp, neighbours."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with gguf.utility.SafetensorsLocal(folder / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            weights = from_bfloat16(tensor)
            if heads := rotated.get(name.split(".")[-2]):
                weights = interleaved(weights, heads)
            new_name = f"{names[name.removesuffix('.weight')]}.weight"
            if weights.ndim == 1:
                writer.add_tensor(new_name, weights)
            else:
                writer.add_tensor(new_name, gguf.quantize(weights, QUANTISED), raw_dtype=QUANTISED)


def convert(folder: Path, out: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    unfinished = out.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="its name, or a folder"
    )
    options = parser.parse_args()
    folder = options.model
    if not Path(folder).is_dir():
        wanted = ["*config.json", "tokenizer.json", "model.safetensors"]
        folder = snapshot_download(options.model, allow_patterns=wanted)
    convert(Path(folder), options.out)


if __name__ == "__main__":
    main()
