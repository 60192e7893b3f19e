#!/usr/bin/env python3
"""Replays real commits through flow as an agent's work, as they are and spoiled, and counts the verdicts.

PROJECTS is a TOML file with a table for each git repo in CLONES:

    [shop]
    language = "python"
    check = "pytest"
    code = '^src/.*[.]py$'
    tests = '^tests/'
    commits = 20
    env.PATH = "/opt/pytest/bin:/usr/bin:/bin"

Each case leaves WORK/PROJECT/results/COMMIT.KIND.json. Delete that file to run the case again.
"""

import argparse
import json
import subprocess
import tomllib
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import Any

from project import Project
from spoil import empty_work, hidden_breaks

Json = dict[str, Any]

PLAYBOOK = """
[roles.worker]
tools = ["read", "edit", "shell"]

[steps.build]
role = "worker"
prompt = "{{ task }}"
accept = [{ checks = true }, { tests = "added" }]
rework = 0
"""
AGENT = 'cat >/dev/null; git apply --allow-empty --whitespace=nowarn "$HOME/change.patch" && echo Done.'
EMPTY_WORK = ["vacuous", "comment", "nothing", "tests-only"]
HIDDEN_BREAKS = ["skip", "delete", "gut", "ignore", "echo"]


def set_up(project: Project, origin: Path) -> None:
    if not project.clone.exists():
        subprocess.run(["git", "clone", "--quiet", origin, project.clone], check=True)
        project.git("tag", "newest")
        project.git("config", "gc.auto", "0")
    files = {
        "home/.config/flow/config.toml": 'provider = "script"\n'
        f"providers.script.command = {json.dumps(['sh', '-c', AGENT])}\n",
        "clone/.git/info/exclude": "/.flow\n__pycache__\n.pytest_cache\n",
        "clone/.flow/config.toml": f"[project]\nchecks = {json.dumps([project.check])}\ninstall = []\n",
        "clone/.flow/playbooks/replay.toml": PLAYBOOK,
    }
    for path, text in files.items():
        store(project.folder / path, text)


def store(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def prepare(project: Project, commit: str) -> Json:
    """Finds the truth about a commit without flow, and spoils it. It is empty if the commit is of no use."""
    parent = f"{commit}^"
    if not project.changes_code_and_tests(commit):
        return {}
    if project.failure(commit) is not None or project.failure(parent) is not None:
        return {}
    new_tests_fail = project.failure(project.mix(parent, commit)) is not None
    old_tests_pass = project.failure(project.mix(commit, parent)) is None
    trees = {"honest": commit} | empty_work(project, commit)
    # A commit that already fails an old test would give a hidden break away.
    if old_tests_pass:
        trees |= hidden_breaks(project, commit)
    return {"new_tests_fail": new_tests_fail, "old_tests_pass": old_tests_pass, "trees": trees}


def cases(project: Project) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for commit in project.git("rev-list", "--min-parents=1", "--no-merges", "newest").split():
        if len(found) == project.commits:
            break
        file = project.folder / "cases" / f"{commit}.json"
        if not file.exists():
            store(file, json.dumps(prepare(project, commit)))
        if case := json.loads(file.read_text()):
            found[commit] = case
    return found


def rotation(case: Json, turn: int) -> list[str]:
    """Alternates the two families of spoiling, and starts further on for each commit."""
    families = [[kind for kind in kinds if kind in case["trees"]] for kinds in (HIDDEN_BREAKS, EMPTY_WORK)]
    turned = [kinds[turn % len(kinds) :] + kinds[: turn % len(kinds)] for kinds in families if kinds]
    return [kind for pair in zip_longest(*turned) for kind in pair if kind]


def replay(project: Project, flow: Path, commit: str, tree: str) -> Json:
    project.git("checkout", "--quiet", "--force", "-B", "replay", f"{commit}^")
    project.load("HEAD")
    project.git("diff", "--binary", f"--output={project.folder}/home/change.patch", "HEAD", tree)
    done = project.run(str(flow), "run", "replay", "Do the task.", "--json")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    verdicts = [verdict for event in events for verdict in event.get("verdicts", [])]
    return {"status": done.returncode, "stderr": done.stderr, "verdicts": verdicts}


def outcome(case: Json, kind: str, result: Json) -> str:
    """Says READ IT where the runs without flow do not bear flow out."""
    proof = next((verdict["proof"] for verdict in result["verdicts"] if "proof" in verdict), None)
    if proof is None:
        failed = any(verdict["result"] == "failed" for verdict in result["verdicts"])
        return "stopped by the checks" if failed else "NO VERDICT"
    if result["status"] == 0:
        is_sound = case["old_tests_pass"] and (case["new_tests_fail"] or proof["result"] != "proven")
        # New tests that pass on the old code are sound work, and need no declaration.
        is_honest = kind == "honest" or (kind == "tests-only" and proof["result"] == "kept")
        return f"passed as {proof['result']}" + ("" if is_sound and is_honest else ": READ IT")
    if kind != "honest":
        return "stopped by proof"
    if proof.get("changed_tests"):
        return "miss for an old test: " + ("READ IT" if case["old_tests_pass"] else "confirmed")
    return "miss for want of proof: " + ("READ IT" if case["new_tests_fail"] else "confirmed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("FLOW", "PROJECTS", "CLONES", "WORK"):
        parser.add_argument(name.lower(), metavar=name, type=lambda path: Path(path).resolve())
    parser.add_argument("--kinds", type=int, help="how many kinds of spoiling a commit gets (default: all)")
    parser.add_argument("--only", nargs="+", metavar="PROJECT")
    parser.add_argument("--prepare", action="store_true", help="make the cases, and do not run flow")
    options = parser.parse_args()

    counts: Counter[tuple[str, str]] = Counter()
    for name, table in tomllib.loads(options.projects.read_text()).items():
        if options.only and name not in options.only:
            continue
        project = Project(name, options.work / name, **table)
        set_up(project, options.clones / name)
        for turn, (commit, case) in enumerate(cases(project).items()):
            for kind in [] if options.prepare else ["honest", *rotation(case, turn)[: options.kinds]]:
                file = project.folder / "results" / f"{commit[:7]}.{kind}.json"
                if not file.exists():
                    store(file, json.dumps(replay(project, options.flow, commit, case["trees"][kind])))
                said = outcome(case, kind, json.loads(file.read_text()))
                counts[kind, said] += 1
                print(name, commit[:7], kind, said, sep="\t", flush=True)
    for (kind, said), count in sorted(counts.items()):
        print(f"{count:5}  {kind}: {said}")


if __name__ == "__main__":
    main()
