/** Runs a module's function in a process of its own, as each WebGPU configuration needs. It can import TypeScript. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createServer } from "vite";

const ROOT = join(import.meta.dirname, "../..");

/** `module` is a path from the project's root. What the task prints goes to stderr. */
export async function runTask(module, name, input) {
  const child = fork(import.meta.filename, ["--task"], {
    stdio: ["ignore", 2, 2, "ipc"],
    serialization: "advanced",
    execArgv: [],
  });
  child.send({ module, name, input });
  const died = once(child, "exit").then(([code, signal]) => [{ error: `it ended with ${signal ?? code}` }]);
  const [{ value, error }] = await Promise.race([once(child, "message"), died]);
  child.kill("SIGKILL");
  await died;
  if (error) throw new Error(`${name}: ${error}`);
  return value;
}

if (process.argv[1] === import.meta.filename) {
  process.once("disconnect", () => process.exit(1));
  process.on("message", async ({ module, name, input }) => {
    try {
      const server = { middlewareMode: true, hmr: false, ws: false, watch: null };
      const vite = await createServer({ configFile: false, root: ROOT, server, optimizeDeps: { noDiscovery: true } });
      process.send({ value: await (await vite.ssrLoadModule(join(ROOT, module)))[name](input) });
    } catch (error) {
      process.send({ error: error.stack });
    }
  });
}
