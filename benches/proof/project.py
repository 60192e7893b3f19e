"""A clone of a project, which is only ever driven by plain git and by its own check."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from languages import LANGUAGES, Language, halves


@dataclass
class Project:
    """The fields after `folder` are the keys of a project's table."""

    name: str
    folder: Path
    language: str
    check: str
    # Regular expressions for the paths of its code and of its tests.
    code: str
    tests: str
    commits: int
    env: dict[str, str] = field(default_factory=dict)

    @property
    def syntax(self) -> Language:
        return LANGUAGES[self.language]

    @property
    def clone(self) -> Path:
        return self.folder / "clone"

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder / "home"), **self.env}
        return subprocess.run(
            command,
            cwd=self.clone,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
        )

    def git(self, *arguments: str) -> str:
        done = self.run("git", "-c", "core.quotePath=false", *arguments)
        if done.returncode:
            raise RuntimeError(f"{self.name}: git {' '.join(arguments)}: {done.stderr}")
        return done.stdout.removesuffix("\n")

    def load(self, tree: str) -> None:
        self.git("read-tree", "-u", "--reset", tree)
        self.git("clean", "-fdxq", "--exclude=/target", "--exclude=/.flow")

    def save(self) -> str:
        self.git("add", "--all")
        return self.git("write-tree")

    def read(self, path: str) -> str:
        return (self.clone / path).read_text(errors="surrogateescape")

    def write(self, path: str, text: str) -> None:
        (self.clone / path).write_text(text, errors="surrogateescape")

    def source(self, tree: str, path: str) -> str:
        """It is empty if the tree has no such file."""
        return self.run("git", "show", f"{tree}:{path}").stdout

    def changed(self, old: str, new: str) -> list[str]:
        return self.git("diff", "--name-only", "--no-renames", old, new).splitlines()

    def is_test(self, path: str) -> bool:
        return re.search(self.tests, path) is not None

    def is_code(self, path: str) -> bool:
        return re.search(self.code, path) is not None and not self.is_test(path)

    def sources(self) -> list[str]:
        paths = self.git("ls-files", f"*{self.syntax.suffix}").splitlines()
        return [path for path in paths if self.is_test(path) or self.is_code(path)]

    def changes_code_and_tests(self, commit: str) -> bool:
        paths = self.changed(f"{commit}^", commit)
        code, tests = False, any(map(self.is_test, paths))
        for path in filter(self.is_code, paths):
            old, new = (halves(self.source(tree, path)) for tree in (f"{commit}^", commit))
            code, tests = code or old[0] != new[0], tests or old[1] != new[1]
        return code and tests

    def mix(self, code: str, tests: str) -> str:
        """Loads and returns a tree with the tests of one tree, and all else of another."""
        self.load(code)
        paths = self.changed(code, tests)
        if files := [f":(literal){path}" for path in paths if self.is_test(path)]:
            self.git("restore", f"--source={tests}", "--staged", "--worktree", "--", *files)
        for path in filter(self.is_code, paths):
            if (self.clone / path).exists():
                self.write(path, halves(self.read(path))[0] + halves(self.source(tests, path))[1])
        return self.save()

    def failure(self, tree: str) -> str | None:
        """Returns the check's output on a tree if it fails there."""
        self.load(tree)
        done = self.run("timeout", "20", "sh", "-c", self.check)
        return done.stdout + done.stderr if done.returncode else None
