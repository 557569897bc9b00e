from types import SimpleNamespace

from dmfp_scripts.cli.console import print_table, saving_tables


def test_a_table_of_many_agents_cuts_no_cell(capsys):
    header, row = [f"agent-{i}-constants-paper" for i in range(40)], ["13.45 (5 stuck)"] * 40
    print_table(header, [row])
    lines = capsys.readouterr().out.strip().splitlines()
    assert [[x.strip() for x in lines[i].split("|")[1:-1]] for i in (0, 2)] == [header, row]


def test_each_table_of_a_measurement_is_saved_under_its_command(here):
    for command, args in (
        ("benchmark speed", SimpleNamespace(out="runs/benchmark")),
        ("benchmark regret", SimpleNamespace(out="runs/benchmark")),
        ("fit", SimpleNamespace(out=None)),
    ):
        with saving_tables(command, ["--agents", "dmfp --beta 1"], args):
            print_table(["a", "b"], [["x", "[1]"]], "Caption:")
    print_table(["a", "b"], [["after", "all"]])
    blocks = (here / "runs/benchmark/tables.md").read_text().strip().split("\n\n")
    assert [x.split("`")[1] for x in blocks[::3]] == [
        f"dmfp benchmark {x} --agents 'dmfp --beta 1'" for x in ("speed", "regret")
    ]
    assert blocks[1::3] == ["Caption:"] * 2
    assert blocks[2::3] == ["| a |   b |\n|---|-----|\n| x | [1] |"] * 2
