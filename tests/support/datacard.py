"""A datacard's likelihood, by the formulae of Combine's manual. It shares no code with the export.

`parse` gives the fields of Combine's own Datacard that `fit` needs, so either can be fitted.
"""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import uproot
from iminuit import Minuit


def parse(path):
    lines = [line.split() for line in path.read_text().splitlines() if line[0] != "#"]
    (shapes,) = (line[3:] for line in lines if line[0] == "shapes")
    at = next(at for at, line in enumerate(lines) if line[0] == "rate")
    channels, names, numbers, rates = (line[1:] for line in lines[at - 3 : at + 1])
    card = SimpleNamespace(shapeMap={"*": {"*": shapes}}, systs=[], binParFlags={})
    card.keyline = [(c, p, int(n) <= 0) for c, p, n in zip(channels, names, numbers, strict=True)]
    card.exp, card.rateParams, card.frozenNuisances = defaultdict(dict), defaultdict(list), set()
    for (channel, name, _), rate in zip(card.keyline, rates, strict=True):
        card.exp[channel][name] = float(rate)
    for name, kind, *rest in lines[at + 1 :]:
        if kind == "rateParam":
            card.rateParams["AND".join(rest[:2])].append([[name, rest[2]], rest[3]])
        elif kind == "autoMCStats":
            card.binParFlags[name] = (float(rest[0]),)
        elif kind == "edit":
            card.frozenNuisances.add(rest[1])
        elif kind == "param":
            card.systs.append([name, False, kind, rest, []])
        else:
            effects = defaultdict(dict)
            for (channel, process, _), entry in zip(card.keyline, rest, strict=True):
                pair = "/" in entry and [float(each) for each in entry.split("/")]
                effects[channel][process] = pair or float(entry.replace("-", "0"))
            card.systs.append([name, False, kind, [], effects])
    return card


def step(x):
    return np.where(abs(x) < 1, x * (x * x * (3 * x * x - 10) + 15) / 8, np.sign(x))


def model(card, folder):
    """-2 ln L as a function of an array, and each parameter's start and limits."""
    file, nominal_name, varied_name = card.shapeMap["*"]["*"]
    parameters, priors, columns = {"r": (1, (0, 10))}, {}, defaultdict(list)

    def place(name, start=0, limits=(-5, 5)):
        parameters.setdefault(name, (start, limits))
        return [*parameters].index(name)

    with uproot.open(folder / file) as root:
        stored = {name: root[name] for name in root.keys(cycle=False, filter_classname="TH1*")}

    def read(pattern, channel, process, systematic=""):
        name = pattern.replace("$CHANNEL", channel).replace("$PROCESS", process)
        return stored.get(name.replace("$SYSTEMATIC", systematic))

    for channel, process, is_signal in card.keyline:
        histogram = read(nominal_name, channel, process)
        nominal, factors, rows = histogram.values(), [0] * is_signal, []
        assert np.isclose(nominal.sum(), card.exp[channel][process], rtol=1e-6)
        for (name, start, *_), limits in card.rateParams.get(f"{channel}AND{process}", []):
            factors.append(place(name, float(start), tuple(map(float, limits[1:-1].split(",")))))
        for name, _, kind, _, effects in card.systs:
            if kind == "param" or not (effect := effects[channel][process]):
                continue
            priors[name], shifts = (0, 1), np.zeros((2, len(nominal)))
            sides = [read(varied_name, channel, process, name + s) for s in ("Down", "Up")]
            if kind == "shape" or (kind == "shape?" and sides[0]):
                effect = [side.values().sum() / nominal.sum() for side in sides]
                shifts = [s.values() / k - nominal for s, k in zip(sides, effect, strict=True)]
            rows.append([place(name), *np.log(effect), *shifts[0], *shifts[1]])
        rows = np.array(rows).reshape(-1, 3 + 2 * len(nominal))
        columns[channel].append((process, nominal, histogram.variances(), factors, rows))
    priors |= {
        name: [*map(float, args)] for name, _, kind, args, _ in card.systs if kind == "param"
    }
    normal = [place(name) for name in priors], *np.array([*priors.values()]).reshape(-1, 2).T
    seen, shifted, scaled = {}, {}, {}
    for channel, own in columns.items():
        seen[channel] = read(nominal_name, channel, "data_obs").values()
        bins = range(len(seen[channel]))
        if (threshold := card.binParFlags.get(channel, [None])[0]) == 0:
            shifted[channel] = [place(f"{channel}_{at}") for at in bins]
        for process, nominal, variances, *_ in own if threshold else ():
            scaled[channel, process] = [
                (at, place(f"{channel}_{process}_{at}", 1, (1e-6, 10)), round(events**2 / variance))
                for at, events, variance in zip(bins, nominal, variances, strict=True)
                if variance
            ]

    def cost(p):
        total = np.sum(((p[normal[0]] - normal[1]) / normal[2]) ** 2)
        for channel, own in columns.items():
            mean = variance = 0
            for process, nominal, variances, factors, rows in own:
                x, (low, high) = p[rows[:, 0].astype(int)], rows[:, 1:3].T
                down, up = np.split(rows[:, 3:], 2, axis=1)
                scale = p[factors].prod() * np.exp(
                    x @ (high - low + (high + low) * step(2 * x)) / 2
                )
                shape = np.maximum(nominal + (x @ (up - down) + x * step(x) @ (up + down)) / 2, 0)
                for at, index, events in scaled.get((channel, process), ()):
                    shape[at] *= p[index]
                    total += 2 * events * (p[index] - np.log(p[index]))
                mean, variance = mean + scale * shape, variance + scale**2 * variances
            if channel in shifted:
                mean = mean + p[shifted[channel]] * np.sqrt(variance)
                total += np.sum(p[shifted[channel]] ** 2)
            total += 2 * np.sum(mean - seen[channel] * np.log(np.maximum(mean, 1e-9)))
        return total

    return cost, parameters


def fit(card, folder, strength=None):
    cost, parameters = model(card, folder)
    starts, limits = zip(*parameters.values(), strict=True)
    minuit = Minuit(cost, np.array(starts, float), name=list(parameters))
    minuit.limits, minuit.errors, minuit.tol = limits, 0.1, 0.01
    minuit.fixed = [name in card.frozenNuisances for name in parameters]
    if strength is not None:
        minuit.fixto("r", strength)
    return minuit.migrad()
