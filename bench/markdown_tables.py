"""Prints Markdown tables."""


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")


def number(value: float) -> str:
    return f"{value:#.3g}" if value < 99.95 else f"{value:,.0f}"
