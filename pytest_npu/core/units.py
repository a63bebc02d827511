"""Sizes for people to read."""

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB


def format_size(size: float) -> str:
    if size >= GIB:
        return f"{size / GIB:.2f} GiB"
    if size >= MIB:
        return f"{size / MIB:.1f} MiB"
    return f"{size / KIB:.1f} KiB" if size >= KIB else f"{size:.0f} B"
