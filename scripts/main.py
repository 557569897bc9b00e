"""The `dmfp` command. Nothing heavy is imported until a subcommand has been chosen."""

import importlib
import sys
from collections.abc import Sequence

from dmfp_core.errors import DivergenceError, InputError, RunError, unknown

COMMANDS = {
    "train": ("train", "Train one agent, recording its regret for TensorBoard."),
    "compare": ("cli.compare", "Run agents over many seeds; get a table and a figure."),
    "evaluate": ("cli.evaluate", "Play a run's learned policy, without exploring or learning."),
    "inspect": ("cli.inspect_run", "Draw what a run's agent believes."),
    "fit": ("cli.fit", "Recommend a policy from a log, and say what it is worth."),
    "reproduce": ("cli.reproduce", "Recompute the DMFP paper, or the Bayes-UCBVI slides."),
    "benchmark regret": ("benchmarks.regret", "Score agents on fixed tasks and task families."),
    "benchmark invariance": ("benchmarks.invariance", "Write the same tasks down in other ways."),
    "benchmark warm-start": (
        "benchmarks.warm_start",
        "Start agents from logs, and start them cold.",
    ),
    "benchmark minigrid": ("benchmarks.grids", "Train tabular agents on MiniGrid."),
    "benchmark strens": ("benchmarks.strens", "Play Strens's Chain and Loop."),
    "benchmark tune": ("benchmarks.tune", "Search each agent's defaults with the same budget."),
    "benchmark tasks": ("benchmarks.tasks", "Solve Gymnasium's tasks, DeepSea and RiverSwim."),
    "benchmark quantities": ("benchmarks.quantities", "Learn classic control and stock tasks."),
    "benchmark speed": ("benchmarks.speed", "Time the suite against its peers, on one core."),
    "benchmark scale": ("benchmarks.scale", "Measure time and memory against states and workers."),
    "benchmark calibration": ("benchmarks.calibration", "Test the posterior's intervals."),
    "benchmark logs": ("benchmarks.logs", "Test values and advice from logs against the truth."),
    "benchmark deep": ("benchmarks.deep", "Measure how the deep agents learn."),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    depth = 2 if words[:1] == ["benchmark"] else 1
    if words == ["--version"]:
        from importlib.metadata import version

        print(f"dmfp {version('dmfp')}")
        return 0
    if len(words) < depth or words[depth - 1] in ("-h", "--help"):
        print("usage: dmfp COMMAND [--help] ...\n\nBayesian exploration for Gymnasium.\n")
        print(*(f"  {name:<23}{text}" for name, (_, text) in COMMANDS.items()), sep="\n")
        return 0
    from .cli.messages import printed, with_flags

    try:
        with printed():
            return _dispatch(" ".join(words[:depth]), words[depth:])
    except (InputError, DivergenceError, RunError, OSError) as error:
        words = ["error:", *str(error).split(), *getattr(error, "__notes__", ())]
        print(with_flags(" ".join(words)), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as error:
        print("Interrupted.", *map(with_flags, getattr(error, "__notes__", ())), file=sys.stderr)
        return 130


def _dispatch(command: str, words: list[str]) -> int:
    if command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    from .cli.console import announcing_compilation, saving_tables
    from .cli.parsing import parse, print_help

    module = importlib.import_module(f".{COMMANDS[command][0]}", __package__)
    prog = f"dmfp {command}"
    if {"-h", "--help"} & set(words):
        print_help(module.Args, prog)
        if hasattr(module, "print_agent_help"):
            module.print_agent_help(words)
        return 0
    with announcing_compilation():
        if hasattr(module, "run_words"):  # its flags depend on the agents chosen
            return int(module.run_words(words))
        with saving_tables(command, words, args := parse(module.Args, words, prog)):
            return int(module.run(args))
