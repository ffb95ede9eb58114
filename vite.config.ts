import { fileURLToPath } from "node:url";
import { svelte } from "@sveltejs/vite-plugin-svelte";
import { defaultClientConditions, defineConfig, type UserConfig } from "vite";

const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

export const app = {
  root: path("src/app"),
  base: "./",
  publicDir: path("public"),
  plugins: [svelte({ configFile: false })],
  // onnxruntime starts its threads from its own script, so that has to stay a file of its own.
  resolve: { conditions: ["onnxruntime-web-use-extern-wasm", ...defaultClientConditions] },
  worker: { format: "es" },
  build: {
    outDir: path("dist/app"),
    emptyOutDir: true,
    reportCompressedSize: false,
    rolldownOptions: { input: ["index", "bench", "headless"].map((page) => path(`src/app/${page}.html`)) },
  },
} satisfies UserConfig;

const cli = {
  publicDir: false,
  build: {
    target: "node20",
    outDir: path("dist"),
    emptyOutDir: false,
    rolldownOptions: { input: path("server/cli.ts"), output: { chunkFileNames: "cli-[name].js" } },
  },
  // The CLI shares the graph builder with the app, and users do not install the app's libraries.
  ssr: { noExternal: ["@bufbuild/protobuf"] },
} satisfies UserConfig;

export default defineConfig(({ isSsrBuild }) => (isSsrBuild ? cli : app));
