"""Measures the built-in rater: `python -m benchmarks.importance [--mistakes]`."""

import argparse
import statistics
import time

from benchmarks.importance_fit import cross_validated_errors
from benchmarks.importance_sets import read_set
from memgov.text.analysis import Analysis
from memgov.text.rating.rater import PERMANENT

MAX_TEXT = 32_000
AWKWARD_SHAPES = {
    "prose": lambda n: f"Last week I took train {n} to Ghent with my sister. ",
    "Chinese prose": lambda n: f"上周我和姐姐坐{n}次列车去了苏州。",
    "tiny sentences": lambda n: f"{chr(0x4E00 + n % 20_000)}。",
    "one word": lambda n: "a",
    "digits": lambda n: "1 ",
    "commas": lambda n: ", ",
    "combining marks": lambda n: "\u0301\u0316",
    "denied facts": lambda n: "not allergic to nuts ",
    "unfinished rules": lambda n: "please send, ",
    "unfinished Chinese facts": lambda n: "我对每次有",
}


def report_protection(name: str, *, show_mistakes: bool) -> None:
    rows = read_set(f"protection_{name}")
    for label in ("core", "near_miss"):
        texts = [row["text"] for row in rows if row["label"] == label]
        protected = {text for text in texts if Analysis(text).rating().importance >= PERMANENT}
        share = len(protected) / len(texts)
        print(f"{name}, {label}: {len(protected)} of {len(texts)} protected ({share:.0%})")
        if show_mistakes:
            for text in texts:
                if (text in protected) != (label == "core"):
                    print(f"    {text}")


def _class_of(text: str, *, has_task: bool) -> str:
    inferred = Analysis(text).ttl_class
    return "task" if has_task and inferred == "general" else inferred


def report_classes(*, show_mistakes: bool) -> None:
    rows = read_set("classes")
    guesses = [(row, _class_of(row["text"], has_task=bool(row["has_task"]))) for row in rows]
    wrong = [(row, guess) for row, guess in guesses if guess != row["label"]]
    expiring = sum(guess in ("task", "environment") for _, guess in wrong)
    print(f"classes: {len(rows) - len(wrong)} of {len(rows)} right, {expiring} wrongly expiring")
    if show_mistakes:
        for row, guess in wrong:
            print(f"    {row['text']} ({guess}, not {row['label']})")


def milliseconds(text: str) -> float:
    """Processor time, which other work on the machine disturbs less than the clock."""
    start = time.process_time()
    Analysis(text).rating()
    return (time.process_time() - start) * 1000


def report_speed() -> None:
    times = [milliseconds(row["text"]) for row in read_set("training") * 5]
    slow = statistics.quantiles(times, n=100)[-1]
    print(f"one memory: median {statistics.median(times):.2f} ms, 99th percentile {slow:.2f} ms")
    for name, piece in AWKWARD_SHAPES.items():
        text = "".join(map(piece, range(MAX_TEXT)))[:MAX_TEXT]
        quarter, whole = milliseconds(text[: MAX_TEXT // 4]), milliseconds(text)
        print(f"{name}: {quarter:.0f} ms for 8,000 characters, {whole:.0f} ms for 32,000")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mistakes", action="store_true", help="list the misjudged texts")
    show_mistakes = parser.parse_args().mistakes
    report_protection("held_out", show_mistakes=show_mistakes)
    report_protection("tuning", show_mistakes=show_mistakes)
    report_classes(show_mistakes=show_mistakes)
    model, constant = cross_validated_errors()
    print(f"model: cross-validated mean error {model:.3f} (a constant guess: {constant:.3f})")
    report_speed()


if __name__ == "__main__":
    main()
