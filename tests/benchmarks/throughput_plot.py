"""The chart of the throughput benchmark."""

from matplotlib.figure import Figure

LINES = {
    "do-nothing": ("both plugins off, do-nothing extender (enforces nothing)", "0.6", ":"),
    "full": ("full", "tab:blue", "-"),
    "offload": ("offload", "tab:cyan", "--"),
    "alongside": ("alongside", "tab:green", "--"),
    "tuned": ("stock, tuned", "tab:orange", "--"),
    "stock": ("stock", "tab:red", "-"),
}


def plot(rows, path):
    rows = [row for row in rows if row["burst"] == "anti-affinity"]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for contestant, (label, colour, style) in LINES.items():
        if points := [(row["pods"], row["rate"]) for row in rows if row["contestant"] == contestant]:
            axes.loglog(*zip(*points, strict=True), label=label, color=colour, linestyle=style, marker="o")
    sizes = {row["pods"]: row["nodes"] for row in rows}
    axes.set_xticks(list(sizes), [f"{pods:,}\n{nodes:,}" for pods, nodes in sizes.items()])
    rates = [10, 20, 50, 100, 200, 500]
    axes.set_yticks(rates, map(str, rates))
    axes.minorticks_off()
    axes.set(xlabel="running pods, nodes", ylabel="pods bound a second")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)
