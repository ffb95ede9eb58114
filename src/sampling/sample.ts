import type { SamplerConfig } from "../core/configs";
import { range, type Floats } from "../core/tensor";
import { mix, predictClean, TIMESTEPS, type Trajectory, type Velocity } from "./flow";
import { schedule } from "./schedules";
import { unipc } from "./unipc";

async function* euler(velocity: Velocity, sigmas: readonly number[], x: Floats): Trajectory {
  for (const step of range(sigmas.length - 1)) {
    const [sigma, next] = sigmas.slice(step);
    const direction = await velocity(x, sigma * TIMESTEPS);
    yield predictClean(x, sigma, direction);
    x = mix([1, x], [next - sigma, direction]);
  }
}

/** A consistency model jumps to a clean guess, which then gets fresh noise at the next level. */
async function* rcm(velocity: Velocity, sigmas: readonly number[], noise: () => Floats): Trajectory {
  let clean: Floats | undefined;
  for (const sigma of sigmas.slice(0, -1)) {
    const x = clean ? mix([1 - sigma, clean], [sigma, noise()]) : mix([sigma, noise()]);
    clean = predictClean(x, sigma, await velocity(x, sigma * TIMESTEPS));
    yield clean;
  }
}

/** `noise` draws one latent's worth. */
export function sample(config: SamplerConfig, steps: number, velocity: Velocity, noise: () => Floats): Trajectory {
  const sigmas = schedule(config, steps);
  switch (config.kind) {
    case "rcm":
      return rcm(velocity, sigmas, noise);
    case "euler":
      return euler(velocity, sigmas, noise());
    case "unipc":
      return unipc(velocity, sigmas, noise(), config.order);
  }
}
