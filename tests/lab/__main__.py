"""What `./dev` asks of the lab: `python -m tests.lab fetch`."""

from pathlib import Path

from tests.lab import toolchain

ARTIFACTS = Path(__file__).resolve().parents[2] / "artifacts"


def fetch() -> None:
    """Put llama.cpp and the models where artifacts/manifest.yaml looks for them."""
    _link("llama.cpp", toolchain.llama_cpp())
    for quant in toolchain.QUANTS:
        _link(f"models/smol-{quant}.gguf", toolchain.smollm2(quant))


def _link(name: str, target: Path) -> None:
    link = ARTIFACTS / name
    if link.resolve() != target.resolve():
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)


if __name__ == "__main__":
    fetch()
