import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { ROOT, scratch } from "./files";

/** Starts the built CLI with a home folder of its own, unless `env` gives one. */
export function start(args, { env, cwd, command = [process.execPath, join(ROOT, "dist/cli.js")] } = {}) {
  const child = spawn(command[0], [...command.slice(1), ...args.map(String)], {
    cwd,
    env: { ...process.env, HF_TOKEN: "", HF_ENDPOINT: "http://127.0.0.1:1", TABREEL_HOME: scratch(), ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const done = once(child, "close").then(([code]) => ({ code, ...output }));
  const printed = (pattern) =>
    new Promise((resolve, reject) => {
      const check = () => {
        const match = pattern.exec(output.stdout + output.stderr);
        if (match) resolve(match[0]);
      };
      for (const name of Object.keys(output)) child[name].on("data", check);
      check();
      done.then(({ stderr }) => reject(new Error(`It ended without printing ${pattern}:\n${stderr}`)));
    });
  return { child, done, printed };
}

export function tabreel(args, options) {
  return start(args, options).done;
}

export function flags(fields) {
  return Object.entries(fields).flatMap(([name, value]) => (value === true ? [`--${name}`] : [`--${name}`, value]));
}
