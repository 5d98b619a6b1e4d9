"""Measures speed and scale against kubectl and Helm on the test cluster, and checks the project's targets.

    make bench ARGS='--only peers,startup --repeats 1'

Prints Markdown. The controllers are real and share the CPUs with the tools, so compare within one run, on a
quiet machine. Each figure is a median. Exits 1 if a target is missed.
"""

import argparse
import contextlib
import operator
import os
import signal
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from fake_nodes import ON_FAKE_NODES, fake_nodes
from model import container
from tools import APPLY, OURS, TOOLS, tool_names
from trial import STEPS, Sample, median, trials

Steps = dict[str, Sample]
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SECTIONS = ("peers", "reaction", "startup", "watches", "noise", "growth")


@dataclass
class Bench:
    out: Path
    rivals: list[str]
    repeats: int
    deployments: int
    unrelated: int
    replicas: int
    measured: dict[tuple[str, int, int, int], Steps] = field(default_factory=dict)
    targets: list[tuple[str, float, str, bool]] = field(default_factory=list)

    def target(self, what: str, value: float, comparison: str, bound: float) -> None:
        self.targets.append((what, value, f"{comparison} {bound:g}", COMPARISONS[comparison](value, bound)))

    def measure(self, tools: list[str], deployments: int, replicas: int = 2, noise: int = 0) -> dict[str, Steps]:
        """Measures the tools that have not been at this size, in turns so that any drift hits them alike."""
        size = (deployments, replicas, noise)
        with contextlib.ExitStack() as stack:
            new = {t: stack.enter_context(trials(t, self.out, noise)) for t in tools if (t, *size) not in self.measured}
            rounds = [{t: new[t].steps(deployments, replicas) for t in new} for _ in range(self.repeats)]
        for tool in new:
            self.measured[tool, *size] = {step: median([r[tool][step] for r in rounds]) for step in STEPS}
            for step, sample in self.measured[tool, *size].items():
                print_row(tool, f"{deployments} x {replicas}", noise, step, sample)
        return {tool: self.measured[tool, *size] for tool in tools}

    def ours(self, deployments: int, replicas: int = 2, noise: int = 0) -> Steps:
        return self.measure([OURS], deployments, replicas, noise)[OURS]

    def peers(self) -> None:
        others = self.measure([OURS, *self.rivals], self.deployments)
        ours = others.pop(OURS)
        for name, theirs in others.items():
            speedup = theirs["unchanged"].seconds / ours["unchanged"].seconds
            self.target(f"unchanged: times faster than {name}", speedup, ">=", 10 if name == "kubectl" else 3)
        self.target("unchanged: requests", ours["unchanged"].requests, "<=", self.deployments + 30)
        for step in ("install", "update"):
            for name, theirs in others.items():
                if not theirs[step].left:
                    self.target(f"{step}: times faster than {name}", theirs[step].seconds / ours[step].seconds, ">", 1)
                self.target(f"{step}: CPU relative to {name}", ours[step].cpu / theirs[step].cpu, "<", 1)
            self.target(f"{step}: requests", ours[step].requests, "<=", 2 * self.deployments + 30)
        self.target("Deployments left unfinished", sum(sample.left for sample in ours.values()), "<=", 0)
        self.target("peak MiB", max(sample.mib for sample in ours.values()), "<", 100)

    def reaction(self) -> None:
        with trials(OURS, self.out) as trial:
            seconds = statistics.median(trial.reaction() for _ in range(5 * self.repeats))
        self.target("ms from the deciding status to the exit", 1000 * seconds, "<", 50)

    def startup(self) -> None:
        races = {
            "one unchanged Deployment": (TOOLS[OURS].deploy, APPLY, "<"),
            "start-up": ("kubectl-rollout_watch version", "kubectl version --client", "<="),
        }
        with trials(OURS, self.out) as trial:
            trial.write(1, container(), pod=ON_FAKE_NODES)
            trial.space.run(f"{TOOLS[OURS].deploy} && {APPLY}")
            for what, (ours, theirs, comparison) in races.items():
                pairs = [(trial.time(ours).seconds, trial.time(theirs).seconds) for _ in range(7 * self.repeats)]
                our_ms, their_ms = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
                self.target(f"{what}: ms, against `{theirs}`", our_ms, comparison, round(their_ms, 1))

    def watches(self) -> None:
        one, many = self.ours(1)["install"], self.ours(self.deployments)["install"]
        self.target(f"watches for {self.deployments} Deployments, against one", many.watches, "<=", one.watches)
        with trials(OURS, self.out) as trial:
            self.target("requests in 30 s in which nothing happens", trial.idle_requests(30), "<=", 0)

    def noise(self) -> None:
        for count, bound in ((1, 1.2), (self.deployments, 1.5)):
            quiet, noisy = self.ours(count), self.ours(count, noise=self.unrelated)
            what = f"{count} among {self.unrelated} unrelated pods"
            self.worst_ratio(f"{what}: time", "seconds", noisy, quiet, bound)
            self.worst_ratio(f"{what}: memory", "mib", noisy, quiet, bound)

    def growth(self) -> None:
        many = 10 * self.deployments
        pairs = {
            f"{self.replicas} replicas": (self.ours(1, self.replicas // 10), self.ours(1, self.replicas)),
            f"{many} Deployments": (self.ours(self.deployments), self.ours(many)),
        }
        for what, (small, large) in pairs.items():
            self.worst_ratio(f"{what}, against a tenth: CPU", "cpu", large, small, 12)
            self.worst_ratio(f"{what}, against a tenth: memory", "mib", large, small, 12)

    def worst_ratio(self, what: str, column: str, steps: Steps, baseline: Steps, bound: float) -> None:
        ratio, step = max((getattr(steps[s], column) / getattr(baseline[s], column), s) for s in STEPS)
        self.target(f"{what} ratio in the worst step ({step})", ratio, "<=", bound)


def print_row(tool: str, size: str, noise: int, step: str, s: Sample) -> None:
    figures = f"{s.seconds:.2f} | {s.cpu:.2f} | {s.mib:.0f} | {s.requests:.0f} | {s.watches:.0f} | {s.left:.0f}"
    print(f"| {tool} | {size} | {noise} | {step} | {figures} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(SECTIONS), help="default: %(default)s")
    parser.add_argument("--peers", type=tool_names, default="kubectl,helm3,helm4", help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median (short ones get more)")
    parser.add_argument("--deployments", type=int, default=200, help="growth also runs ten times as many")
    parser.add_argument("--noise", type=int, default=5000, help="unrelated pods")
    parser.add_argument("--replicas", type=int, default=500, help="of the large Deployment")
    args = parser.parse_args()
    sections = args.only.split(",")
    if not set(sections) <= set(SECTIONS):
        parser.error(f"--only takes {','.join(SECTIONS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the fake nodes are removed
    out = Path(tempfile.mkdtemp(prefix="bench-"))
    bench = Bench(out, args.peers, args.repeats, args.deployments, args.noise, args.replicas)
    print(f"{os.cpu_count()} cores; median of {args.repeats}; output in {out}\n")
    print("| Tool | Deployments x pods | Unrelated pods | Step | Wall s | CPU s | MiB | Requests | Watches | Left |")
    print("|---" * 10 + "|", flush=True)
    try:
        with fake_nodes(out):
            for section in sections:
                getattr(bench, section)()
    finally:
        print("\n| Measure | Result | Target | |\n|---|---|---|---|")
        for what, value, target, met in bench.targets:
            print(f"| {what} | {round(value, 2):g} | {target} | {'met' if met else 'MISSED'} |")
    return int(not all(met for *_, met in bench.targets))


if __name__ == "__main__":
    sys.exit(main())
