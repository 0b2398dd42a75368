"""./run weights, against a mirror of the hub on loopback."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from programs.harness import REPOSITORY, ProgramTest

WEIGHTS = bytes(range(256)) * 99
COMMIT = "c" * 40


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        paths = [
            f"/timm/resnet18.a1_in1k/resolve/{at}/model.safetensors" for at in ("main", COMMIT)
        ]
        if self.headers["Authorization"] != "Bearer secret":
            self.send_response(401)
        else:
            self.send_response(200 if self.path in paths else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{self.server.tag}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


class Download(ProgramTest):
    def setUp(self):
        """A copy of ./run, whose .venv is this Python, and which finds no apt."""
        super().setUp()
        shutil.copy(REPOSITORY / "run", self.folder)
        shutil.copytree(REPOSITORY / "scripts", self.folder / "scripts")
        (self.folder / "tests").mkdir()
        (self.folder / "tests/requirements.txt").touch()
        tools = self.folder / ".venv/bin"
        tools.mkdir(parents=True)
        for name in ("bash", "cmp", "dirname"):
            (tools / name).symlink_to(shutil.which(name))
        (tools / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (tools / "python").chmod(0o755)
        shutil.copy(
            REPOSITORY / "scripts/requirements-weights.txt",
            self.folder / ".venv/scripts-requirements-weights.txt",
        )

        self.mirror = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
        self.mirror.content, self.mirror.tag = WEIGHTS, hashlib.sha256(WEIGHTS).hexdigest()
        threading.Thread(target=self.mirror.serve_forever, args=[0.01]).start()
        self.addCleanup(self.mirror.server_close)
        self.addCleanup(self.mirror.shutdown)

    def download(self, token="secret"):
        variables = {
            "PATH": os.fspath(self.folder / ".venv/bin"),
            "HOME": os.fspath(self.folder),
            "HF_ENDPOINT": f"http://127.0.0.1:{self.mirror.server_port}",
            "HF_TOKEN": token,
        }
        command = [self.folder / "run", "weights", "resnet18"]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    def check_failed(self, done, cause):
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn(cause, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        self.assertEqual(list(self.folder.glob("weights/*")), [])

    def test_the_mirror_and_the_token_are_used(self):
        self.check_failed(self.download(token="stale"), "401")
        done = self.download()
        file = self.folder / "weights/resnet18.safetensors"
        self.assertEqual(done.stdout, f"{file}\n", done.stderr)
        self.assertEqual(list(file.parent.iterdir()), [file])
        self.assertEqual(file.read_bytes(), WEIGHTS)

    def test_a_file_of_the_right_size_with_other_bytes_is_not_kept(self):
        self.mirror.content = WEIGHTS[::-1]
        self.check_failed(self.download(), f"should be {self.mirror.tag}")

    def test_a_mirror_that_gives_no_hash_is_refused(self):
        self.mirror.tag = "5f3a-6300"
        self.check_failed(self.download(), "no SHA-256")
