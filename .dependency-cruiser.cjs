/** What each folder may import, besides itself and `src/core`. docs/architecture.md gives the reasons. */
const LAYERS = {
  "src/core": [],
  "src/graph": [],
  "src/nn": ["src/graph"],
  "src/models": ["src/graph", "src/nn"],
  "src/sampling": [],
  "src/conditioning": [],
  "src/stages": ["src/graph", "src/models", "src/sampling", "src/conditioning"],
  "src/pipeline": ["src/conditioning", "src/stages/types.ts"],
  "src/planner": ["src/graph", "src/models", "src/pipeline/plan.ts", "src/stages/types.ts"],
  "src/bench": ["src/graph", "src/models", "src/stages"],
  "src/net": [],
  "src/runtime": ["src/graph", "src/nn"],
  "src/storage": ["src/net"],
  "src/media": [],
  "src/client": [
    "src/bench/stand-in.ts",
    "src/graph/cost.ts",
    "src/pipeline",
    "src/planner",
    "src/stages/types.ts",
    "src/net",
    "src/storage",
    "src/media",
  ],
  "src/ui": ["src/client", "src/pipeline/segments.ts"],
  "src/editor": [
    "src/client",
    "src/pipeline/plan-source.ts",
    "src/conditioning",
    "src/media",
    "src/net/fetch-media.ts",
    "src/ui",
  ],
  "src/studio": [
    "src/client",
    "src/pipeline/segments.ts",
    "src/storage/locks.ts",
    "src/storage/records.ts",
    "src/ui",
    "src/editor",
  ],
  "src/embed": ["src/client", "src/net/fetch-media.ts", "src/pipeline/plan.ts", "src/ui", "src/editor"],
  "src/sdk": ["workers"],
  "src/app": ["src/embed", "src/studio", "src/ui"],
  "src/headless": ["src/client", "src/pipeline/plan.ts", "src/stages/types.ts"],
  workers: ["src/bench", "src/conditioning", "src/stages", "src/runtime", "src/storage", "src/media"],
  server: ["src/graph", "src/models", "src/net", "src/pipeline", "src/stages/types.ts", "src/headless/protocol.ts"],
};

/** The one place that may import each of these. */
const LIBRARIES = {
  "onnxruntime-web": "src/(runtime/|sdk/ort-files.ts)",
  "idb-keyval": "src/storage/",
  "@?mediabunny": "src/media/",
  "mp4-muxer": "src/media/mp4.ts",
};

module.exports = {
  forbidden: [
    ...Object.entries(LAYERS).map(([folder, allowed]) => ({
      name: `layer-${folder}`,
      from: { path: `^${folder}/` },
      to: { path: "^(src|workers|server|test)/", pathNot: `^(${[folder, "src/core", ...allowed].join("|")})(/|$)` },
    })),
    ...Object.entries(LIBRARIES).map(([library, home]) => ({
      name: `one-importer-of-${library}`,
      from: { pathNot: `^${home}` },
      to: { path: `(^|/)${library}(/|$)` },
    })),
    { name: "unlisted-folder", from: { pathNot: `^(${Object.keys(LAYERS).join("|")})/` }, to: {} },
    { name: "node-in-the-browser", from: { pathNot: "^server/" }, to: { dependencyTypes: ["core"] } },
    { name: "cycle", from: {}, to: { circular: true } },
  ].map((rule) => ({ ...rule, severity: "error" })),
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
