import { spawn } from "node:child_process";
import { once } from "node:events";

/** `done` gives its status and output. `printed(pattern)` waits for a match in what it prints, and gives that. */
export function launch([program, ...args], options) {
  const child = spawn(program, args.map(String), options);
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
  return { child, done, printed, output };
}
