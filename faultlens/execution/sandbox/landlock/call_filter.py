"""The seccomp filter: system calls that are refused, and those that the supervisor is asked about."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from socket import AF_INET, AF_INET6, AF_UNIX, IPPROTO_TCP, MSG_FASTOPEN, SOCK_SEQPACKET, SOCK_STREAM
from typing import NamedTuple

from faultlens.execution.sandbox import libc
from faultlens.execution.sandbox.landlock.file_rules import LEVEL_OF_SIGNALS, LEVEL_OF_TRUNCATION
from faultlens.execution.sandbox.plan import Plan

PROCESSORS = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # each with the kernel's name for it
# The number of each system call on those two. The second lacks some old ones.
_NUMBERS = {
    "add_key": (248, 217),
    "chmod": (90, None),
    "connect": (42, 203),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "io_uring_setup": (425, 425),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "request_key": (249, 218),
    "seccomp": (317, 277),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "shmat": (30, 196),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "truncate": (76, 45),
}

_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000  # an error's number is added to the last
_DENY, _ABSENT, _UNSUPPORTED = _FAIL + errno.EACCES, _FAIL + errno.ENOSYS, _FAIL + errno.ENOTSUP
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_AT_NUMBER, _AT_PROCESSOR, _AT_ARGUMENTS = 0, 4, 16  # in what the kernel shows a filter
_FIRST_X32_CALL = 0x40000000  # a second set of numbers for the same calls
_SET_FILTER, _WITH_LISTENER = 1, 8
_ALL_BITS, _SOCKET_TYPE = 0xFFFFFFFF, 0xF


class ArgumentIs(NamedTuple):
    """A condition on some bits of one argument."""

    position: int
    value: int
    mask: int = _ALL_BITS


class CallRule(NamedTuple):
    """What becomes of a system call if all the conditions hold. The first rule that matches decides."""

    call: str
    action: int
    conditions: tuple[ArgumentIs, ...] = ()


def call_numbers() -> dict[str, int]:
    column = list(PROCESSORS).index(os.uname().machine)
    return {name: number for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def restrict_calls(plan: Plan) -> int:
    """For this process and all that it starts. Returns the descriptor on which the supervisor is asked."""
    instructions = _program([*_file_rules(plan.landlock_level), *([] if plan.network else _network_rules())])
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    return libc.call("syscall", call_numbers()["seccomp"], _SET_FILTER, _WITH_LISTENER, program)


def _file_rules(level: int) -> Iterator[CallRule]:
    # Landlock does not see a change of mode, nor one of the extended attributes that hold access lists.
    yield from (CallRule(call, _ASK) for call in ("chmod", "fchmod", "fchmodat"))
    yield from (CallRule(call, _UNSUPPORTED) for call in _NUMBERS if "xattr" in call)
    # Ways round these rules, the user's keyring, and the memory of other programs.
    for call in ("fchmodat2", "io_uring_setup", "openat2", "add_key", "keyctl", "request_key", "shmat"):
        yield CallRule(call, _ABSENT)
    if level < LEVEL_OF_TRUNCATION:
        yield CallRule("truncate", _DENY)
        for call, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # with these, emptying a file does not count as writing
                yield CallRule(call, _DENY, (ArgumentIs(flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE),))
    if level < LEVEL_OF_SIGNALS:
        yield CallRule("kill", _DENY, (ArgumentIs(0, _ALL_BITS),))  # -1, which means every process of the user


def _network_rules() -> Iterator[CallRule]:
    """Only sockets that must connect before they send, so that the supervisor sees every address."""
    is_stream = ArgumentIs(1, SOCK_STREAM, _SOCKET_TYPE)
    for family in (AF_UNIX, AF_INET, AF_INET6):
        for protocol in (0, IPPROTO_TCP):
            yield CallRule("socket", _ALLOW, (ArgumentIs(0, family), is_stream, ArgumentIs(2, protocol)))
    for kind in (SOCK_STREAM, SOCK_SEQPACKET):
        yield CallRule("socketpair", _ALLOW, (ArgumentIs(0, AF_UNIX), ArgumentIs(1, kind, _SOCKET_TYPE)))
    yield from (CallRule("socket", _DENY), CallRule("socketpair", _DENY), CallRule("connect", _ASK))
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        yield CallRule(call, _UNSUPPORTED, (ArgumentIs(flags, MSG_FASTOPEN, MSG_FASTOPEN),))


def _program(rules: list[CallRule]) -> list[tuple[int, int, int, int]]:
    """An instruction is an operation, how many to skip if it holds and if not, and an operand."""
    program = [
        (_LOAD, 0, 0, _AT_PROCESSOR),
        (_IF_EQUAL, 0, 2, PROCESSORS[os.uname().machine]),
        (_LOAD, 0, 0, _AT_NUMBER),
        (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL),
        (_RETURN, 0, 0, _ABSENT),
    ]
    numbers = call_numbers()
    for call, action, conditions in (rule for rule in rules if rule.call in numbers):
        block = [(_RETURN, 0, 0, action)]
        for position, value, mask in conditions:
            load = [(_LOAD, 0, 0, _AT_ARGUMENTS + 8 * position), (_AND, 0, 0, mask)]
            block = [*load, (_IF_EQUAL, 0, len(block), value), *block]
        program += [(_LOAD, 0, 0, _AT_NUMBER), (_IF_EQUAL, 0, len(block), numbers[call]), *block]
    return [*program, (_RETURN, 0, 0, _ALLOW)]
