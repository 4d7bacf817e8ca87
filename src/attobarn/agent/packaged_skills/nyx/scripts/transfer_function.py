"""Write CAMB's linear transfer functions for a flat ΛCDM universe with massless neutrinos.

The seven columns have no header: k, then CDM, baryons, photons, massless neutrinos, massive
neutrinos and all matter, each as CAMB gives it (the density contrast over k², at redshift z).
"""

import argparse
from pathlib import Path

import camb
import numpy as np

COLUMNS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("h", "omega-b", "omega-c", "n-s", "z"):
        parser.add_argument(f"--{name}", type=float, required=True)
    parser.add_argument("--k-max", type=float, default=300, help="in 1/Mpc")
    parser.add_argument("--k-unit", choices=["h/Mpc", "1/Mpc"], default="h/Mpc")
    parser.add_argument("--output", type=Path, required=True)
    given = parser.parse_args()
    given.output.parent.mkdir(parents=True, exist_ok=True)

    h = given.h
    parameters = camb.CAMBparams(WantCls=False, DoLensing=False)
    parameters.set_cosmology(
        H0=100 * h, ombh2=given.omega_b * h**2, omch2=given.omega_c * h**2, mnu=0
    )
    parameters.InitPower.set_params(ns=given.n_s)
    parameters.set_matter_power(redshifts=[given.z], kmax=given.k_max, k_per_logint=30)
    results = camb.get_transfer_functions(parameters)
    table = results.get_matter_transfer_data().transfer_data[:COLUMNS, :, 0].T.astype(float)
    if given.k_unit == "1/Mpc":
        table[:, 0] *= h
    np.savetxt(given.output, table, fmt="%.6e")
    print(
        f"Wrote {len(table)} rows to {given.output}: k from {table[0, 0]:.3g} to "
        f"{table[-1, 0]:.3g} {given.k_unit}, at z = {given.z:g}, by CAMB {camb.__version__}."
    )


if __name__ == "__main__":
    main()
