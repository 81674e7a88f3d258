"""Builds the programs that `compare`, `latency` and `checkpoints` run."""

import functools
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


def flink(program: str, lib_dir: str) -> list[str]:
    """Compiles one of the Flink programs, and returns the command that runs it."""
    jars = f"{lib_dir}/*"
    sources = HERE / "flink"
    javac = ["javac", "-proc:none", "-cp", jars, "-sourcepath", str(sources)]
    subprocess.run([*javac, "-d", BUILD, sources / f"{program}.java"], check=True)
    opens = [f"--add-opens=java.base/{p}=ALL-UNNAMED" for p in ("java.util", "java.lang")]
    return ["java", "-Xmx8g", "-XX:+UseParallelGC", *opens, "-cp", f"{jars}:{BUILD}", program]


@functools.cache
def events_file(records: str) -> str:
    """Writes the Nexmark events for Flink, which cannot run their generator."""
    path = BUILD / "events.bin"
    with path.open("wb") as file:
        subprocess.run([build("events"), records], stdout=file, check=True)
    return str(path)
