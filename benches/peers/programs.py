"""Builds the programs that the scripts here run, and their inputs."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PEERS_BUILD", Path(tempfile.gettempdir()) / "nutkin-peers"))
# The rows that make about 200 MB.
READING = {"csv": 2_200_000, "csv-quoted": 1_900_000, "json": 1_300_000}


@functools.cache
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


def orders_file(workload: str, rows: int) -> str:
    """Writes the input of a reading workload, unless it is there and newer than its generator."""
    generator, path = build("orders"), BUILD / f"orders-{rows}.{workload}"
    if not path.exists() or os.path.getmtime(path) < os.path.getmtime(generator):
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            subprocess.run([generator, workload, str(rows)], stdout=file, check=True)
        partial.replace(path)
    return str(path)
