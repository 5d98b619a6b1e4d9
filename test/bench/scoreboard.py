"""Runs deploy tools on the same scenarios in the test cluster, and scores their verdicts.

    make scoreboard ARGS='--tools rollout-watch,kubectl --only crash'

A cell shows the seconds to the verdict and what fell short: WRONG (the exit status), early (before the
answer could be known), late (after the scenario's bound) or mute (cause not named). Exits 1 if the first
tool falls short anywhere. Each run's manifest and output are kept in the folder named at the end.
"""

import argparse
import functools
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import broken
import faults
import healthy
import variations
from model import Scenario
from tools import OURS, TOOLS, tool_names
from workspace import Workspace, cluster_state


@dataclass
class Score:
    scenario: str
    broken: bool
    code: int
    seconds: float
    shortfalls: list[str]


def set_the_scene(scenario: Scenario, tool: str, space: Workspace) -> None:
    space.create()
    if scenario.given:
        space.write("given.yaml", scenario.given)
        space.run("kubectl apply -f given.yaml")
    for step, objects in enumerate(scenario.previous):
        space.write_app(objects)
        space.run(TOOLS[tool].seed)
        space.run(scenario.before, STEP=str(step))
    if not scenario.previous:
        space.run(scenario.before)
    space.write_app(scenario.manifest)


def deploy(scenario: Scenario, tool: str, space: Workspace) -> tuple[int, float]:
    began = time.monotonic()
    meanwhile = space.start(scenario.during, "during.log")
    process = space.start(TOOLS[tool].deploy, "output.log", T=f"{scenario.timeout}s", RECORD="--record=run.jsonl")
    try:
        process.wait(scenario.timeout + 30)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
    seconds = time.monotonic() - began
    meanwhile.wait()
    return process.wait(), seconds


def shortfalls(scenario: Scenario, tool: str, code: int, seconds: float, output: str) -> list[str]:
    right = code == scenario.code if tool.startswith(OURS) else bool(code) == bool(scenario.code)
    if not right:
        return ["WRONG"]
    if seconds < scenario.earliest:
        return ["early"]
    explained = re.search(scenario.names, " ".join(output.replace('\\"', '"').split()))
    return (["late"] if seconds > scenario.within else []) + ([] if explained else ["mute"])


def save_recordings(scores: list[Score], runs: Path, folder: Path) -> None:
    """Keeps the runs that gave the right answer, for the golden tests."""
    for score in scores:
        if not score.shortfalls:
            recording = (runs / score.scenario / "run.jsonl").read_bytes()
            (folder / f"{score.scenario}.jsonl.gz").write_bytes(gzip.compress(recording, mtime=0))


def play(tool: str, out: Path, scenario: Scenario) -> Score:
    space = Workspace(out / tool / scenario.name)
    try:
        set_the_scene(scenario, tool, space)
        code, seconds = deploy(scenario, tool, space)
    finally:
        space.start(f"kubectl delete ns $NS --wait=false; {scenario.after}", "setup.log").wait()
    found = shortfalls(scenario, tool, code, seconds, (space.folder / "output.log").read_text(errors="replace"))
    return Score(scenario.name, bool(scenario.code), code, round(seconds, 1), found)


def summary(tool: str, scores: list[Score]) -> str:
    wrong = [s for s in scores if "WRONG" in s.shortfalls]
    early = [s for s in scores if "early" in s.shortfalls]
    caught = [s for s in scores if s.broken and s not in wrong + early]
    return (
        f"{tool}: {sum(not s.shortfalls for s in scores)}/{len(scores)} clean; "
        f"wrong on {sum(s.broken for s in wrong)} broken and {sum(not s.broken for s in wrong)} healthy, "
        f"early on {len(early)}; of {sum(s.broken for s in scores)} broken, "
        f"{sum('late' not in s.shortfalls for s in caught)} caught in time "
        f"and {sum('mute' not in s.shortfalls for s in caught)} explained"
    )


def print_table(results: dict[str, list[Score]]) -> None:
    print(f"{'':32}" + "".join(f"{tool:19}" for tool in results))
    for row in zip(*results.values(), strict=True):
        print(f"{row[0].scenario:32}" + "".join(f"{' '.join([str(s.seconds), *s.shortfalls]):19}" for s in row))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tools", type=tool_names, default=OURS, help=f"of {','.join(TOOLS)}")
    parser.add_argument("--only", default="", help="a regular expression for scenario names")
    parser.add_argument("--faults", action="store_true", help="run the scenarios that kill the API server instead")
    parser.add_argument("--variations", action="store_true", help="run other forms of each rule instead")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the clean runs' recordings there")
    parser.add_argument("--jobs", type=int, default=8, help="scenarios at once")
    args = parser.parse_args()
    scenarios = healthy.SCENARIOS + broken.SCENARIOS
    if args.faults or args.variations:
        scenarios = faults.SCENARIOS if args.faults else variations.SCENARIOS
    chosen = [s for s in scenarios if re.search(args.only, s.name)]
    if not chosen:
        parser.error("no scenario matches")
    cluster_state()
    out = Path(tempfile.mkdtemp(prefix="scoreboard-"))
    results: dict[str, list[Score]] = {}
    for tool in args.tools:
        with ThreadPoolExecutor(1 if args.faults else args.jobs) as pool:
            results[tool] = list(pool.map(functools.partial(play, tool, out), chosen))
        (out / "results.json").write_text(json.dumps(results, indent=1, default=asdict))
    if args.save:
        save_recordings(results[OURS], out / OURS, args.save)
    print_table(results)
    print(f"\noutput: {out}")
    for tool in reversed(args.tools):
        print(summary(tool, results[tool]))
    return int(any(s.shortfalls for s in results[args.tools[0]]))


if __name__ == "__main__":
    sys.exit(main())
