import { join } from "node:path";
import { ROOT, scratch } from "./files";
import { launch } from "./processes";

/** Starts the built CLI with a home folder of its own, unless `env` gives one. */
export function start(args, { env, cwd, command = [process.execPath, join(ROOT, "dist/cli.js")] } = {}) {
  return launch([...command, ...args], {
    cwd,
    env: { ...process.env, HF_TOKEN: "", HF_ENDPOINT: "http://127.0.0.1:1", TABREEL_HOME: scratch(), ...env },
  });
}

export function tabreel(args, options) {
  return start(args, options).done;
}

export function flags(fields) {
  return Object.entries(fields).flatMap(([name, value]) => (value === true ? [`--${name}`] : [`--${name}`, value]));
}
