"""A backend that gives prepared replies. It proves control flow, never accuracy."""

import json
import math

from faultlens import Reply


class Scripted:
    """Replies are listed under the name of their shape. The last of a list is repeated; a function gets the prompt."""

    name = "scripted"

    def __init__(self, *, probability=None, **replies):
        self.prompts = []
        self._probability = probability
        self._replies = {shape: given if isinstance(given, list) else [given] for shape, given in replies.items()}

    def asked(self, shape):
        return [prompt for prompt in self.prompts if prompt.schema["title"] == shape]

    def sent(self):
        return "\n".join(prompt.context + prompt.request for prompt in self.prompts)

    def complete(self, prompt):
        replies = self._replies[prompt.schema["title"]]
        reply = replies[min(len(self.asked(prompt.schema["title"])), len(replies) - 1)]
        self.prompts.append(prompt)
        reply = reply(prompt) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        logprobs = tuple((one, math.log(self._probability)) for one in text) if self._probability else ()
        return Reply(text=text, logprobs=logprobs)


def step(path, line, note="", **values):
    return {"path": path, "line": line, "note": note, "values": [{"name": n, "value": v} for n, v in values.items()]}


def simulation(path, line, *steps, text="It is wrong here.", confidence=0.9, look_ups=()):
    return {
        "steps": list(steps),
        "first_wrong_step": len(steps),
        "diagnosis": text,
        "faulty_path": path,
        "faulty_line": line,
        "confidence": confidence,
        "look_ups": [{"kind": kind, "text": wanted} for kind, wanted in look_ups],
    }


def patch(*edits, explanation="Mend it"):
    return {"explanation": explanation, "edits": [{"path": path, "old": old, "new": new} for path, old, new in edits]}
