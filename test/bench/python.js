import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";

export const BASELINES = join(import.meta.dirname, "baselines.py");
const VENV = join(import.meta.dirname, "../../node_modules/.cache/bench-python");

/** `$PYTHON` or `python3` if it has the baselines' libraries, and otherwise an environment that gets them. */
export function findPython() {
  const [system, own] = [process.env.PYTHON ?? "python3", join(VENV, "bin/python")];
  const ready = [system, own].find(
    (python) => spawnSync(python, ["-c", "import diffusers, onnxscript, torch"]).status === 0,
  );
  if (ready) return ready;
  console.error(`Installing PyTorch and Diffusers in ${VENV}`);
  const options = { stdio: ["ignore", 2, 2] };
  execFileSync(system, ["-m", "venv", VENV], options);
  execFileSync(own, ["-m", "pip", "install", "--quiet", "-r", join(import.meta.dirname, "requirements.txt")], options);
  return own;
}
