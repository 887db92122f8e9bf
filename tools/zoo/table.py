"""The survey's results, in Markdown."""

from tools.isolation import read

SUITES = {
    "vision": "`paddle.vision`",
    "clas": "PaddleClas",
    "seg": "PaddleSeg",
    "ocr": "PaddleOCR",
    "det": "PaddleDetection",
    "nlp": "paddlenlp",
}
TOLERANCES = {"outputs": 1e-4, "gradients": 1e-3}
_COLUMNS = ("tried", "step on Paddle", "step here", "fail here", "unfinished", "compared", "agree")


def table(results):
    rows, lists = {}, []
    for suite, title in SUITES.items():
        groups = _sorted_out(results / suite)
        rows[title] = [len(groups[column]) for column in _COLUMNS]
        lists.append(f"\n### {title}\n")
        lists += [
            f"- **{heading[0].upper() + heading[1:]}:** {', '.join(groups[heading])}."
            for heading in groups
            if groups[heading] and heading not in ("tried", "step on Paddle", "compared")
        ]
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    cells = [("suite", *_COLUMNS), ["---"] * 8, *((title, *row) for title, row in rows.items())]
    return "\n".join([*(f"| {' | '.join(map(str, line))} |" for line in cells), *lists])


def _sorted_out(folder):
    groups = {name: [] for name in (*_COLUMNS, "differ", "overflow", "no step on Paddle")}
    for path in sorted(folder.glob("*.paddle.json")):
        name = path.name.removesuffix(".paddle.json")
        groups["tried"].append(name)
        if "error" in read(path):
            groups["no step on Paddle"].append(name)
            continue
        groups["step on Paddle"].append(name)
        ours = read(folder / f"{name}.simamp.json")
        if ours is None or ours.get("is_slow"):
            groups["unfinished"].append(name)
        elif "error" in ours:
            groups["fail here"].append(f"{name} (`{ours['error'][:110].replace('`', '')}`)")
        else:
            groups["step here"].append(name)
            if skipped := [level for level in ("O1", "O2") if not ours[level]]:
                groups["overflow"].append(f"{name} ({', '.join(skipped)})")
            if "outputs" in ours:
                groups["compared"].append(name)
                if all(ours[kind] <= most for kind, most in TOLERANCES.items()):
                    groups["agree"].append(name)
                else:
                    noise = _distances(read(path)["noise"])
                    groups["differ"].append(f"{name} ({_distances(ours)}; noise {noise})")
    return groups


def _distances(result):
    return ", ".join(f"{result[kind]:.0e}" for kind in TOLERANCES)
