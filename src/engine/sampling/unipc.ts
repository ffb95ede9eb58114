/** UniPC (Zhao et al., 2023), variant bh2: a multistep solver that corrects each step with the next one's model output. */
import { sum, type Floats } from "../../core/tensor";
import { mix, predictClean, TIMESTEPS, type Estimate, type SamplerState, type Trajectory, type Velocity } from "./flow";

function logSignalToNoise(sigma: number): number {
  return Math.log((1 - sigma) / sigma);
}

/** The weights w for which Σ w·node^k equals moments[k], for every k below the number of nodes. */
function quadratureWeights(nodes: readonly number[], moments: readonly number[]): number[] {
  return nodes.map((node, index) => {
    let basis = [1]; // The coefficients of this node's Lagrange polynomial.
    for (const other of nodes.toSpliced(index, 1)) {
      basis = [0, ...basis].map((lower, power) => (lower - other * (basis.at(power) ?? 0)) / (node - other));
    }
    return sum(basis.map((coefficient, power) => coefficient * moments[power]));
  });
}

/** Moves `x` from the level of `base` to `sigma`. Each of the `others` raises the order by one. */
function advance(x: Floats, sigma: number, base: Estimate, others: readonly Estimate[]): Floats {
  const h = logSignalToNoise(sigma) - logSignalToNoise(base.sigma);
  const decay = Math.expm1(-h);
  const nodes = others.map((other) => (logSignalToNoise(other.sigma) - logSignalToNoise(base.sigma)) / h);

  let moment = decay;
  const moments = nodes.map((_, index) => (moment = ((index + 1) * moment) / -h - 1) / decay);
  const weights = nodes.length === 1 ? [0.5] : quadratureWeights(nodes, moments);
  const pulls = nodes.map((node, index) => (-(1 - sigma) * decay * weights[index]) / node);
  return mix(
    [sigma / base.sigma, x],
    [-(1 - sigma) * decay - sum(pulls), base.clean],
    ...others.map((other, index): [number, Floats] => [pulls[index], other.clean]),
  );
}

export async function* unipc(
  velocity: Velocity,
  sigmas: readonly number[],
  first: Floats,
  order: number,
  state: SamplerState,
): Trajectory {
  const steps = sigmas.length - 1;
  while (state.step < steps) {
    const { step, x = first, start = first, history = [] } = state;
    const sigma = Math.fround(sigmas[step]);
    const timestep = Math.trunc(sigmas[step] * TIMESTEPS);
    const estimate = { sigma, clean: predictClean(x, sigma, await velocity(x, timestep)) };
    if (step < steps - 1) {
      state.start = step > 0 ? advance(start, sigma, history[0], [...history.slice(1), estimate]) : start;
      state.history = [estimate, ...history].slice(0, Math.min(order, steps - step));
      state.x = advance(state.start, Math.fround(sigmas[step + 1]), estimate, state.history.slice(1));
    }
    Object.assign(state, { step: step + 1, clean: estimate.clean });
    yield estimate.clean;
  }
}
