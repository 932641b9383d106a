"""Printing Markdown tables."""

from roomtrace.evaluation.rates import Rate


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*names):
    print()
    print_row(*names)
    print_row("---", *["---:"] * (len(names) - 1))


def format_rate(hits, hotel_ids):
    """Return the percentage of `hits` with its 95% confidence interval, clustered by `hotel_ids`."""
    return str(Rate.from_scores(hits, hotel_ids)).replace("%", "") if len(hits) else "none"
