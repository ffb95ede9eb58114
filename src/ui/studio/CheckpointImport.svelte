<!-- Makes a model of a user's own DiT or text encoder. It needs nothing of the studio but its client. -->
<script lang="ts">
  import { onMount } from "svelte";
  import { logError, logged } from "../../core/debug-log";
  import { formatBytes, toTabreelError, type Manifest, type ModelSummary, type Tabreel } from "../../index";
  import { modelDefaults } from "../../pipeline/plan/model-options";
  import type { SamplingChoices } from "../../convert/sampling-choices";
  import { askToPersist } from "../shared/persist";
  import Select from "../shared/Select.svelte";
  import OptionField from "./OptionField.svelte";

  interface Props {
    reel: Tabreel;
    /** Those that the client lists now. */
    models: ModelSummary[];
    file: File;
    kind: "dit" | "text";
    /** `notes` say what was left out. */
    onimported: (model: ModelSummary, notes: string[]) => unknown;
    onclose: () => void;
  }

  const { reel, models, file, kind, onimported, onclose }: Props = $props();
  const id = $props.id();

  let heading: HTMLElement;
  let bases = $state.raw<{ id: string; manifest: Manifest }[]>([]);
  let chosenBase = $state<string>();
  let choices = $state<SamplingChoices>({});
  let error = $state("");
  let busy = $state<{ doing: string; share?: number; abort: AbortController }>();
  const base = $derived((bases.find((model) => model.id === chosenBase) ?? bases.at(0))?.id);
  const baseOptions = $derived(bases.map(({ id, manifest }) => [id, manifest.title] as const));
  const manifest = $derived(bases.find((model) => model.id === base)?.manifest);
  const defaults = $derived(manifest && { ...manifest.defaults, ...modelDefaults(manifest, choices) });

  /** A demo comes last, as no published checkpoint fits one. */
  async function listBases(listed: ModelSummary[]): Promise<void> {
    const found = await Promise.all(
      listed
        .filter(({ listens }) => !listens)
        .map(async ({ id }) => {
          const manifest = await reel.manifest(id).catch(logged("A model cannot be a base"));
          return manifest ? [{ id, manifest }] : [];
        }),
    );
    if (listed === models) bases = found.flat().sort((a, b) => Number(!!a.manifest.demo) - Number(!!b.manifest.demo));
  }

  async function start(submit: SubmitEvent): Promise<void> {
    submit.preventDefault();
    if (busy || base === undefined) return;
    const abort = new AbortController();
    const notes: string[] = [];
    error = "";
    busy = { doing: "Reading the file…", abort };
    askToPersist();
    try {
      const shift = defaults?.shift === undefined ? undefined : choices.shift;
      const job = reel.importCheckpoint(file, { ...choices, shift, base, signal: abort.signal });
      for await (const event of job) {
        if (event.type === "download") busy = { doing: "Storing the model…", share: event.loaded / event.total, abort };
        if (event.type === "notice" && event.code === "left-out") notes.push(event.message);
        else if (event.type === "notice") busy = { doing: event.message, abort };
      }
      onimported(await job.result, notes);
    } catch (thrown) {
      logError("A checkpoint was not imported", thrown);
      if (!abort.signal.aborted) error = toTabreelError(thrown).message;
    } finally {
      busy = undefined;
    }
  }

  $effect(() => void listBases(models));
  onMount(() => {
    heading.focus();
    return () => busy?.abort.abort();
  });
</script>

<form class="card stack" aria-labelledby="{id}-title" novalidate onsubmit={start}>
  <div>
    <h2 id="{id}-title" tabindex="-1" bind:this={heading}>Import {file.name}</h2>
    <p class="muted">
      {kind === "dit" ? "A Wan DiT" : "A UMT5 text encoder"} of {formatBytes(file.size)}. It is converted on this
      device, and takes its other parts from the base model.
    </p>
  </div>
  <fieldset class="stack" disabled={!!busy}>
    <Select label="Base model" options={baseOptions} bind:value={() => base, (chosen) => (chosenBase = chosen)} />
    {#if manifest?.demo}<p class="note">
        {manifest.title} is a demo. For a published checkpoint, install a Wan model first.
      </p>{/if}
    <div class="fields">
      <OptionField field="sampler" modelDefault={defaults?.sampler} bind:value={choices.sampler} />
      {#each [["steps", "Steps"], ["guidance", "Guidance"]] as const as [field, label] (field)}
        <div class="field">
          <label for="{id}-{field}">{label}</label>
          <input
            id="{id}-{field}"
            type="number"
            step={field === "steps" ? 1 : "any"}
            placeholder={String(defaults?.[field] ?? "")}
            bind:value={
              () => choices[field], (typed: number | null | undefined) => (choices[field] = typed ?? undefined)
            }
          />
        </div>
      {/each}
      {#if defaults?.shift !== undefined}
        <OptionField field="shift" modelDefault={defaults.shift} bind:value={choices.shift} />
      {/if}
    </div>
    {#if kind === "dit"}
      <p class="muted">
        Follow the checkpoint's model card. The original Wan takes unipc, 50 steps and guidance 6, and most distilled
        ones euler, 4 steps and guidance 1.
      </p>
    {/if}
  </fieldset>
  {#if error}<p class="error" role="alert">{error}</p>{/if}
  <div class="bar">
    <div>
      <p class="muted" role="status">{busy?.doing}</p>
      {#if busy}<progress aria-label="Import progress" value={busy.share}></progress>{/if}
    </div>
    <button class="primary" disabled={!!busy || base === undefined}>Import</button>
    <button type="button" onclick={onclose}>Cancel</button>
  </div>
</form>

<style>
  form {
    overflow-wrap: anywhere;
  }

  progress {
    width: 100%;
  }
</style>
