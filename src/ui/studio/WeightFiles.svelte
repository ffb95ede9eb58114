<!-- Takes the files of weights that a user gives: a LoRA joins the form, and checkpoints are imported one by one. -->
<script lang="ts" module>
  import { holdsWeights } from "../../convert/formats/sniff";

  /** A file that only has such a name counts too, so that its error says what is wrong with it. */
  export async function weightsAmong(files: File[]): Promise<File[]> {
    const sniffed = await Promise.all(files.map((file) => holdsWeights(file).catch(() => false)));
    return files.filter(({ name }, index) => sniffed[index] || /\.(safetensors|gguf|ckpt|pth?)$/i.test(name));
  }
</script>

<script lang="ts">
  import type { ModelSummary } from "../../index";
  import FileButton from "../shared/FileButton.svelte";
  import CheckpointImport from "./CheckpointImport.svelte";
  import type { Draft } from "./draft.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft, showsButton }: { studio: Studio; draft: Draft; showsButton: boolean } = $props();
  let waiting = $state.raw<{ file: File; kind: "dit" | "text" }[]>([]);

  export function take(files: File[]): Promise<void> {
    return studio.attempt(async () => {
      for (const file of files) {
        const kind = await studio.reel.identifyCheckpoint(file);
        if (kind !== "lora") {
          waiting = [...waiting, { file, kind }];
        } else {
          location.hash = "create";
          draft.useLora(await studio.addLora(file));
        }
      }
    });
  }

  function close(): void {
    waiting = waiting.slice(1);
  }

  function use({ id, title }: ModelSummary, notes: string[]): Promise<void> {
    close();
    return studio.attempt(async () => {
      await studio.modelList.refresh();
      await draft.choose(id);
      location.hash = "create";
      return [`${title} is imported.`, ...notes].join(" ");
    });
  }
</script>

{#if showsButton}
  <div class="bar">
    <h2>Models</h2>
    <FileButton label="Import a checkpoint" multiple onfiles={take} />
  </div>
{/if}
{#each waiting.slice(0, 1) as first (first)}
  <CheckpointImport reel={studio.reel} models={studio.modelList.models} {...first} onimported={use} onclose={close} />
{/each}
