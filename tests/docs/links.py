"""Check the links of the manual in a folder, and that its README lists every page."""

import re
import sys
from pathlib import Path


def prose_of(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_sound(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return "://" in link or (target.exists() and (not anchor or anchor in anchors_of(target)))


def main() -> None:
    top = Path(sys.argv[1])
    pages = sorted(top.glob("docs/*.md"))
    index = prose_of(top / "README.md").partition("## Manual")[2]
    faults = [f"README.md does not list {p.name}" for p in pages if f"(docs/{p.name})" not in index]
    for page in [*top.glob("*.md"), *pages]:
        links = re.findall(r"\]\(([^)\s]+)\)", prose_of(page))
        faults += [f"{page}: {link} leads nowhere" for link in links if not is_sound(page, link)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
