#!/usr/bin/env python3
"""Writes the tiny random checkpoints and the logits of transformers that `crates/model/tests/parity` expects.

It needs torch, transformers and peft, and downloads SmolLM2-135M-Instruct.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

FOLDER = Path(__file__).parent.parent / "crates/model/tests/parity/fixtures"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_TEXT = "The tenant shall pay 900 euros on the first day of each month. Rent that is late bears interest. " * 8
TINY = {
    "vocab_size": 40,
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 12,
    "max_position_embeddings": 512,
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
}
MIXTURE = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 8}
SCALED = {"rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 64}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "dense": ("qwen3", {"tie_word_embeddings": True}),
    "untied": ("qwen3", {"attention_bias": True, "rms_norm_eps": 0.01}),
    "mixture": ("qwen3_moe", {**MIXTURE, "norm_topk_prob": True}),
    "half_mixture": ("qwen3_moe", {**MIXTURE, "norm_topk_prob": False, "mlp_only_layers": [0]}),
    "yarn": ("qwen3", {"rope_parameters": {"rope_type": "yarn", **SCALED}}),
    "qwen2": ("qwen2", {"rope_parameters": {"rope_type": "linear", "rope_theta": 500.0, "factor": 3.0}}),
    "llama3": (
        "llama",
        {
            "mlp_bias": True,
            "rope_parameters": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **SCALED},
        },
    ),
}
# The base model, the tokens added to it, and the adapter's settings.
ADAPTERS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "lora_rows": ("dense", 0, {"trainable_token_indices": [38, 3]}),
    "lora_new_rows": ("dense", 3, {"trainable_token_indices": [40, 41, 42], "use_rslora": True}),
    "lora_tables": ("dense", 2, {"modules_to_save": ["embed_tokens", "lm_head"], "rank_pattern": {"q_proj": 5}}),
    "lora_untied": ("untied", 0, {"trainable_token_indices": {"embed_tokens": [7], "lm_head": [8, 9]}}),
}


def randomise(model: Any) -> None:
    """Weights as large as these make attention sharp, so that a wrong rope shows."""
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weight.data = (torch.randn_like(weight) * 0.25 + ("norm" in name)).bfloat16().float()


def save_expected(name: str, model: Any, tokens: torch.Tensor, every: int = 1) -> None:
    """The logits of every seventh position, for every so many tokens of the vocabulary."""
    with torch.no_grad():
        logits = model.eval()(tokens[None]).logits[0]
    positions, columns = torch.arange(0, len(tokens), 7), torch.arange(0, logits.shape[1], every)
    tensors = {"tokens": tokens, "positions": positions, "columns": columns, "logits": logits[positions][:, columns]}
    save_file(tensors, FOLDER / f"{name}.safetensors")


def load(name: str | Path) -> Any:
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(1)
    for name, (model_type, settings) in MODELS.items():
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **{**TINY, **settings}))
        randomise(model)
        model.bfloat16().save_pretrained(FOLDER / name, max_shard_size="20KB" if name == "mixture" else "1MB")
        (FOLDER / name / "generation_config.json").unlink()
        save_expected(name, load(FOLDER / name), torch.randint(40, (300,)))

    for name, (base, added, settings) in ADAPTERS.items():
        model = load(FOLDER / base)
        model.resize_token_embeddings(40 + added)
        model = get_peft_model(model, LoraConfig(r=3, lora_alpha=2, target_modules="all-linear", **settings))
        randomise(model)
        model.save_pretrained(FOLDER / name, save_embedding_layers=False)
        (FOLDER / name / "README.md").unlink()
        config_file = FOLDER / name / "adapter_config.json"
        config = {**json.loads(config_file.read_text()), "base_model_name_or_path": base}
        config_file.write_text(json.dumps(config, indent=2) + "\n")
        save_expected(name, model, torch.randint(40 + added, (300,)))

    model, tokens = load(REAL_MODEL), torch.tensor(AutoTokenizer.from_pretrained(REAL_MODEL).encode(REAL_TEXT))
    save_expected("smollm2", model, tokens, every=256)
    loss = model(tokens[None], labels=tokens[None]).loss.item()
    (FOLDER / "smollm2.json").write_text(json.dumps({"text": REAL_TEXT, "tokens": len(tokens), "nll": loss}) + "\n")


if __name__ == "__main__":
    main()
