#!/usr/bin/env python3
"""On the saved real bugs: whether a model is sent the faulty statement, and what harm a useless model does."""

import json
import random
import re
import statistics

from huggingface_hub import hf_hub_download
from locations import first_hit, top_k, units
from saved_bugs import saved_bugs
from tokenizers import Tokenizer

from faultlens import Model, Prompt, Reply, localize

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def listed_lines(prompt: str) -> list[tuple[str, int]]:
    parts = re.split(r"^### (\S.*\.py)$", prompt, flags=re.MULTILINE)
    files = zip(parts[1::2], parts[2::2], strict=True)
    return [(path, int(number)) for path, text in files for number in re.findall(r"^(\d+)\| ", text, re.MULTILINE)]


class Useless:
    """Valid replies about random lines of the prompt. A bold one is always sure, and gives no step to check."""

    name = "useless"

    def __init__(self, seed: str, *, is_bold: bool) -> None:
        self._random, self._is_bold = random.Random(seed), is_bold

    def complete(self, prompt: Prompt) -> Reply:
        places = self._random.choices(listed_lines(prompt.context), k=1 if self._is_bold else 4)
        steps = [{"path": path, "line": line} for path, line in places]
        reply = {"faulty_path": places[-1][0], "faulty_line": places[-1][1], "diagnosis": "It is here."}
        sure = (
            {"steps": [], "confidence": 1} if self._is_bold else {"steps": steps, "confidence": self._random.random()}
        )
        return Reply(text=json.dumps(reply | sure))


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile()
    covered, sizes, ranks = [], [], {}
    for bug in saved_bugs("real"):
        root = bug.folder / "tree"
        models = {"dry run": Model("openai:none", dry_run=True)}
        for name, is_bold in (("random 1", False), ("random 2", False), ("random and sure", True)):
            models[name] = Model(Useless(bug.folder.name + name, is_bold=is_bold), reply_cache=False, concurrency=1)
        for name, model in models.items():
            result = localize(root, runs=[bug.folder / "run"], model=model, top=100)
            ranking = units(root, ((one.path, one.line) for one in result.functions), "function")
            ranks.setdefault(name, []).append(first_hit(ranking, units(root, bug.faulty[0], "function")))
            if model.dry_run:
                sent = {place for prompt in result.usage.unsent for place in listed_lines(prompt)}
                covered.append(not sent.isdisjoint(bug.faulty[0]))
                sizes.append(sum(len(tokenizer.encode(prompt).ids) for prompt in result.usage.unsent))
        print(bug.folder.name, covered[-1], sizes[-1], [positions[-1] for positions in ranks.values()], flush=True)
    print(f"n={len(covered)} faulty line sent={100 * statistics.mean(covered):.1f}", end=" ")
    print(f"median tokens={statistics.median(sizes):.0f} most={max(sizes)}")
    for name, positions in ranks.items():
        print(f"{name}: function {top_k(positions)}")


if __name__ == "__main__":
    main()
