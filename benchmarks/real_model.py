"""Run a real, weak model through the built-in agent under v10 and v11, and gate the two.

    pip install gguf safetensors ml_dtypes huggingface_hub
    python benchmarks/real_model.py

Needs Linux, and micromamba unless llama.cpp is in the cache folder already. After the downloads,
the model and the agent run with only loopback, an empty environment and a throw-away home. The
summary is the evidence that `ues release-gate` asks for. A stopped run resumes, and options that
this script does not know go to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent
MODEL = "SmolLM2-1.7B-Instruct"
AGENT = "small-model"  # in ues.toml
PORT = 8080  # in a network namespace of its own


def prepare(cache: Path) -> None:
    if not server_program(cache).exists():
        if not shutil.which("micromamba"):
            sys.exit("micromamba is needed to install llama.cpp from conda-forge")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", cache / "llama"]
        subprocess.run([*create, "--channel", "conda-forge", "llama.cpp=*=cpu*"], check=True)
    if not weights(cache).exists():
        from huggingface_hub import snapshot_download
        from real_model_convert import FILES, convert

        hub = cache / "hub"
        source = snapshot_download(f"HuggingFaceTB/{MODEL}", allow_patterns=FILES, cache_dir=hub)
        convert(Path(source), weights(cache))


def server_program(cache: Path) -> Path:
    return cache / "llama" / "bin" / "llama-server"


def weights(cache: Path) -> Path:
    return cache / f"{MODEL}-q8_0.gguf"


def run_sealed(command: list[str], cache: Path) -> int:
    as_user = ["--map-root-user"] if os.geteuid() else []
    with tempfile.TemporaryDirectory() as home:
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin"
        env = {"HOME": home, "PATH": path, "LANG": "C.UTF-8", "DUMMY_KEY": "dummy-key"}
        env["XDG_STATE_HOME"] = str(cache / "state")  # finished trials must outlast the home
        seal = ["unshare", "--net", *as_user, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        return subprocess.run([*seal, *command], cwd=PROJECT, env=env).returncode


@contextmanager
def serving(cache: Path, threads: int, log: Path) -> Iterator[None]:
    command = [
        *(server_program(cache), "--model", weights(cache), "--alias", MODEL),
        *("--host", "127.0.0.1", "--port", str(PORT), "--threads", str(threads)),
        *("--ctx-size", "8192", "--parallel", "1"),
        # Reading a prompt takes most of the time, so keep all 40 of them for the later trials.
        *("--flash-attn", "on", "-ctk", "q8_0", "-ctv", "q8_0", "--cache-ram", "11000"),
        *("--jinja", "--chat-template-file", HERE / "real_model_template.jinja"),
    ]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            while not is_ready():
                if server.poll() is not None:
                    sys.exit(f"llama-server ended: see {log}")
                time.sleep(0.2)
            yield
        finally:
            server.kill()


def is_ready() -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{PORT}/health", timeout=5):
        return True
    return False


def measure(cache: Path, threads: int, pytest_options: list[str]) -> int:
    command = [
        *(sys.executable, "-m", "pytest", "-q", "--tb=no", "--ues-suite", "small-model"),
        *("--ues-agent", AGENT, "--ues-model", MODEL, "--ues-against", "profile:v10"),
        *("--ues-runs", "auto", "--ues-summary", "reports/release/real.json", *pytest_options),
    ]
    with serving(cache, threads, cache / "server.log"):
        return subprocess.run(command).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--cache", type=Path, default="~/.cache/ues/real-model")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--sealed", action="store_true", help=argparse.SUPPRESS)
    options, pytest_options = parser.parse_known_args()
    cache = options.cache.expanduser().resolve()
    if options.sealed:
        return measure(cache, options.threads, pytest_options)
    cache.mkdir(parents=True, exist_ok=True)
    prepare(cache)
    given = [f"--cache={cache}", f"--threads={options.threads}", *pytest_options]
    return run_sealed([sys.executable, str(HERE / "real_model.py"), "--sealed", *given], cache)


if __name__ == "__main__":
    sys.exit(main())
