#!/usr/bin/env python3
"""Writes the tiny random encoders, and the results that `crates/model/tests/parity` expects.

It needs torch, transformers and peft, and downloads the five real models that it names.
"""

import json
import shutil
import string
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

FOLDER = Path(__file__).parent.parent / "crates/model/tests/parity/fixtures"
QUERY = "When is the rent due?"
PASSAGES = [
    "The tenant shall pay the rent on the first day of each month, and rent that is late bears interest.",
    "Pets are not allowed.",
    "租金应于每月一日支付。",
]
WORDS = sorted({word.strip(",.?").lower() for text in [QUERY, *PASSAGES[:2]] for word in text.split()})
CHARACTERS = string.ascii_lowercase + string.digits
SIZES = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 2}
TASK = "Given a web search query, retrieve relevant passages that answer the query"
RERANKER_PROMPT = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "
    'provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
    "<Instruct>: {}\n<Query>: {}\n<Document>: {}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)
CHECKER = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
CLAIM = "The rent is due each month."
PAIR_WEIGHTS = [1.0, -0.5, 0.25]


def word_pieces() -> Any:
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    pieces = [*special, *CHARACTERS, *string.punctuation, *(f"##{c}" for c in CHARACTERS), *WORDS, *"租金月日"]
    tokenizer = Tokenizer(models.WordPiece({piece: number for number, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    tokenizer.add_special_tokens(special)
    return tokenizer


def unigrams() -> Any:
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [*f"▁{CHARACTERS}</>,.?TWP", *(f"▁{word}" for word in WORDS)]
    tokenizer = Tokenizer(models.Unigram([(piece, 0.0) for piece in special] + [(piece, -5.0) for piece in pieces], 3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.add_special_tokens(special)
    return tokenizer


def byte_pairs() -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=290, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator(["yes", "no"] * 20 + [QUERY, TASK, *PASSAGES], trainer)
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def write_json(file: Path, value: Any) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def randomise(model: Any) -> None:
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weight.data = (torch.randn_like(weight) * 0.25 + name.lower().endswith("norm.weight")).bfloat16().float()


def tiny(name: str, kind: Any, model_type: str, tokenizer: Any, **settings: Any) -> Any:
    config = AutoConfig.for_model(model_type, vocab_size=tokenizer.get_vocab_size(), **SIZES, **settings)
    model, folder = kind.from_config(config), FOLDER / name
    randomise(model)
    shutil.rmtree(folder, ignore_errors=True)
    model.bfloat16().save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(folder / "tokenizer_config.json", {"eos_token": "<|im_end|>"} if model_type == "qwen3" else {})
    return kind.from_pretrained(folder, dtype=torch.float32).eval()


def describe(name: str, pooling: str, prompts: dict[str, str]) -> None:
    """The files of sentence-transformers."""
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules]
    write_json(FOLDER / name / "modules.json", listed)
    write_json(FOLDER / name / "1_Pooling/config.json", {f"pooling_mode_{pooling}": True})
    write_json(FOLDER / name / "config_sentence_transformers.json", {"prompts": prompts})


def run(model: Any, tokenizer: Any, *texts: str) -> Any:
    encoding = tokenizer.encode(*texts)
    segments = {"token_type_ids": torch.tensor([encoding.type_ids])} if model.config.model_type == "bert" else {}
    return model(input_ids=torch.tensor([encoding.ids]), **segments)


def vectors(model: Any, tokenizer: Any, rows: slice, query: str = "{}", passage: str = "{}") -> list[list[float]]:
    """The start of the query's vector, and of each passage's."""
    texts = [query.format(QUERY), *map(passage.format, PASSAGES)]
    pooled = [run(model, tokenizer, text).last_hidden_state[0, rows].mean(0) for text in texts]
    return [[round(value, 6) for value in (vector / vector.norm())[:24].tolist()] for vector in pooled]


def logits(model: Any, tokenizer: Any) -> Any:
    return torch.stack([run(model, tokenizer, QUERY, passage).logits[0, 0] for passage in PASSAGES])


def adapted(name: str, model: Any, tokenizer: Any) -> Any:
    """Writes an adapter, and its gradients for a weighted sum of the logits."""
    targets = r".*\.layer\..*(query|key|value|dense)"
    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=3, lora_alpha=2, target_modules=targets))
    randomise(model)
    folder = FOLDER / f"{name}_lora"
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    config = json.loads((folder / "adapter_config.json").read_text())
    write_json(folder / "adapter_config.json", {**config, "base_model_name_or_path": name})
    scores = logits(model.eval(), tokenizer)
    (scores * torch.tensor(PAIR_WEIGHTS)).sum().backward()
    gradients = {
        key.removeprefix("base_model.model.").replace(".modules_to_save", "").replace(".default", ""): weight.grad
        for key, weight in model.named_parameters()
        if weight.grad is not None
    }
    save_file(gradients, FOLDER / f"{name}_lora_gradients.safetensors")
    return scores.tolist()


def real(name: str, kind: Any) -> tuple[Any, Any]:
    tokenizer = Tokenizer.from_pretrained(name)
    tokenizer.no_padding()
    return kind.from_pretrained(name, dtype=torch.float32).eval(), tokenizer


def entailment() -> None:
    """The log-odds that the claim follows from each passage. Distances in the first exceed the tiny model's buckets."""
    torch.manual_seed(1)
    relative = {
        "relative_attention": True,
        "share_att_key": True,
        "position_biased_input": False,
        "norm_rel_ebd": "layer_norm",
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 16,
    }
    labels = {0: "neutral", 1: "ENTAILMENT", 2: "contradiction"}
    settings = {**relative, "max_position_embeddings": 128, "pooler_hidden_size": 24, "id2label": labels}
    kind, tokenizer = AutoModelForSequenceClassification, word_pieces()
    checkers = {
        "deberta_checker": (tiny("deberta_checker", kind, "deberta-v2", tokenizer, **settings), tokenizer, 1),
        CHECKER: (*real(CHECKER, kind), 0),
    }
    chances = {
        name: [run(model, pieces, passage, CLAIM).logits[0].double().softmax(0)[label] for passage in PASSAGES]
        for name, (model, pieces, label) in checkers.items()
    }
    odds = {name: [chance.logit().item() for chance in own] for name, own in chances.items()}
    write_json(FOLDER / "entailment.json", {"premises": PASSAGES, "hypothesis": CLAIM, "log_odds": odds})


def main() -> None:
    torch.manual_seed(1)
    embedded, scored = {}, {}
    bert, xlmr, qwen = word_pieces(), unigrams(), byte_pairs()
    everything, first, last = slice(None), slice(1), slice(-1, None)
    short: dict[str, float] = {"max_position_embeddings": 128}
    roberta = {**short, "type_vocab_size": 1, "layer_norm_eps": 0.01}
    decoder = {"num_key_value_heads": 1, "head_dim": 12, "max_position_embeddings": 512}

    embedded["bert_embedder"] = vectors(tiny("bert_embedder", AutoModel, "bert", bert, **short), bert, everything)
    describe("bert_embedder", "mean_tokens", {})
    model = tiny("xlmr_embedder", AutoModel, "xlm-roberta", xlmr, **roberta)
    embedded["xlmr_embedder"] = vectors(model, xlmr, first, "find {}", "text {}")
    describe("xlmr_embedder", "cls_token", {"query": "find ", "document": "text "})
    model, prompt = tiny("qwen3_embedder", AutoModel, "qwen3", qwen, **decoder), f"Instruct: {TASK}\nQuery:"
    embedded["qwen3_embedder"] = vectors(model, qwen, last, prompt + "{}<|endoftext|>", "{}<|endoftext|>")
    describe("qwen3_embedder", "lasttoken", {"query": prompt, "document": ""})

    for name, kind, tokenizer, settings in [
        ("bert_picker", "bert", bert, short),
        ("xlmr_picker", "xlm-roberta", xlmr, roberta),
    ]:
        model = tiny(name, AutoModelForSequenceClassification, kind, tokenizer, num_labels=1, **settings)
        scored[name] = logits(model, tokenizer).tolist()
        scored[f"{name}_lora"] = adapted(name, model, tokenizer)
    model = tiny("qwen3_picker", AutoModelForCausalLM, "qwen3", qwen, **decoder, tie_word_embeddings=True)
    rows = [run(model, qwen, RERANKER_PROMPT.format(TASK, QUERY, passage)).logits[0, -1] for passage in PASSAGES]
    scored["qwen3_picker"] = [(row[qwen.token_to_id("yes")] - row[qwen.token_to_id("no")]).item() for row in rows]

    for name in ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "FacebookAI/xlm-roberta-base"]:
        embedded[name] = vectors(*real(name, AutoModel), everything)
    name = "intfloat/e5-small-v2"
    embedded[name] = vectors(*real(name, AutoModel), everything, "query: {}", "passage: {}")
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    scored[name] = logits(*real(name, AutoModelForSequenceClassification)).tolist()
    texts = {"query": QUERY, "passages": PASSAGES, "pair_weights": PAIR_WEIGHTS}
    write_json(FOLDER / "encoders.json", {**texts, "vectors": embedded, "scores": scored})
    entailment()


if __name__ == "__main__":
    main()
