"""Markdown tables, printed a row at a time so that a long benchmark shows its progress."""


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*columns: str) -> None:
    row(*columns)
    print("|---" * len(columns) + "|")


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    header(*columns)
