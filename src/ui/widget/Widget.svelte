<script lang="ts">
  import { quote } from "../../core/validate";
  import { TabreelError, toTabreelError, type Manifest } from "../../index";
  import { PUBLISHED_MODELS } from "../../models/catalogue";
  import { familyOf, takes } from "../../models/families";
  import { parseRequest } from "../../request/schema";
  import SourceFields from "../editor/SourceFields.svelte";
  import SourcePreview from "../editor/SourcePreview.svelte";
  import { Sources } from "../editor/sources.svelte";
  import Choice from "../shared/Choice.svelte";
  import { framesFor, lengthsOf, shapeOf, SHAPES, sizeFor, type Shape } from "../shared/presets";
  import RunProgress from "../shared/RunProgress.svelte";
  import Screen from "../shared/Screen.svelte";
  import Select from "../shared/Select.svelte";
  import ConsentPanel from "./ConsentPanel.svelte";
  import type { Frame } from "./frame.svelte";
  import InstallPanel from "./InstallPanel.svelte";
  import WidgetError from "./WidgetError.svelte";

  const { frame }: { frame: Frame } = $props();

  const locks = $derived(frame.configuration?.locks ?? {});
  const given = $derived(frame.configuration?.prompt ?? "");
  let prompt = $derived(given);
  /** An audio-driven model is no use to a visitor who can give it nothing. */
  const offered = $derived(frame.models.filter(({ listens }) => !listens || frame.configuration?.inputs));
  let model = $derived(locks.model ?? (offered.at(0) ?? frame.models.at(0))?.id ?? "starter");
  let manifest = $state.raw<Manifest>();
  let manifestError = $state.raw<TabreelError>();
  /** A published model that is not here has no manifest until its first clip has installed it. */
  const absent = $derived(frame.models.some(({ id }) => id === model) ? undefined : PUBLISHED_MODELS.get(model));
  const absentNeedsAudio = $derived(absent?.abilities.includes("speech") ?? false);
  /** Unless the visitor chooses, these are the model's own. */
  let chosenShape = $state<Shape>();
  const sources = new Sources(
    () => (chosenShape = undefined),
    () => manifest,
    () => absentNeedsAudio,
  );
  let frames = $derived(manifest?.defaults.frames);
  const defaultSize = $derived(manifest?.defaults.size ?? absent?.size);
  const shape = $derived(
    chosenShape ?? (defaultSize && !sources.shown ? shapeOf(defaultSize, defaultSize) : undefined),
  );
  const family = $derived(manifest && familyOf(manifest));
  const lengths = $derived(manifest ? lengthOptions(manifest) : []);
  const takesInputs = $derived(sources.hasFixedInputs || (frame.configuration?.inputs ?? false));
  const chosenSize = $derived(defaultSize && chosenShape && sizeFor(defaultSize, chosenShape));
  const size = $derived(locks.size ?? (chosenSize && `${chosenSize.width}x${chosenSize.height}`));
  const [width, height] = $derived(size?.split(/[x×]/i).map(Number) ?? []);
  const missing = $derived(takesInputs ? sources.missing : undefined);
  const frameSize = $derived(width && height ? { width, height } : undefined);
  const isAsking = $derived(!!(frame.consent ?? frame.installConsent ?? frame.install));
  const isRunning = $derived(frame.run?.status === "running");
  const showsSource = $derived(takesInputs && !!sources.shown && !!manifest && !isRunning);
  const setupError = $derived(findLockError() ?? manifestError);
  const canGenerate = $derived(frame.pendingJobs === 0 && !!defaultSize && !missing && !setupError);
  let controls = $state<HTMLElement>();

  $effect(() => void (document.documentElement.dataset.theme = frame.configuration?.theme));
  $effect(() => {
    const abort = new AbortController();
    manifest = undefined;
    manifestError = undefined;
    if (absent?.size) return;
    frame.reel?.manifest(model, { signal: abort.signal }).then(
      (loaded) => (manifest = loaded),
      (error: unknown) => abort.signal.aborted || (manifestError = namingModel(toTabreelError(error))),
    );
    return () => abort.abort();
  });

  $effect(() => frame.reel && frame.reportSetup(setupError));
  // The button that had the focus goes away as a question opens or closes, or as a job ends.
  $effect(() => {
    void [isAsking, isRunning, frame.install];
    const { activeElement, body } = document;
    const isLost = activeElement === body || activeElement?.closest("[hidden]");
    if (document.hasFocus() && isLost) controls?.focus({ preventScroll: true });
  });

  function lengthOptions(manifest: Manifest): [frames: number, name: string][] {
    return lengthsOf(manifest).map((seconds) => [framesFor(manifest, seconds), `${seconds} s`]);
  }

  function findLockError(): TabreelError | undefined {
    try {
      // A clip with sound may have more frames than any other.
      parseRequest({ ...locks, prompt: "", ...(takesInputs && { audioStart: 0 }) });
      return undefined;
    } catch (thrown) {
      const { code, detail } = toTabreelError(thrown);
      return new TabreelError(code, `the attribute ${detail}`);
    }
  }

  function namingModel(error: TabreelError): TabreelError {
    if (error.code !== "model-not-found") return error;
    const known = frame.models.map(({ id }) => id).join(", ") || "none";
    return new TabreelError(error.code, `the host has no model named ${quote(model)}. It has ${known}.`);
  }

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (!canGenerate) return;
    if (sources.hasFixedInputs) return frame.ask({ model, ...sources.request, ...locks, prompt: "" });
    // A visitor's clip may be long, so it is read for the chosen length, as any other is made.
    const length = takesInputs && sources.doing === "Extend" ? undefined : frames;
    frame.ask({ model, size, frames: length, ...(takesInputs && sources.request), ...locks, prompt });
  }
</script>

{#if frame.configuration && frame.reel}
  <main class="stack" aria-label="Video generator">
    <div class="stage">
      {#if frame.run ?? !showsSource}<Screen run={frame.run} />{/if}
      {#if frame.run && (isRunning || frame.run.status === "cancelled")}<RunProgress run={frame.run} />{/if}
      {#if showsSource}<SourcePreview {sources} {manifest} size={frameSize} />{/if}
    </div>

    <div class="controls stack" tabindex="-1" bind:this={controls}>
      <InstallPanel {frame} />
      {#if frame.consent}<ConsentPanel {...frame.consent} />{/if}
      {#if setupError}
        <WidgetError error={setupError} isSetup />
      {:else if typeof frame.error === "string"}
        <p class="error" role="alert">{frame.error}</p>
      {:else if frame.error}
        <WidgetError error={frame.error} />
      {/if}

      <form class="stack" hidden={isAsking} onsubmit={submit}>
        {#if takes(manifest, "prompt") && !absentNeedsAudio}
          <div class="field">
            <label for="prompt">Prompt</label>
            <textarea id="prompt" rows="2" required placeholder={manifest?.demo?.example} bind:value={prompt}
            ></textarea>
          </div>
        {/if}
        {#if takesInputs}<SourceFields {sources} {manifest} />{/if}
        <div class="fields hide-if-empty">
          {#if !locks.model && offered.length > 1}
            <Select label="Model" options={offered.map(({ id, title }) => [id, title] as const)} bind:value={model} />
          {/if}
          {#if !locks.size && !family?.hasFixedSize && !absentNeedsAudio}<Choice
              label="Shape"
              options={SHAPES}
              value={shape}
              onchoose={(option) => (chosenShape = option)}
            />{/if}
          {#if locks.frames === undefined && lengths.length > 1 && !family?.timing}
            <Select label="Length" options={lengths} bind:value={frames} />
          {/if}
        </div>
        <!-- A disabled button would lose the keyboard's focus. -->
        <button class="primary" aria-disabled={!canGenerate}>
          {isRunning ? "Generating…" : frame.pendingJobs > 0 ? "Checking this device…" : (missing ?? "Generate")}
        </button>
        <p class="muted">
          {manifest?.demo ? "A demo that draws simple cartoons. " : ""}{frame.configuration.remote
            ? "AI video, made partly on this site's server. You are asked before anything is sent."
            : "AI video, made on your device. Nothing is uploaded."}
        </p>
      </form>
    </div>
  </main>
{/if}

<style>
  main {
    padding: 1rem;
    /* It follows the corners of the element's iframe, and sets the widget off from a page of its own colour. */
    border: 1px solid var(--line);
    border-radius: 12px;
  }

  .stage {
    display: flex;
    flex-direction: column;
    gap: 0.9rem;
  }

  /* The frame cannot see how tall the page's window is, so the screen keeps to what a laptop or a phone shows. */
  .stage :global(.screen) {
    width: 100%;
    max-height: 18rem;
  }

  @media (min-width: 42rem) {
    main {
      grid-template-columns: minmax(0, 1fr) clamp(18rem, 36%, 24rem);
      gap: 1.25rem;
    }

    .stage :global(.screen) {
      max-height: 25rem;
    }

    textarea {
      min-height: 6rem;
    }
  }

  .controls {
    outline: none;
  }

  .controls > :global(section .buttons > *) {
    flex-grow: 1;
  }

  .fields {
    grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr));
  }
</style>
