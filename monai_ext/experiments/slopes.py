"""He et al.'s smoothness analysis: how far a surface moves from one A-scan to the next."""

import numpy as np
from matplotlib.figure import Figure

from monai_ext.experiments.study import Study, Table


def run(study: Study) -> dict[str, Table]:
    """Table `slopes` and its histogram, over the scored columns."""
    sources = {"labels": [graders[0] for _, graders in study.test], study.bundles[0]: study.results(study.bundles[0])}
    if "surface_regression" in study.bundles:
        sources.update({model: study.results(model) for model in ("surface_regression", "surface_regression:map")})
    first, last = study.manifest.columns or (0, None)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    rows = []
    for name, results in sources.items():
        steps = np.concatenate([np.diff(r.boundaries[..., first : last and last + 1]).ravel() for r in results])
        steps = steps[np.isfinite(steps)]
        axes.hist(steps.clip(-20, 20), 41, range=(-20.5, 20.5), histtype="step", log=True, label=name)
        over = {f"steps_over_{limit}_px": int((abs(steps) > limit).sum()) for limit in (5, 10)}
        rows.append({"model": name, "largest_step_px": float(abs(steps).max()), **over})
    axes.set(xlabel="Step between neighbouring A-scans (px, clipped to 20)", ylabel="Count")
    axes.legend()
    study.save_plot("slopes", figure)
    return {"slopes": rows}
