"""A Qwen3 checkpoint with random weights and a token for each byte, which answers hundreds of requests in seconds."""

import json
import math
import random
import struct
import sys
from pathlib import Path

WIDTH = 32
TOKENS = 257
END = "<|end|>"


def write(folder, positions=1024):
    config = {
        "model_type": "qwen3",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "head_dim": WIDTH,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "vocab_size": TOKENS,
        "hidden_act": "silu",
        "max_position_embeddings": positions,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
        "tie_word_embeddings": True,
    }
    template = {"eos_token": END, "chat_template": "{% for m in messages %}{{ m.content }}" + END + "{% endfor %}"}
    for name, content in {"config": config, "tokenizer": tokenizer(), "tokenizer_config": template}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "model.safetensors").write_bytes(weights())


def tokenizer():
    codes = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": len(codes), "content": END, "special": True, **flags}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {chr(code): id for id, code in enumerate(codes)}, "merges": []},
    }


def weights():
    norms = ["input_layernorm", "post_attention_layernorm", "self_attn.q_norm", "self_attn.k_norm"]
    matrices = [f"self_attn.{name}" for name in "qkvo"] + [f"mlp.{name}" for name in ("gate", "up", "down")]
    shapes = {"embed_tokens": [TOKENS, WIDTH], "norm": [WIDTH]}
    shapes |= {f"layers.0.{name}": [WIDTH] for name in norms}
    shapes |= {f"layers.0.{name}_proj": [WIDTH, WIDTH] for name in matrices}
    draw, header, data = random.Random(1), {}, b""
    for name, shape in shapes.items():
        start = len(data)
        data += b"".join(struct.pack("<f", draw.uniform(-1, 1)) for _ in range(math.prod(shape)))
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    index = json.dumps(header).encode()
    index += b" " * (-len(index) % 8)
    return struct.pack("<Q", len(index)) + index + data


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    write(Path(sys.argv[1]), positions=262_144)
