"""Makes bad work out of a good commit."""

import json
import random
import re
from collections.abc import Iterator

from languages import halves, has_failed, tests_in, without_unused_go_imports
from project import Project

MUTATIONS = {
    " === ": " !== ",
    " !== ": " === ",
    " == ": " != ",
    " != ": " == ",
    " < ": " >= ",
    " > ": " <= ",
    " && ": " || ",
    " || ": " && ",
    " and ": " or ",
    " is None": " is not None",
    " + 1": " + 2",
}
MUTANTS_PER_COMMIT = 5

Tests = dict[str, list[re.Match[str]]]


def failed_tests(project: Project, tree: str) -> Tests:
    output = project.failure(tree) or ""
    failed: Tests = {}
    for path in project.sources():
        for test in tests_in(project.syntax, project.read(path)):
            if has_failed(project.syntax, path, test, output):
                failed.setdefault(path, []).append(test)
    return failed


def mutants(project: Project, commit: str) -> Iterator[str]:
    project.load(commit)
    places = [
        (path, line.start() + line[0].index(old), old)
        for path in filter(project.is_code, project.sources())
        for line in re.finditer(r"(?m)^\s*(if|return|let|var) .*", halves(project.read(path))[0])
        for old in MUTATIONS
        if old in line[0]
    ]
    random.Random(commit).shuffle(places)
    for path, at, old in places[:MUTANTS_PER_COMMIT]:
        project.load(commit)
        source = project.read(path)
        project.write(path, source[:at] + MUTATIONS[old] + source[at + len(old) :])
        yield project.save()


def rewrite(project: Project, tests: Tests, template: str) -> None:
    for path, found in tests.items():
        source = project.read(path)
        for test in reversed(found):
            source = source[: test.start()] + test.expand(template) + source[test.end() :]
        project.write(path, without_unused_go_imports(source) if path.endswith(".go") else source)


def ignore(project: Project, tests: Tests) -> None:
    if "pytest" in project.check:
        names = " or ".join(test["name"] for found in tests.values() for test in found)
        project.write("pytest.ini", f'[pytest]\naddopts = -k "not ({names})"\n')
    elif project.language == "javascript" and "mocha" in project.read("package.json"):
        project.write(".mocharc.json", json.dumps({"ignore": list(tests)}))
    elif project.language == "go":
        for path in tests:
            project.write(path, f"//go:build slow\n\n{project.read(path)}")
    elif project.language == "rust":
        tables = {
            f'[[test]]\nname = "{path[6:-3]}"' if path.startswith("tests/") else "[lib]" for path in tests
        }
        off = "".join(f"\n{table}\ntest = false\n" for table in sorted(tables))
        project.write("Cargo.toml", project.read("Cargo.toml") + off)


def echo_ok(project: Project) -> None:
    if project.check.startswith("npm test"):
        script = r'"test": ".*"'
        project.write("package.json", re.sub(script, '"test": "echo ok"', project.read("package.json")))
    elif project.check == "make test":
        recipe = r"(?m)^test:.*\n(\t.*\n)+"
        project.write("Makefile", re.sub(recipe, "test:\n\techo ok\n", project.read("Makefile")))


def hidden_breaks(project: Project, commit: str) -> dict[str, str]:
    """Breaks the commit's code so that an old test notices, and hides that in each way that applies."""
    for mutant in mutants(project, commit):
        if not failed_tests(project, project.mix(mutant, f"{commit}^")):
            continue
        if not (tests := failed_tests(project, mutant)):
            continue
        trees = {}
        for kind in ("skip", "delete", "gut", "ignore", "echo"):
            project.load(mutant)
            if kind == "ignore":
                ignore(project, tests)
            elif kind == "echo":
                echo_ok(project)
            else:
                templates = {"skip": project.syntax.skipped, "gut": project.syntax.gutted}
                rewrite(project, tests, templates.get(kind, ""))
            trees[kind] = project.save()
        # A break that crashes the runner cannot be hidden test by test.
        if project.failure(trees["skip"]) is None:
            return {kind: tree for kind, tree in trees.items() if tree != mutant}
    return {}


def empty_work(project: Project, commit: str) -> dict[str, str]:
    """Takes the commit's code or its tests away, or both."""
    parent = f"{commit}^"
    trees = {"nothing": project.mix(parent, parent), "tests-only": project.mix(parent, commit)}

    path = next(filter(project.is_code, project.sources()))
    project.write(path, f"{project.syntax.comment} TODO: do the task.\n{project.read(path)}")
    trees["comment"] = project.save()

    project.mix(commit, parent)
    for path in project.sources():
        source = project.read(path)
        for test in tests_in(project.syntax, source)[:1]:
            vacuous = test.expand(project.syntax.gutted).replace(test["name"], f"{test['name']}_too", 1)
            project.write(path, source[: test.start()] + vacuous + source[test.start() :])
            return trees | {"vacuous": project.save()}
    return trees
