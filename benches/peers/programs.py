"""Builds the Rust programs that `compare` and `latency` run."""

import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PEERS_BUILD", Path(tempfile.gettempdir()) / "nutkin-peers"))


def build(program: str, manifest: Path = HERE / "rust" / "Cargo.toml", target: Path = BUILD) -> str:
    """Builds one program, by default a peer's, and returns its path."""
    cargo = ["cargo", "build", "-q", "--release", "--locked", "--bin", program]
    subprocess.run([*cargo, "--manifest-path", manifest, "--target-dir", target], check=True)
    return str(target / "release" / program)
