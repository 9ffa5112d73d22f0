"""Write each C snippet of the manual into a folder, for scenes.c: `extract.py FOLDER`.

A whole program becomes PAGE_N.c. Of any other, the functions go to PAGE_N.h, and the rest to
PAGE_N.inc. It fails if scenes.c leaves one of those out.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SNIPPET = re.compile(r"^```c\n(.*?)^```", re.DOTALL | re.MULTILINE)
FUNCTION = re.compile(r"^static [^=;]*?\) \{\n.*?^\}\n", re.DOTALL | re.MULTILINE)


def parts_of(page: Path) -> Iterator[tuple[str, str]]:
    text = page.read_text(encoding="utf-8")
    for number, found in enumerate(SNIPPET.finditer(text), 1):
        code, name = found[1], f"{page.stem}_{number}"
        if "int main(" in code:
            yield f"{name}.c", code
            continue
        rest = FUNCTION.sub("", code)
        if rest != code:
            yield f"{name}.h", "".join(FUNCTION.findall(code))
        if ";" in rest:
            yield f"{name}.inc", rest


def main() -> None:
    folder, scenes = Path(sys.argv[1]), Path(__file__).with_name("scenes.c").read_text()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for name, code in parts_of(page):
            if not name.endswith(".c") and f'#include "{name}"' not in scenes:
                sys.exit(f"tests/docs/scenes.c does not run {name}, from {page.name}")
            (folder / name).write_text(code, encoding="utf-8")


if __name__ == "__main__":
    main()
