"""A checkpoint of SmolLM3-3B's or Qwen3-4B's shape with random weights, made without the network."""

import itertools
import string
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SMOLLM3 = {
    "model_type": "smollm3",
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 11_008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "no_rope_layer_interval": 4,
    "max_position_embeddings": 65_536,
}
QWEN3 = {
    "model_type": "qwen3",
    "vocab_size": 151_936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 262_144,
}
CONTROLS = ["<|im_start|>", "<|im_end|>"]
# As single tokens, or forced tags would be most of a reply.
TAGS = [f"<{end}{name}>" for name in ("analysis", "evidence", "quote", "reasoning", "answer") for end in ("", "/")]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def write(folder: Path, shape: dict[str, Any]) -> None:
    # Text is read a byte a token. The fillers make sampling cost what it does with the real vocabulary.
    fillers = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    pieces = itertools.chain(sorted(pre_tokenizers.ByteLevel.alphabet()), fillers)
    bpe = Tokenizer(models.BPE(dict(zip(pieces, range(shape["vocab_size"] - len(CONTROLS + TAGS)), strict=False)), []))
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    bpe.add_special_tokens(CONTROLS)
    bpe.add_tokens(TAGS)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token=CONTROLS[-1], chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)

    config = AutoConfig.for_model(
        **shape,
        rope_parameters={"rope_type": "default", "rope_theta": 5e6},
        tie_word_embeddings=True,
        bos_token_id=None,
        pad_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    del model
    torch.cuda.empty_cache()
