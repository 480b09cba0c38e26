"""A checkpoint of SmolLM3-3B's or Qwen3-4B's shape with random weights, made without the network."""

import itertools
import json
import string
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from gpu.workload import log_of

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
SHAPES: dict[str, dict[str, Any]] = {"SmolLM3-3B": SMOLLM3, "Qwen3-4B": QWEN3}
MANUAL = Path(__file__).parents[2] / "docs"
# mistralrs needs one that the template does not use.
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def write_tokenizer(folder: Path, size: int) -> int:
    """It is trained on the manual, so that a token is about as long as a real one. Returns the end token."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    texts = [file.read_text() for file in sorted(MANUAL.glob("*.md"))] + [log_of(1000)]
    trained.train_from_iterator(texts, trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    learnt = json.loads(trained.to_str())["model"]
    # The fillers make sampling cost what it does with the real vocabulary.
    fillers = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    pieces = dict.fromkeys(itertools.chain(learnt["vocab"], fillers))
    vocabulary = dict(zip(pieces, range(size - len(CONTROLS)), strict=False))
    bpe = Tokenizer(models.BPE(vocabulary, [tuple(pair) for pair in learnt["merges"]]))
    bpe.pre_tokenizer, bpe.decoder = trained.pre_tokenizer, decoders.ByteLevel()
    bpe.add_special_tokens(CONTROLS)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token=CONTROLS[-1], chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    return int(tokenizer.eos_token_id)


def written(folder: Path, name: str) -> str:
    """The folder of the model of that shape, which is made once."""
    folder, shape = folder / name, SHAPES[name]
    if folder.exists():
        return str(folder)
    config = AutoConfig.for_model(
        **shape,
        rope_parameters={"rope_type": "default", "rope_theta": 5e6},
        tie_word_embeddings=True,
        bos_token_id=None,
        pad_token_id=None,
        eos_token_id=write_tokenizer(folder, shape["vocab_size"]),
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    del model
    torch.cuda.empty_cache()
    return str(folder)
