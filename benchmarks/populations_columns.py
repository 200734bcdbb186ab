import numpy as np
from scipy import stats

SHAPES = {
    "normal": stats.norm(),
    "gamma(4)": stats.gamma(4),
    "lognormal(0.4)": stats.lognorm(0.4),
    "Student(5)": stats.t(5),
    "Laplace": stats.laplace(),
    "beta(2, 2)": stats.beta(2, 2),
    "uniform": stats.uniform(),
}


def simulate(n, d, shapes, gap, rng):
    """Rows, their populations, and the populations' weights and means.

    Each population has independent coordinates of one shape. The nearest means are `gap` sd apart. The
    columns are then mixed so as to be correlated, and half the time each population is also turned and
    stretched.
    """
    k = len(shapes)
    weights = rng.dirichlet(np.full(k, 10.0))
    label = rng.choice(k, n, p=weights)
    unlike = rng.random() < 0.5
    roots = [
        np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.7, 1.4, d) if unlike else np.eye(d)
        for _ in shapes
    ]
    means = [np.zeros(d)]
    while len(means) < k:  # each new one is `gap` from an earlier one, and no nearer to any
        j, beside, step = len(means), rng.integers(len(means)), rng.normal(size=d)
        pooled = [(roots[i] @ roots[i].T + roots[j] @ roots[j].T) / 2 for i in range(j)]
        mean = means[beside] + gap * step / np.sqrt(step @ np.linalg.solve(pooled[beside], step))
        if all(
            (mean - m) @ np.linalg.solve(c, mean - m) > 0.999 * gap**2
            for m, c in zip(means, pooled, strict=True)
        ):
            means.append(mean)
    rows = np.empty((n, d))
    for j, law in enumerate(SHAPES[shape] for shape in shapes):
        standard = (law.rvs((np.sum(label == j), d), random_state=rng) - law.mean()) / law.std()
        rows[label == j] = means[j] + standard @ roots[j].T
    mixing = np.linalg.cholesky(rng.uniform(0, 0.8) ** np.abs(np.subtract.outer(range(d), range(d))))
    return rows @ mixing.T, label, weights, np.array(means) @ mixing.T


def problem(seed, n):
    """A random design: its description, and what `simulate` gives."""
    rng = np.random.default_rng(seed)
    k, d, gap = 1 + seed % 5, rng.choice([2, 2, 3, 4, 6, 10]), rng.choice([3, 4, 5])
    names = list(SHAPES)
    shapes = [names[seed % len(names)]] * k if rng.random() < 0.7 else list(rng.choice(names, k))
    kind = shapes[0] if len(set(shapes)) == 1 else "unlike"
    return {"k": k, "d": int(d), "gap": int(gap), "shape": kind}, simulate(n, d, shapes, gap, rng)
