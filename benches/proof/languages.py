"""What the measurement knows about tests in each language. It shares nothing with flow, which it judges."""

import re
from dataclasses import dataclass
from pathlib import Path

INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{", re.MULTILINE)


@dataclass(frozen=True)
class Language:
    suffix: str
    comment: str
    # A whole test, with the groups `indent`, `head`, `name` and `body`.
    test: str
    # What the runner prints if the test with this name, or on these lines, fails.
    failure: str
    # Templates for a match of `test`.
    skipped: str
    gutted: str


LANGUAGES = {
    "python": Language(
        ".py",
        "#",
        r"^(?P<head>(?P<indent> *)(?:@.*\n(?:(?P=indent)[ )\]].*\n)*(?P=indent))*"
        r"def (?P<name>test\w*)\([^)]*\).*:\n)(?P<body>(?:(?P=indent) .*\n|\n)+)",
        r"^(FAILED|FAIL:|ERROR:?) .*\b{name}\b",
        r'\g<indent>@__import__("unittest").skip("later")\n\g<0>',
        r"\g<head>\g<indent>    assert True\n\n",
    ),
    "javascript": Language(
        ".js",
        "//",
        r"^(?P<head>(?P<indent>[ \t]*)(?P<call>it|test)(?P<rest>\(['\"](?P<name>.*)['\"],"
        r" *function *\((?P<t>\w*)\) *\{\n))(?P<body>(?:.*\n)*?)(?P<end>(?P=indent)\}\).*\n)",
        r"{file}:({lines}):",
        r"\g<indent>\g<call>.skip\g<rest>\g<body>\g<end>",
        # A test of tape must end its argument, and a test of mocha has none.
        r"\g<head>\g<indent>  [\g<t>].forEach((test) => test.end())\n\g<end>",
    ),
    "go": Language(
        ".go",
        "//",
        r"^(?P<head>func (?P<name>Test\w+)\(t \*testing\.T\) \{\n)(?P<body>(?:.*\n)*?)\}\n",
        r"^--- FAIL: {name} ",
        r"\g<head>\tt.Skip()\n\g<body>}\n",
        r"\g<head>}\n",
    ),
    "rust": Language(
        ".rs",
        "//",
        r"^(?P<head>(?P<indent> *)#\[test\]\n(?: *#.*\n)* *fn (?P<name>\w+)\(\) \{\n)"
        r"(?P<body>(?:.*\n)*?)(?P=indent)\}\n",
        r"^test (\w+::)*{name} .*FAILED",
        r"\g<indent>#[ignore]\n\g<0>",
        r"\g<head>\g<indent>    assert!(true);\n\g<indent>}\n",
    ),
}


def halves(source: str) -> tuple[str, str]:
    """Splits a source file into its code and the module of Rust tests at its end."""
    found = INLINE_TESTS.search(source)
    at = found.start() if found else len(source)
    return source[:at], source[at:]


def tests_in(language: Language, source: str) -> list[re.Match[str]]:
    return list(re.finditer(language.test, source, re.MULTILINE))


def has_failed(language: Language, path: str, test: re.Match[str], output: str) -> bool:
    first = test.string.count("\n", 0, test.start()) + 1
    lines = "|".join(map(str, range(first, first + test[0].count("\n"))))
    name, file = re.escape(test["name"]), re.escape(f"/{Path(path).name}")
    failure = language.failure.format(name=name, file=file, lines=lines)
    return re.search(failure, output, re.MULTILINE) is not None


def without_unused_go_imports(source: str) -> str:
    """Go refuses to compile a file that still imports what only a removed test used."""
    return re.sub(
        r'^(?:\t|import )"(?:\w+/)*(\w+)"\n',
        lambda line: line[0] if re.search(rf"\b{line[1]}\.[A-Z]", source) else "",
        source,
        flags=re.MULTILINE,
    )
