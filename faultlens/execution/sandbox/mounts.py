"""The commands of the two sandboxes that use Linux's namespaces, and so can mount the copy over the project."""

from faultlens.execution.sandbox import port_relay
from faultlens.execution.sandbox.plan import Plan, through_module

_BUBBLEWRAP_OPTIONS = {"hide": "--tmpfs", "read": "--ro-bind", "write": "--bind"}


def in_bubblewrap(plan: Plan, command: list[str]) -> list[str]:
    words = ["bwrap", "--unshare-user", "--unshare-ipc", "--unshare-pid", "--cap-drop", "ALL", "--die-with-parent"]
    words += [] if plan.network else ["--unshare-net"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for access, path, source in plan.layers:
        words += [_BUBBLEWRAP_OPTIONS[access], *([] if access == "hide" else [source]), path]
    return port_relay.around([*words, "--chdir", plan.folder, "--"], plan, command)


def in_unshare(plan: Plan, command: list[str]) -> list[str]:
    words = ["unshare", "--user", "--map-root-user", "--mount", "--ipc", "--pid", "--fork", "--kill-child"]
    words += [] if plan.network else ["--net"]
    return port_relay.around([*words, *through_module(f"{__package__}.namespaces", plan, ())], plan, command)
