"""The chart of the throughput benchmark."""

from matplotlib.figure import Figure

BURSTS = ("anti-affinity", "no rules", "zone spread")
LINES = {
    "alongside": ("alongside", "tab:blue", "-"),
    "offload": ("offload", "tab:cyan", ":"),
    "full": ("full", "tab:green", ":"),
    "alongside-unbatched": ("alongside, no batches", "0.6", "--"),
    "tuned": ("stock, tuned", "tab:orange", "--"),
    "stock": ("stock", "tab:red", "-"),
}
RATES = [10, 20, 50, 100, 200, 500, 1000]


def plot(rows, path):
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    panels, lines = figure.subplots(1, len(BURSTS), sharey=True), {}
    sizes = {row["pods"]: row["nodes"] for row in rows}
    for burst, axes in zip(BURSTS, panels, strict=True):
        axes.set(xscale="log", yscale="log", title=burst, xlabel="running pods, nodes")
        for contestant, (label, colour, style) in LINES.items():
            if own := [row for row in rows if (row["burst"], row["contestant"]) == (burst, contestant)]:
                pods, rates = [row["pods"] for row in own], [row["rate"] for row in own]
                [lines[label]] = axes.plot(pods, rates, color=colour, linestyle=style, marker="o")
        axes.set_xticks(list(sizes), [f"{pods:,}\n{nodes:,}" for pods, nodes in sizes.items()])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels[0].set_yticks(RATES, map(str, RATES))
    panels[0].set_ylabel("pods bound a second")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(LINES))
    figure.savefig(path, dpi=110)
