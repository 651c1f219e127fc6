"""What the benchmarks race on: throw-away servers, a slow link, and a stopwatch."""

import asyncio
import contextlib
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
SETTINGS = "-c listen_addresses=127.0.0.1 -c shared_buffers=2GB -c max_wal_size=8GB -c autovacuum=off"
ROUND_TRIP, BYTES_A_SECOND = 0.020, 100e6 / 8


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Starts a server on loopback and yields its URL, without a database name."""
    binaries = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.getuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program: str, *args: str) -> None:
            command = [str(binaries / program), "-D", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "postgres", "-A", "trust", "--locale=C.UTF-8", "--no-sync")
        call("pg_ctl", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} {SETTINGS}", "start")
        try:
            yield f"postgresql://postgres:race@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def psql(url: str, script: str) -> str:
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url]
    env = os.environ | {"PGOPTIONS": "-c client_min_messages=warning"}
    return subprocess.check_output(command, input=script, text=True, env=env).strip()


def measure(command: list[str], env: dict[str, str] | None = None) -> tuple[float, float]:
    """Runs a command, and returns wall seconds and peak megabytes."""
    with tempfile.NamedTemporaryFile() as report:
        start = time.perf_counter()
        subprocess.run(
            ["/usr/bin/time", "-o", report.name, "-f", "%M", *command], env=env, check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - start, int(report.read()) / 1024


def peak(process: subprocess.Popen[str]) -> float:
    """Megabytes so far, or none once the process has ended."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024 if "VmHWM:" in status else 0


def sign_in(server: subprocess.Popen[str]) -> list[str]:
    """The address and the token that `accrue serve` prints."""
    link = next(word for line in server.stdout or () for word in line.split() if "/?token=" in word)
    return link.split("/?token=")


@contextlib.contextmanager
def mariadb() -> Iterator[str]:
    """Starts a server on loopback and yields its URL, without a database name."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.getuid() == 0 else [])]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        settings = f"--bind-address=127.0.0.1 --port={port} --socket={folder}/socket --innodb-buffer-pool-size=2G"
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        with subprocess.Popen([program, *common, *settings.split()], stderr=subprocess.DEVNULL) as server:
            try:
                while not Path(folder, "socket").exists() and server.poll() is None:
                    time.sleep(0.1)
                yield f"mysql://root@127.0.0.1:{port}"
            finally:
                server.kill()


def mariadb_client(url: str) -> list[str]:
    place = urlsplit(url)
    return ["mariadb", "--no-defaults", "-uroot", "-h127.0.0.1", f"-P{place.port}", "-Nq", place.path[1:] or "mysql"]


@contextlib.contextmanager
def slow_link(url: str) -> Iterator[str]:
    """Yields the URL of a proxy whose connections share one link to the server at `url`."""
    port = urlsplit(url).port
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(relay(listener, port)))
        proxy.start()
        try:
            yield url.replace(f":{port}", f":{listener.getsockname()[1]}")
        finally:
            proxy.kill()
            proxy.join()


async def relay(listener: socket.socket, port: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    busy_until = {"up": 0.0, "down": 0.0}

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, way: str) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(16)

        async def send() -> None:
            data = b"open"
            while data:
                data = await reader.read(1 << 16)
                busy_until[way] = max(busy_until[way], time.monotonic()) + len(data) / BYTES_A_SECOND
                await in_flight.put((busy_until[way] + ROUND_TRIP / 2, data))

        async def deliver() -> None:
            data = b"open"
            while data:
                due, data = await in_flight.get()
                await asyncio.sleep(due - time.monotonic())
                writer.write(data)
                await writer.drain()

        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            await asyncio.gather(send(), deliver())

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP)  # TCP's handshake
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, requests, "up"), carry(replies, writer, "down"))

    await (await asyncio.start_server(connect, sock=listener)).serve_forever()
