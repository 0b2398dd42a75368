"""./run, on a machine whose tools are too old."""

import shutil
import subprocess

from programs.harness import REPOSITORY, ProgramTest


class Toolchain(ProgramTest):
    def test_old_tools_get_one_line_that_says_what_to_install(self):
        for name in ("bash", "dirname", "grep", "ninja", "sed", "sort"):
            (self.folder / name).symlink_to(shutil.which(name))
        for name, output in (("c++", "11"), ("cmake", "cmake version 3.22.1")):
            (self.folder / name).write_text(f"#!/bin/sh\necho {output}\n")
            (self.folder / name).chmod(0o755)
        done = subprocess.run(
            [REPOSITORY / "run", "demo"], env={"PATH": self.folder}, capture_output=True, text=True
        )
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        (line,) = done.stderr.splitlines()
        for part in ("(found 11)", "(found 3.22.1)", "install g++-12", "pipx install cmake"):
            self.assertIn(part, line)
