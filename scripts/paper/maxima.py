"""Table 1 and Figure 2: the formulas for the expected maximum, side by side."""

import numpy as np

from dmfp.report.curves import finish, styles
from dmfp_core.maxima import expected_max, sampled_expected_max

from .report import Effort, Report, Row, panels, table

# The paper does not state its parameters. Those of its first two columns follow from its entries.
COLUMNS = ((0.0, 0.9683245855), (0.9832174419, 0.3822843261), None, None)
PRINTED = {
    "monte-carlo": (1.1261417367, 1.4278245252, 1.9965215452, 1.4667868827),
    "exact": (1.1261270919, 1.4278005320, 1.9965940928, 1.4668164213),
    "afonja": (1.1261270919, 1.4278005320, 1.9965940928),
    "ross": (1.1515498802, 1.4885300836, 2.6062061621, 2.0133558752),
    "aven": (1.9366491711, 1.7477860941, 2.7272233051, 2.5949895751),
    "bertsimas-max": (1.9366491711, 1.7477860941, 2.7231229198, 2.204443024),
    "bertsimas-min": (1.9366491711, 1.7477860941, 2.7244871754, 2.3534389117),
    "bertsimas-identical": (1.9366491711, 1.7477860941),
    "kamath-upper": (1.7372930018,),
    "kamath-lower": (0.8324734769,),
}


def table1(effort: Effort) -> Report:
    rows: list[Row] = []
    for column, parameters in enumerate(COLUMNS):
        for method, printed in PRINTED.items():
            if column >= len(printed):
                continue
            row = {"column": column + 1, "formula": method, "printed": printed[column]}
            if parameters is None:
                rows.append(row | {"note": "parameters not recoverable"})
                continue
            mean, std = np.full(5, parameters[0]), parameters[1]
            if method == "monte-carlo":
                samples = 10**5 if effort.quick else 10**8
                value, error = sampled_expected_max(mean, std, samples=samples, seed=effort.seed)
                rows.append(row | {"ours": value, "standard_error": error})
            elif method == "ross":
                for note, k, c in ("best c", 5, None), ("c = 2", 5, 2), ("c = 1, two terms", 2, 1):
                    value = expected_max(mean[:k], std, method, ross_c=c)
                    rows.append(row | {"note": note, "ours": value})
            else:
                rows.append(row | {"ours": expected_max(mean, std, method)})
    return table("Table 1: the expected maximum of five normals", rows)


def figure2(effort: Effort) -> Report:
    figure, [[axes]] = panels("Figure 2: the expected maximum of k standard normals")
    sizes, rows = range(2, 11), []
    names = {"exact": "exact (Eq 6)", "aven": "Aven (Eq 19)", "kamath-lower": "Kamath (Eq 24)"}
    for (method, label), style in zip(names.items(), styles(), strict=False):
        values = [expected_max(np.zeros(k), 1.0, method) for k in sizes]
        rows += [{"series": method, "k": k, "ours": v} for k, v in zip(sizes, values, strict=True)]
        axes.plot(sizes, values, label=label, **style)
    for k in sizes:
        value, error = sampled_expected_max(np.zeros(k), 1.0, samples=2000, seed=effort.seed + k)
        rows.append({"series": "monte-carlo", "k": k, "ours": value, "standard_error": error})
        legend = "2,000 samples, ± 2 SE" if k == sizes[0] else None
        axes.errorbar(k, value, 2 * error, fmt="k.", capsize=3, label=legend)
    axes.legend(frameon=False)
    finish(axes, "k", "Expected maximum")
    return Report(rows, figure)
