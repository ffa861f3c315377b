"""Analyses for the cache's tests, in a module that a worker process can import."""

import os
import signal


def first_names(file, count):
    print("chatter that must not reach the replies")
    return [node.name for node in file.tree.body if hasattr(node, "name")][:count]


def process_id(file, _options):
    return os.getpid()


def fussy(file, parent):
    if "raises" in file.source.path:
        raise KeyError("oops")
    if "dies" in file.source.path and os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGTERM)
    return len(file.tree.body)
