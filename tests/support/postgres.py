"""A throwaway Postgres, and a pgbouncer in front of it, on loopback.

with PostgresServer() as server:
    url = server.create_database()
"""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "throwaway-password"


class NotInstalledError(Exception):
    """A program that is needed is missing. The message says what to install."""


class PostgresServer:
    """Runs for the length of a `with` block. `durable=False` turns fsync off, for tests."""

    def __init__(self, *, durable=True):
        self._bin = _find_postgres()
        self._durable = durable
        self._numbers = itertools.count()
        self._process = None
        self.port = _free_port()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="stepgraph-postgres-"))
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"db{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        with psycopg.connect(self.url(), autocommit=True) as conn:
            conn.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def start(self):
        self._process = self._serve(
            [
                *(self._bin / "postgres", "-D", "data", "-p", str(self.port)),
                *("-h", "127.0.0.1", "-k", "", "-c", f"fsync={self._durable}"),
            ],
            self.url(),
        )

    def stop(self, mode="fast"):
        """`mode="immediate"` is a crash: the next start recovers from the log."""
        if self._process is not None and self._process.poll() is None:
            self._run("pg_ctl", "stop", "-D", "data", "-m", mode, "--no-wait")
            self._process.wait(60)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    @contextmanager
    def pgbouncer(self, url, mode="transaction", size=2):
        """The URL of the same database behind a pooler with `size` server connections."""
        program = shutil.which("pgbouncer", path=f"{self._bin}:{os.environ['PATH']}:/usr/sbin")
        if program is None:
            raise NotInstalledError("Install pgbouncer, or run .ci/install-postgres.")
        port = _free_port()
        (self._folder / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\n"
            f"pool_mode = {mode}\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
        )
        pooled = self.url(url.rpartition("/")[2], port)
        process = self._serve([program, "pgbouncer.ini"], pooled)
        try:
            yield pooled
        finally:
            process.kill()
            process.wait()

    def _initialise(self):
        (self._folder / "password").write_text(PASSWORD)
        if owner := _owner():
            for path in (self._folder, self._folder / "password"):
                os.chown(path, owner["user"], owner["group"])
        self._run(
            *("initdb", "-D", "data", "-U", "postgres", "--pwfile=password", "--auth=password"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )

    def _run(self, program, *args):
        command = [self._bin / program, *args]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **_owner())
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr}")

    def _serve(self, command, url):
        log = self._folder / "log"
        with log.open("a") as out:
            process = subprocess.Popen(
                command, cwd=self._folder, stdout=out, stderr=out, **_owner()
            )
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            try:
                psycopg.connect(url).close()
                return process
            except psycopg.OperationalError:
                time.sleep(0.02)
        process.kill()
        raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")


def _find_postgres():
    installed = Path(os.environ.get("STEPGRAPH_POSTGRES", "/opt/stepgraph-postgres"), "bin")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join(map(str, [installed, os.environ["PATH"], *debian]))
    if program := shutil.which("postgres", path=path):
        return Path(program).resolve().parent
    raise NotInstalledError("Install PostgreSQL, or run .ci/install-postgres.")


def _owner():
    """Postgres and pgbouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
