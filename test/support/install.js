import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

const ROOT = join(import.meta.dirname, "../..");
/** 430 MB that only tests and benchmarks use, so `npm start` does without them. */
const VERSIONS = { "onnxruntime-node": "1.31.1", webgpu: "0.6.2" };

/** onnxruntime-node's install script would fetch CUDA libraries, which nothing here uses. */
export function ensureInstalled(...names) {
  if (names.every((name) => existsSync(join(ROOT, "node_modules", name)))) return;
  const packages = names.map((name) => `${name}@${VERSIONS[name]}`).join(" ");
  const command = `npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error ${packages}`;
  if (spawnSync(command, { cwd: ROOT, shell: true, stdio: ["ignore", 2, 2] }).status !== 0) {
    throw new Error(`This failed: ${command}`);
  }
}
