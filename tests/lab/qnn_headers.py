"""Programs and libraries that are all headers, for machines that we have no compiler for."""

import struct

ANDROID = "/system/bin/linker64"
GLIBC_ARM64 = "/lib/ld-linux-aarch64.so.1"
GLIBC_X64 = "/lib64/ld-linux-x86-64.so.2"

_ELF_MACHINES = {"aarch64": 183, "x86_64": 62, "hexagon": 164}
_PE_MACHINES = {"aarch64": 0xAA64, "x86_64": 0x8664}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def elf(machine="aarch64", *, loader=None, needed=(), soname=None, runpath=None, arch=0, tail=b""):
    """With a loader it is a program. `tail` stands for the code, and makes files differ."""
    strings_at, strings, tags = 64 + 3 * 56, b"\0", []
    for tag, text in [*((1, name) for name in needed), (14, soname), (29, runpath), (None, loader)]:
        if text:
            tags.append((tag, len(strings)))
            strings += text.encode() + b"\0"
    loader_at = strings_at + tags.pop()[1] if loader else 0
    tags += [(5, strings_at), (10, len(strings)), (0, 0)]
    dynamic = b"".join(struct.pack("<QQ", *tag) for tag in tags)
    dynamic_at = strings_at + len(strings)
    segments = [
        (1, 0, dynamic_at + len(dynamic) + len(tail)),
        (2, dynamic_at, len(dynamic)),
        (3, loader_at, len(loader) + 1) if loader else (0, 0, 0),
    ]
    fields = (3, _ELF_MACHINES[machine], 1, 0, 64, 0, int(str(arch), 16), 64, 56, 3, 64, 0, 0)
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", *fields)
    table = (
        struct.pack("<II6Q", kind, 4, at, at, at, size, size, 1) for kind, at, size in segments
    )
    return header + b"".join(table) + strings + dynamic + tail


def pe(machine="aarch64", *, library=False, needed=()):
    section, room = 0x1000, 0x200
    thunks = section + 20 * (len(needed) + 1)
    names, imports = struct.pack("<QQ", 1 << 63 | 1, 0), b""
    for name in needed:
        imports += struct.pack("<5I", thunks, 0, 0, thunks + len(names), thunks)
        names += name.encode() + b"\0"
    data = (imports + bytes(20) + names).ljust(room, b"\0")
    optional = bytearray(240)
    struct.pack_into("<H30xII16xII", optional, 0, 0x20B, section, room, 2 * section, room)
    struct.pack_into("<I8xII", optional, 108, 16, section, len(imports) + 20)
    flags = 0x2022 if library else 0x22
    headers = (
        struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE", _PE_MACHINES[machine], 1, 240, flags)
        + optional
        + struct.pack("<8s4I12xI", b".idata", room, section, room, room, 0x40000040)
    )
    return headers.ljust(room, b"\0") + data
