#!/usr/bin/env python3
"""Times a GRPO step of ear-trainer beside one of TRL: LoRA of rank 16, a 1,024-token prompt, six rollouts.

START is a finished run of the `quick` recipe, since an untrained model earns no reward and its steps would be
skipped. TRL's rollouts get the mean length that ours had. It needs torch, trl and peft, and Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROLLOUTS = 6
# With the instructions and the question, these make a prompt of about 1,024 tokens.
DOCUMENT_TOKENS = 940


def peak_gib(command: list[str]) -> float:
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return usage.ru_maxrss / 2**20


def ours(options: Any, folder: Path) -> dict[str, float]:
    settings = [f"start_from={options.start}", "sft.steps=0", f"rl.steps={options.steps}", "rl.batch=1"]
    settings += ["rl.algorithm=grpo", "rl.max_tokens=512", "validation.data=[]", "data.records.unrelated=0"]
    settings += [f"data.records.tokens=[{DOCUMENT_TOKENS}, {DOCUMENT_TOKENS}]"]
    peak = peak_gib([options.trainer, "run", "quick", "--out", str(folder / "ours"), *(f"--set={s}" for s in settings)])
    steps = [json.loads(line) for line in (folder / "ours/metrics.jsonl").read_text().splitlines()]
    # The first step loads the model, and a skipped one has no backward pass.
    whole = [step for step in steps[1:] if step["groups_skipped"] == 0]
    if not whole:
        raise SystemExit("every step was skipped; raise --steps")
    means = {key: fmean(step[key] for step in whole) for key in ["seconds", "prompt_tokens", "reply_tokens"]}
    return {**means, "steps": len(whole), "peak_gib": peak}


def trl_steps(folder: str, precision: str, prompt_tokens: str, reply_tokens: str) -> None:
    """Runs in a process of its own, so that its peak memory is its own. The first of two steps warms up."""
    from datasets import Dataset
    from peft import LoraConfig
    from trl import GRPOConfig, GRPOTrainer

    settings = GRPOConfig(
        output_dir=folder,
        max_steps=2,
        per_device_train_batch_size=ROLLOUTS,
        num_generations=ROLLOUTS,
        max_completion_length=int(reply_tokens),
        generation_kwargs={"min_new_tokens": int(reply_tokens)},
        gradient_checkpointing=False,
        use_cpu=True,
        bf16=precision == "bfloat16",
        model_init_kwargs={"dtype": precision},
        report_to="none",
        save_strategy="no",
    )
    trainer = GRPOTrainer(
        model=MODEL,
        args=settings,
        reward_funcs=lambda completions, **_: [float(number) for number in range(len(completions))],
        train_dataset=Dataset.from_dict({"prompt": [" rent" * int(prompt_tokens)] * 2}),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"),
    )
    step = trainer.training_step

    def timed(*arguments: Any) -> Any:
        started = time.monotonic()
        loss = step(*arguments)
        Path(folder, "seconds").write_text(str(time.monotonic() - started))
        return loss

    trainer.training_step = timed
    trainer.train()


def main() -> None:
    if sys.argv[1:2] == ["--trl"]:
        return trl_steps(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start")
    parser.add_argument("--trainer", default="target/release/ear-trainer")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--trl-precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        own = ours(options, Path(folder))
        lengths = [str(round(own[key])) for key in ["prompt_tokens", "reply_tokens"]]
        peak = peak_gib([sys.executable, __file__, "--trl", folder, options.trl_precision, *lengths])
        peer = {"seconds": float(Path(folder, "seconds").read_text()), "peak_gib": peak}
    print(json.dumps({"ours": own, "trl": peer, "times_faster": peer["seconds"] / own["seconds"]}, indent=2))


if __name__ == "__main__":
    main()
